"""Erase a person from the store, and name what is out of reach.

Their reports, the reports of mail that they wrote, and the samples of their deliveries are revoked and then
blanked. What only quotes the address keeps its effect, by keys in place of words. If it fails, run it again.
"""

import json
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from sqlalchemy import Connection, bindparam, select

from bayesgate import operations as op
from bayesgate.errors import BadTableError, ConflictError, InvalidInputError
from bayesgate.ledger.change import Change, drafted
from bayesgate.ledger.entries import Lineage, kept_of
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.previews import Preview
from bayesgate.ledger.replay import rebuilt, starts_for
from bayesgate.ledger.state import State
from bayesgate.mail import Reading, pack, unpack
from bayesgate.names import ERASED, folded_name, names_of
from bayesgate.operations import Answer, performs
from bayesgate.senders.authors import traits_of
from bayesgate.senders.history import name_key, pair_key, sender_of
from bayesgate.senders.rules import ENVELOPE
from bayesgate.store.copying import opened_backup
from bayesgate.store.folder import LOCAL_COPY, VERSIONS
from bayesgate.store.queries import reports, versions
from bayesgate.store.queries.ledger import REPORT_KINDS, SAMPLE_KINDS, Kind, Status
from bayesgate.store.queries.reports import Selection
from bayesgate.store.schema import ledger, readings, reported_verdicts
from bayesgate.telemetry.records import Record

_ADDRESS: Final = re.compile(r"[^\s@*<>,;]+@[^\s@*<>,;]+")
# Latin only, since Chinese text has no space beside an address. `mary-ann` is not `ann`.
_WORD_STARTS: Final = r"(?<![a-z0-9_@])(?<![a-z0-9_][.+-])"
_WORD_ENDS: Final = r"(?![a-z0-9_@]|[.-][a-z0-9])"
_AUTOMATIC: Final = ("checkpoint", "left")
_BACKUPS: Final = "before-*.backup"  # those that an upgrade or a restore made
# The fields of a record that may quote an address.
_TEXT: Final = ("sender", "envelope_sender", "sender_name", "message_id", "subject", "from_header", "list_id")
_FREE_TEXT: Final = ("reporter", "note", "added", "deleted")  # in an entry's detail
# Samples name nobody. Every format has these columns, so that a backup can be searched too.
_ENTRIES: Final = (
    select(*ledger.c["revision", "kind", "actor", "report_id", "identity", "request_id", "detail"])
    .where(ledger.c.kind.not_in(SAMPLE_KINDS))
    .order_by(ledger.c.revision)
)


class _Person:
    """`users` are all the names under which the site's own users appear."""

    def __init__(self, given: str, users: set[str], seen: Iterable[str]) -> None:
        self.address, self.login = names_of(given)[0], names_of(given)[-1]
        domain, users = given.partition("@")[2], {names_of(name)[0] for name in users}
        homes = {name.partition("@")[2] for name in users} - {""}
        if not (_ADDRESS.fullmatch(given) if "@" in given else given in users - homes - {""}):
            raise InvalidInputError("give one whole address, or a login that has reported or sent mail")
        # An outsider's address, or a mistyped one, may begin with a user's login.
        namesakes = {name for name in users if name.startswith(f"{self.login}@")} - {self.address}
        self.has_login = not domain or (domain in homes and not namesakes)
        self.names = {self.address, self.login} if self.has_login else {self.address}
        self.leaves_login = self.login in users - self.names

        # Folding a name spells ß as ss, which ignoring case does not.
        login, host = (re.escape(each).replace("ss", "(?:ss|ß)") for each in (self.login, domain))
        quoted = rf"{login}(?:\+[^@\s\0]{{0,64}}?)?(?:@|%40|=){host}" if domain else "(?!)"
        self.quote = re.compile(f"{_WORD_STARTS}{quoted}{_WORD_ENDS}", re.IGNORECASE)
        named = rf"{quoted}|{login}(?:\+\w*)?" if self.has_login else quoted
        self.naming = re.compile(f"{_WORD_STARTS}(?:{named}){_WORD_ENDS}", re.IGNORECASE)
        self.token = re.compile(rf"(?<![a-z0-9]){login}(?![a-z0-9:])")

        spellings = {given, self.address, *filter(self.is_called, seen)}
        # Entries of release 0.2.0 do not say under which address a login wrote.
        writers = users | {f"{name}@{home}" for name in users if "@" not in name for home in homes}
        self.pair_keys = {pair_key(name, each.encode()) for name in writers for each in spellings}
        self.name_keys = set(map(name_key, self.names | spellings))

    def is_called(self, name: str) -> bool:
        return self.login in name.casefold() and names_of(folded_name(name))[0] in self.names

    def has_address(self, sender: str) -> bool:
        return "@" in sender and self.is_called(sender)


