"""List, preview, add, import, delete and undo rules. Each change is one entry of the ledger."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, Final

from bayesgate import operations as op
from bayesgate.admin.deliveries import MOST_COUNTED, record_of
from bayesgate.clock import spelled
from bayesgate.errors import InvalidInputError, NotFoundError, UnavailableError
from bayesgate.ledger.change import Change, Site
from bayesgate.ledger.keeper import Keeper
from bayesgate.names import domains_of, folded_name
from bayesgate.odds import sigmoid
from bayesgate.operations import Answer, performs
from bayesgate.senders import rules as matching
from bayesgate.senders.rule_lists import MOST_RULES, read_rules, recipient_named, rule_named, sender_named
from bayesgate.senders.rules import ENVELOPE, LINK, Rule, RuleBook, StoredRule
from bayesgate.store.queries import ledger
from bayesgate.store.queries.ledger import Kind
from bayesgate.telemetry.records import Record

_NAMED_IN_HISTORY: Final = 3
_SHOWN_OF_A_LIST: Final = 100
_LONGEST_NOTE: Final = 200
_SHARED_BY: Final = 3  # senders, whose mail was accepted from one domain
_MOST_LISTED: Final = 20
_OWN_DOMAIN_RISKS: Final = {"allow": "which spam often forges in From", "block": "from which its users write"}


@performs(op.ListRules)
def list_rules(keeper: Keeper, asked: op.ListRules) -> Answer:
    sender, recipient = (folded_name(part or "").lstrip("*@") for part in (asked.sender, asked.recipient))
    with _current(keeper) as book:
        chosen = [
            stored
            for id, stored in sorted(book.by_id.items(), reverse=True)
            if sender in stored.rule.sender and recipient in stored.rule.recipient
            if asked.effect in (None, stored.rule.effect) and asked.id in (None, id)
            if stored.delivery or not asked.from_deliveries
        ]
    rest = [each for each in chosen if asked.before is None or each.id < asked.before]
    next_before = rest[asked.limit - 1].id if len(rest) > asked.limit else None
    return {
        "rules": list(map(_listed, rest[: asked.limit])),
        "total": len(chosen),
        "next_before": next_before,
    }


@performs(op.ShowDecidingRule)
def deciding_rule(keeper: Keeper, asked: op.ShowDecidingRule) -> Answer:
    sender, recipient = sender_named(asked.sender), folded_name(asked.recipient or "")
    with suppress(InvalidInputError):  # no rule can name this one, but their domain's and the site's hold
        recipient = recipient_named(recipient)
    with _current(keeper) as book:
        return {"rule": (stored := book.deciding(sender, recipient)) and _listed(stored)}


@performs(op.AddRule)
def add_rule(keeper: Keeper, asked: op.AddRule) -> Answer:
    sender, recipient = asked.sender, asked.recipient
    if asked.delivery is not None:
        sender, recipient = _from_delivery(record_of(keeper, asked.delivery), sender, recipient)
    if not sender:
        raise InvalidInputError("give a sender, or the id of a delivery")
    rule = rule_named(asked.effect, sender, recipient)
    [status], answer = _add(keeper, [rule], asked, delivery=asked.delivery)
    with _current(keeper) as book:
        stored = None if asked.dry_run else book.in_place_of(rule)
    return (_listed(stored) if stored else {"id": None} | _described(rule)) | answer | {"status": status}


@performs(op.ImportRules)
def import_rules(keeper: Keeper, asked: op.ImportRules) -> Answer:
    rules, skipped = read_rules(asked.text, asked.effect, asked.recipient)
    statuses, answer = _add(keeper, rules, asked)
    shown = islice(zip(rules, statuses, strict=True), _SHOWN_OF_A_LIST)
    return {
        "rules": [_described(rule) | {"status": status} for rule, status in shown],
        "added": (added := len(rules) - statuses.count("unchanged")),
        "replaced": statuses.count("replaced"),
        "unchanged": statuses.count("unchanged"),
        "skipped": skipped,
        "undo": answer["revision"] if added and not asked.dry_run else None,
        "recent": None,
    } | answer


@performs(op.UndoRules)
def undo_rules(keeper: Keeper, asked: op.UndoRules) -> Answer:
    with keeper.changing(asked.actor) as change, _current(keeper) as book:
        added = {id for id, each in book.by_id.items() if each.revision == asked.revision}
        restored = [
            each
            for each in book.deleted_in.get(asked.revision, {}).values()
            if not (newer := book.in_place_of(each.rule)) or newer.id in added
        ]
        if not (added or restored):
            raise NotFoundError(f"nothing that revision {asked.revision} did to the rules is left to undo")
        _record(change, book, [], sorted(added), restored, undoes=asked.revision)
    return {"deleted": len(added), "restored": len(restored), "revision": change.head.revision}


@performs(op.DeleteRules)
def delete_rules(keeper: Keeper, asked: op.DeleteRules) -> Answer:
    ids = sorted(set(asked.ids))
    with keeper.changing(asked.actor) as change, _current(keeper) as book:
        if missing := [id for id in ids if id not in book.by_id]:
            raise NotFoundError(f"there is no rule {missing[0]}")
        _record(change, book, [], ids)
    return {"deleted": len(ids), "revision": change.head.revision}


@contextmanager
def _current(keeper: Keeper) -> Iterator[RuleBook]:
    """The rules as the ledger has them, with no model loaded."""
    with keeper.turn():
        with keeper.store.database.connect() as db:
            head = ledger.read_head(db)
            keeper.rules.catch_up(db, head, Site.model_validate_json(head.site).rules_revision)
        yield keeper.rules


def _from_delivery(delivery: Record, sender: str | None, recipient: str | None) -> tuple[str, str]:
    if not (sender := sender or delivery.sender):
        raise InvalidInputError(f"delivery {delivery.id} has no address in From, so no rule can match it")
    if recipient is None:
        if len(recipients := set(delivery.recipients)) != 1:
            raise InvalidInputError(
                f"delivery {delivery.id} names {len(recipients)} recipients: "
                "say which recipient or domain the rule is for, or `everyone`"
            )
        recipient = recipients.pop()
    return sender, recipient


def _add(
    keeper: Keeper, rules: Sequence[Rule], asked: op.AddRule | op.ImportRules, **about: Any
) -> tuple[list[str], Answer]:
    """Gives each rule's status, and what recent mail says of the rules."""
    if asked.note and not (asked.note.isprintable() and len(asked.note) <= _LONGEST_NOTE):
        raise InvalidInputError(f"a note is one line of at most {_LONGEST_NOTE} characters")
    answer: Answer = {"dry_run": asked.dry_run, "warnings": []} | ({"recent": None} if asked.dry_run else {})
    keeper.deliveries.collect()
    with suppress(UnavailableError):  # a rule may be needed most when the disk is full
        recent = list(islice(keeper.deliveries.rows(), MOST_COUNTED))
        answer["warnings"] = _warnings_about([row for row in recent if row.recipients.strip()], rules)
        if asked.dry_run:
            incoming = [each for each in map(Record.of, recent) if not each.user]
            answer["recent"] = _effect_on(incoming, keeper, rules)
    with keeper.changing(asked.actor) as change, _current(keeper) as book:
        present = {rule: book.in_place_of(rule) for rule in rules}
        new = {rule: old for rule, old in present.items() if not old or old.rule.effect != rule.effect}
        opposite = [old.id for old in new.values() if old]
        if len(book.by_id) + len(new) - len(opposite) > MOST_RULES:
            raise InvalidInputError(f"a site may have at most {MOST_RULES:,} rules")
        if new and not asked.dry_run:
            _record(change, book, list(new), opposite, note=asked.note, **about)
    statuses = ["unchanged" if rule not in new else "replaced" if new[rule] else "added" for rule in rules]
    return statuses, answer | {"revision": change.head.revision}


