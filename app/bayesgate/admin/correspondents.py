"""Enter outgoing mail in the ledger, list the correspondents that it made, and drop those that are spent."""

from collections.abc import Sequence
from operator import itemgetter

from bayesgate import operations as op
from bayesgate.clock import DAY, now, spelled
from bayesgate.ledger.change import LedgerPosition
from bayesgate.ledger.keeper import Keeper
from bayesgate.names import SELF, folded_name, names_of, scopes_of
from bayesgate.operations import Answer, performs
from bayesgate.senders.history import pair_key
from bayesgate.senders.outgoing import ADDRESS_DAYS, Correspondents, Sent
from bayesgate.store.queries import ledger
from bayesgate.store.queries.ledger import Kind


def note_outgoing(keeper: Keeper, noted: Sequence[Sent]) -> Sequence[None]:
    """Every message gets an entry, so that revoking a period leaves what was written outside it."""
    with keeper.changing(SELF) as change:
        policy = keeper.policy(change.site)
        for sent in noted:
            may_teach = policy.learning and keeper.correspondents.has_room_for(sent)
            detail: Answer = {"keys": [], "judged": sent.judged, "recipients": sent.recipients}
            if may_teach and sent.keys:  # else it is only counted
                detail |= {"keys": [key.hex() for key in sent.keys], "message": sent.message.hex()}
                if sent.reading and policy.self_learning:
                    detail["tokens"] = change.live().model.tokenizer.pack_keys(sent.reading).hex()
            if may_teach or sent.judged == "spam":
                entry = {"actor": sent.login, "identity": sent.person.encode(), "detail": detail}
                revision = change.record(Kind.CORRESPONDENTS, **entry)
                change.site = change.site.changed(correspondents_revision=revision)
    return [None] * len(noted)


def drop_spent(keeper: Keeper) -> None:
    """Entries that a revoke can still reach stay, and so does whatever they would leave behind."""
    if abs(now() - keeper.correspondents.pruned_at) < DAY / 4:
        return
    with keeper.store.database.connect() as db:
        old = list(ledger.correspondence(db, before=now() - keeper.settings.retention_days * DAY))
    spent = Correspondents.spent_among(old)
    # A correspondent outlasts the words of the mail.
    wordless = {each.revision: each.detail for each in old if each.detail and each.detail.pop("tokens", None)}
    if spent or wordless:
        with keeper.changing(SELF) as change:
            ledger.amend(change.db, "detail", wordless)
            ledger.drop(change.db, spent)
            change.unlogged = True
    keeper.correspondents.pruned_at = now()


@performs(op.ListCorrespondents)
def list_correspondents(keeper: Keeper, asked: op.ListCorrespondents) -> Answer:
    """Addresses are kept hashed, so one can be asked for but not shown."""
    user, address = (folded_name(each or "") for each in (asked.user, asked.address))
    users, moment = [], now()
    with keeper.turn(), keeper.store.database.connect() as db:
        site = LedgerPosition.of(ledger.read_head(db)).site  # which needs no model
        keeper.correspondents.catch_up(db, site.correspondents_revision, site.revokes_revision)
        for login, own in keeper.correspondents.addresses.items():
            people = {each.person for each in own.values()}
            if user and user not in scopes_of(login, *people) and login not in names_of(user):
                continue
            keys = {pair_key(person, address.encode()) for person in people} & own.keys() if address else own
            if ends := [own[key].until for key in keys if own[key].until > moment]:
                last_written = spelled(max(ends) - ADDRESS_DAYS * DAY)
                users.append({"user": login, "correspondents": len(ends), "last_written": last_written})
    users.sort(key=itemgetter("correspondents"), reverse=True)
    return {"users": users[: asked.limit], "total": len(users)}