@performs(op.Erase)
def erase(keeper: Keeper, asked: op.Erase) -> Answer:
    given, store = folded_name(asked.address), keeper.store
    logged, recipients = _search_log(keeper, names_of(given)[-1])
    with keeper.changing(asked.actor) as change:
        db, live = change.db, change.live()
        entries = db.execute(_ENTRIES).all()
        users = recipients.union(*map(_users_in, entries))
        person = _Person(given, users, users.union(*((each.sender, each.envelope_sender) for each in logged)))
        records = {each.id: new for each in logged if (new := _cleaned_record(person, each)) != each}
        gone = {id for id, new in records.items() if new is None}
        sampled = db.execute(
            select(ledger.c.revision, ledger.c.delivery).where(ledger.c.delivery.is_not(None))
        )
        samples = {revision for revision, delivery in sampled if delivery in gone}
        theirs, quoting, amended, rules = _search_ledger(db, person, entries, gone)
        too_old = _revoke(change, theirs | samples, entries) & theirs
        for revision, columns in amended.items():
            db.execute(ledger.update().where(ledger.c.revision == revision).values(columns))
        for report_id in quoting:
            _keep_as_keys(change, person, report_id)
        _blank(db, person, theirs | samples)

        unreached = list(_clean_versions(change, person, theirs, dry_run=asked.dry_run))
        start, state = rebuilt(db, store.tables, live.lineage)
        _clean_state(state, person, theirs)
        warnings = Preview(keeper, change, state).answer()["warnings"]
        backups = [path for path in sorted(store.folder.glob(_BACKUPS)) if _holds(path, person)]
        counts = {
            "deliveries": len(records),
            "reports": len(theirs),
            "reports_quoting": len(quoting),
            "samples": len(samples),
            "correspondents": sum(e.revision in amended for e in entries if e.kind == Kind.CORRESPONDENTS),
            "rules": len(rules),
        }
        if not asked.dry_run:
            change.replace_live(state, change.save("checkpoint", state, start.id))
            revision = change.record(Kind.ERASE, actor=person.naming.sub(ERASED, asked.actor), detail=counts)
            change.site = change.site.changed(revokes_revision=revision)
            # Past entries have changed, so every node must read them again.
            change.head = change.head._replace(history=secrets.token_hex(8))
            (store.folder / LOCAL_COPY).unlink(missing_ok=True)  # its node writes it anew
    if not asked.dry_run:
        keeper.deliveries.erase(records)
        for path in backups:
            path.unlink(missing_ok=True)
        store.tidy(retention_days=keeper.settings.retention_days)
        store.database.forget_deleted(thoroughly=True)
    if not (any(counts.values()) or amended):
        warnings.append("no delivery, report, correspondent or rule names this address: check its spelling")
    unreached += _out_of_reach(keeper, person, entries, len(too_old), backups)
    return counts | {
        "login": person.login if person.has_login else None,
        "backups_removed": [path.name for path in backups],
        "out_of_reach": [{"what": what, "remedy": remedy} for what, remedy in unreached],
        "warnings": warnings,
        "dry_run": asked.dry_run,
        "revision": change.head.revision,
    }


def _search_log(keeper: Keeper, login: str) -> tuple[list[Record], set[str]]:
    """The records that may name the person, and all recipients."""
    found, recipients = [], set()
    keeper.deliveries.collect()
    for row in keeper.deliveries.rows():
        recipients.update(row.recipients.split())
        texts = row.recipients, row.senders, row.message_id, row.shown.decode(), row.facts.decode()
        if login in " ".join(texts).casefold():
            found.append(Record.of(row))
    return found, recipients


def _cleaned_record(person: _Person, record: Record) -> Record | None:
    """None if the whole record goes."""
    others = [each for each in record.recipients if not person.is_called(each)]
    is_from_them = person.has_address(record.sender) or person.has_address(record.envelope_sender)
    if is_from_them or person.is_called(record.user) or (record.recipients and not others):
        return None
    texts: dict[str, Any] = {name: person.quote.sub(ERASED, getattr(record, name)) for name in _TEXT}
    verdicts = {name: own for name, own in record.others.items() if name in others}
    cleaned = record._replace(recipients=others, others=verdicts, **texts)
    if cleaned == record and not person.has_login:
        return record
    return cleaned._replace(evidence=[each for each in record.evidence if not person.token.search(each[0])])