def _record(
    change: Change,
    book: RuleBook,
    added: Sequence[Rule],
    deleted: Sequence[int],
    restored: Sequence[StoredRule] = (),
    **about: Any,
) -> None:
    """`changes` is what a replay reads. The rest is what the history shows."""
    shown = {
        "added": _summary([*added, *(each.rule for each in restored)]),
        "deleted": _summary([book.by_id[id].rule for id in deleted]),
        **about,
    }
    changes = {
        "added": [(id, *rule) for id, rule in enumerate(added, book.last_id + 1)],
        "deleted": deleted,
        "restored": [each.id for each in restored],
    }
    detail = {name: value for name, value in shown.items() if value} | {"changes": changes}
    change.site = change.site.changed(rules_revision=change.record(Kind.RULES, detail=detail))


def _summary(rules: Sequence[Rule]) -> str:
    named, more = "; ".join(map(str, rules[:_NAMED_IN_HISTORY])), len(rules) - _NAMED_IN_HISTORY
    return f"{named}; and {more:,} more" if more > 0 else named


def _described(rule: Rule) -> Answer:
    return {"effect": rule.effect, "sender": rule.sender, "recipient": rule.recipient or None}


def _listed(stored: StoredRule) -> Answer:
    about = {"actor": stored.actor, "delivery": stored.delivery, "note": stored.note}
    return {"id": stored.id, **_described(stored.rule), "at": spelled(stored.at), **about}