def _users_in(entry: Any) -> list[str]:
    if entry.kind == Kind.CORRESPONDENTS:
        return [entry.actor, (entry.identity or b"").decode()]
    return [entry.actor, *(entry.detail or {}).get("for", ())] if entry.kind in REPORT_KINDS else []


def _search_ledger(
    db: Connection, person: _Person, entries: Sequence[Any], gone: set[int]
) -> tuple[set[int], set[int], dict[int, dict[str, Any]], set[int]]:
    """The reports that go, those that quote the address, each entry's new columns, the rules that go."""
    theirs, quoting, rules, amended = set[int](), set[int](), set[int](), {}
    for entry in entries:
        if entry.kind in REPORT_KINDS:  # they made it, or it is of mail to them alone
            people, delivery = map((entry.detail or {}).get, ("for", "delivery"))
            is_for_them = all(map(person.is_called, people)) if people else delivery in gone
            if is_for_them or person.is_called(entry.actor):
                theirs.add(entry.revision)
        columns = _cleaned_entry(person, entry, rules)
        if changed := {name: value for name, value in columns.items() if value != getattr(entry, name)}:
            amended[entry.revision] = changed
    texts = select(readings.c.report_id, readings.c.content).where(readings.c.content != b"")
    for report_id, content in db.execute(texts.execution_options(yield_per=500)):
        text = content.decode(errors="ignore")
        if person.login in text.casefold() and person.quote.search(text):
            is_author = person.is_called(sender_of(unpack(content)).decode(errors="ignore"))
            (theirs if is_author else quoting).add(report_id)
    return theirs, quoting - theirs, amended, rules


def _cleaned_entry(person: _Person, entry: Any, rules: set[int]) -> dict[str, Any]:
    """Adds the person's rules to `rules`, so that later entries lose them too."""
    detail = dict(entry.detail or {})
    if entry.kind == Kind.CORRESPONDENTS:
        if any(map(person.is_called, _users_in(entry))):
            return {"actor": ERASED, "identity": None, "detail": {"keys": []}}
        keys = [key for key in detail["keys"] if bytes.fromhex(key) not in person.pair_keys]
        return {"detail": detail | {"keys": keys} if keys else {"keys": []}}
    if changes := detail.get("changes"):
        for id, _, sender, recipient in changes["added"]:
            if person.is_called(recipient) or person.has_address(sender.removeprefix(ENVELOPE)):
                rules.add(id)
        detail["changes"] = changes = {
            name: [each for each in listed if (each[0] if name == "added" else each) not in rules]
            for name, listed in changes.items()
        }
        if not any(changes.values()):
            detail = {"changes": changes}
    if "for" in detail:
        detail["for"] = [name for name in detail["for"] if not person.is_called(name)]
    detail |= {name: person.naming.sub(ERASED, detail[name]) for name in _FREE_TEXT if detail.get(name)}
    return {
        "actor": person.naming.sub(ERASED, entry.actor),
        "request_id": None if person.quote.search(entry.request_id or "") else entry.request_id,
        "detail": detail or entry.detail,
    }


def _revoke(change: Change, messages: set[int], entries: Sequence[Any]) -> set[int]:
    """Gives those that no rebuild reaches any more, so that they stay in the counts."""
    lineage, expired = change.live().lineage, change.head.expired_through
    starts = (Lineage.of(version) for version in versions.listed(change.db))
    reach = max(expired, min(each.last_step for each in starts if lineage.remainder_after(each) is not None))
    accepted_in = {each.report_id: each.revision for each in entries if each.kind == Kind.ACCEPT}
    too_old = {id for id in messages if accepted_in.get(id, id) <= reach}
    for id in messages - too_old:
        reports.mark(change.db, Selection(id=id), Status.REVOKED, revoked_in=change.next_revision)
    return too_old


def _keep_as_keys(change: Change, person: _Person, report_id: int) -> None:
    if kept := kept_of(change.db, report_id):
        content = pack(Reading(*(person.quote.sub(ERASED, each.decode()).encode() for each in kept.reading)))
        keys = kept.keys or change.live().model.tokenizer.pack_keys(kept.reading)
        columns = {"content": content, "keys": keys, "traits": kept.traits or traits_of(kept.reading).pack()}
        change.db.execute(readings.update().where(readings.c.report_id == report_id).values(columns))


def _blank(db: Connection, person: _Person, messages: set[int]) -> None:
    """The entries of these reports and samples stay, so that a version which holds them is known."""
    if ids := [{"id": id} for id in messages]:
        blank = ledger.update().values(actor=ERASED, identity=None, request_id=None, delivery=None, detail={})
        db.execute(blank.where(ledger.c.revision == bindparam("id")), ids)
        db.execute(readings.delete().where(readings.c.report_id == bindparam("id")), ids)
    reporter = reported_verdicts.c.reporter
    names = list(filter(person.is_called, db.scalars(select(reporter).distinct())))
    db.execute(reported_verdicts.update().where(reporter.in_(names)).values(reporter=ERASED))


def _clean_state(state: State, person: _Person, theirs: set[int]) -> bool:
    """Take out what training and older reports left of the person. Says whether there was any."""
    from bayesgate.tokens.unspelled import unspelled_rows

    table, personal, provenance = state.model.table, state.personal, state.provenance
    before = table.names, dict(personal.entries), provenance.get("sources")
    table.names = unspelled_rows(table.names, table.keys, person.token)
    for key, own in before[1].items():
        others = tuple(
            each
            for each in own
            if each.id not in theirs and person.name_keys.isdisjoint((each.parties[:10], each.parties[10:]))
        )
        if key in person.pair_keys or not others:
            personal.put(key, None)
        elif others != own:
            personal.put(key, others)
    if sources := before[2]:  # the paths of the mailboxes that were trained on
        provenance["sources"] = json.loads(person.naming.sub(ERASED, json.dumps(sources, ensure_ascii=False)))
    return before != (table.names, personal.entries, provenance.get("sources"))


def _clean_versions(
    change: Change, person: _Person, theirs: set[int], *, dry_run: bool
) -> Iterator[tuple[str, str]]:
    """Write the automatic versions anew, each under its own number. Gives the rest, with a remedy."""
    db, tables = change.db, change.store.tables
    for version in versions.listed(db):
        if version.kind not in _AUTOMATIC:
            if version.kind not in ("starter", "empty"):
                yield f"the {version.kind} version {version.id}", "it may hold their words: `models delete`"
            continue
        try:
            if dry_run:
                next(starts_for(db, Lineage.of(version)))
                continue
            start, state = rebuilt(db, tables, Lineage.of(version), prefer=version.id)
        except (BadTableError, ConflictError):
            yield f"the version {version.id}", "it cannot be rebuilt: `models delete`"
            continue
        if _clean_state(state, person, theirs) or start != version:
            with drafted(tables.folder, state, version.kind, version.parent) as (new, path):
                new = new._replace(number=version.number, created_at=version.created_at)
                tables.replace(db, new._replace(revision=change.next_revision), path)


def _holds(backup: Path, person: _Person) -> bool:
    with suppress(InvalidInputError), opened_backup(backup) as (db, _, _):
        return any(_search_ledger(db, person, db.execute(_ENTRIES).all(), set()))
    return False  # it cannot be read, so it stays and is named


def _out_of_reach(
    keeper: Keeper, person: _Person, entries: Sequence[Any], too_old: int, removed: list[Path]
) -> Iterator[tuple[str, str]]:
    written = (each for each in entries if each.kind == Kind.CORRESPONDENTS)
    logins = {each.actor for each in written if each.identity == person.address.encode()} - person.names
    for login in sorted(logins | ({person.login} if person.leaves_login else set())):
        yield f"the login {login}", "it may be somebody else's: if it is theirs, erase it too"
    if too_old:
        yield f"the counts of {too_old:,} reports older than a revoke reaches", "train and activate a version"
    left_by_migrate = () if keeper.store.is_embedded else ("*.sqlite", VERSIONS)
    for pattern in (_BACKUPS, "damaged-*", "unlisted-*", *left_by_migrate):
        for path in sorted(set(keeper.store.folder.glob(pattern)) - set(removed)):
            yield f"{path.name} in the store's folder", "it may hold their mail: delete it"
    if not keeper.store.is_embedded:
        yield "PostgreSQL's dead rows and log", "run VACUUM FULL, and let archived WAL expire"
    yield "hashed samples of mail that has left the delivery log", "they expire with retention_days"
    yield "backups and exported tables", "delete them, and erase again after a restore"