def _effect_on(recent: Sequence[Record], keeper: Keeper, rules: Sequence[Rule]) -> Answer | None:
    if not recent or all(rule.sender.startswith(LINK) for rule in rules):  # the log holds no links
        return None
    with _current(keeper) as book:
        present, kept = dict(book.index.entries), dict(book.by_id)
        index = present | book.index_changes((rule, 0) for rule in rules)
    matched, changed = 0, []
    for record in recent:
        decided = {name: won.effect for name, won in record.deciding_rules(index, kept).items() if not won.id}
        matched += bool(decided)
        got, ruling = {}, record.deciding_rules(present, kept) if decided else {}
        for name in decided:  # rules may have come or gone since
            _, got[name], log_odds, _, id = record.verdict_for(name)
            if name in ruling:
                got[name] = "accept" if ruling[name].effect == "allow" else "flag"
            elif id:
                got[name] = "accept" if sigmoid(log_odds) < (record.threshold or 1) else "flag"
        if turned := [name for name in decided if (got[name] == "accept") != (decided[name] == "allow")]:
            changed.append((record, turned, got[turned[0]]))
    return {
        "examined": len(recent),
        "since": spelled(recent[-1].at),
        "matched": matched,
        "changed": len(changed),
        "newly_flagged": sum(before == "accept" for *_, before in changed),
        "senders": len({record.sender for record, *_ in changed}),
        "recipients": len({name for _, names, _ in changed for name in names}),
        "deliveries": [
            {"delivery": record.id, "at": spelled(record.at), "sender": record.sender}
            | {"subject": record.subject, "recipients": names, "before": before}
            | {"after": "flag" if before == "accept" else "accept"}
            for record, names, before in changed[:_MOST_LISTED]
        ],
    }


def _warnings_about(recent: Sequence[Any], rules: Sequence[Rule]) -> list[str]:
    homes = {each.partition("@")[2] for row in recent for each in row.recipients.split()}
    own, warnings = {domain for home in homes for domain in domains_of(home)}, []
    accepted: dict[bytes, set[str]] = defaultdict(set)  # senders, by each rule's key that covers their domain
    if any(rule.effect == "block" and "@" not in rule.sender for rule in rules):
        for senders in {row.senders for row in recent if row.would_be == "accept"}:
            _, address, envelope_sender, _ = senders.split(" ")
            for prefix, each in (("", address), (ENVELOPE, envelope_sender)):
                for domain in matching.parts_of(each)[1]:
                    accepted[matching.sender_key(prefix + domain)].add(address)
    for rule in rules:
        if (domain := rule.sender.rpartition("@")[2]) in own:
            warnings.append(f"{domain} is this site's own domain, {_OWN_DOMAIN_RISKS[rule.effect]}")
        count = len(accepted.get(matching.sender_key(rule.sender), ()))
        if rule.effect == "block" and count >= _SHARED_BY and (not rule.recipient or rule.recipient in own):
            warnings.append(f"{rule.sender} is shared: mail from {count:,} senders there was accepted lately")
    return list(dict.fromkeys(warnings))[:_MOST_LISTED]
