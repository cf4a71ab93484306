"""List, add, import and delete allow and block rules. Each change is one entry of the ledger."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, Final

from bayesgate import operations as op
from bayesgate.admin.deliveries import find_delivery
from bayesgate.clock import spelled
from bayesgate.errors import InvalidInputError, NotFoundError
from bayesgate.ledger.change import Change, Site
from bayesgate.ledger.keeper import Keeper
from bayesgate.mail.reading import Reading
from bayesgate.names import folded_name
from bayesgate.operations import Answer, performs
from bayesgate.senders.rule_lists import MOST_RULES, read_rules, recipient_named, sender_named
from bayesgate.senders.rules import Rule, RuleBook, StoredRule, rule_for, sender_key
from bayesgate.store.queries import ledger
from bayesgate.store.queries.ledger import Kind

_NAMED_IN_HISTORY: Final = 3
_LONGEST_NOTE: Final = 200


@performs(op.ListRules)
def list_rules(keeper: Keeper, asked: op.ListRules) -> Answer:
    sender, recipient = (folded_name(part or "").lstrip("*@") for part in (asked.sender, asked.recipient))
    before, limit = asked.before, asked.limit
    with _current(keeper):
        chosen = [
            (number, stored)
            for number, stored in reversed(keeper.rules.by_id.items())
            if sender in stored.rule.sender and recipient in stored.rule.recipient
            if asked.effect in (None, stored.rule.effect) and asked.id in (None, number)
        ]
    page = list(islice((each for each in chosen if before is None or each[0] < before), limit + 1))
    return {
        "rules": [_listed(*each) for each in page[:limit]],
        "total": len(chosen),
        "next_before": page[limit - 1][0] if len(page) > limit else None,
    }


@performs(op.ShowDecidingRule)
def deciding_rule(keeper: Keeper, asked: op.ShowDecidingRule) -> Answer:
    """The rule that wins for mail from `sender` that is not forged, if there is one."""
    reading = Reading(address=sender_named(asked.sender).encode())
    try:
        recipient = recipient_named(asked.recipient)
    except InvalidInputError:  # no rule can name this recipient, but their domain's and the site's still hold
        recipient = folded_name(asked.recipient or "")
    with _current(keeper):
        match = rule_for(keeper.rules.index.entries, reading, recipient)
        return {"rule": match and _listed(match.id, keeper.rules.by_id[match.id])}


@performs(op.AddRule)
def add_rule(keeper: Keeper, asked: op.AddRule) -> Answer:
    sender, recipient, delivery = asked.sender, asked.recipient, asked.delivery
    if delivery is not None:
        sender, recipient = _from_delivery(
            find_delivery(keeper, op.ShowDelivery(id=delivery)), sender, recipient
        )
    if not sender:
        raise InvalidInputError("give a sender, or the id of a delivery")
    rule = Rule(asked.effect, sender_named(sender), recipient_named(recipient))
    with keeper.turn():
        with _changing(keeper, asked.actor) as change:
            added, replaced = _add(change, keeper.rules, [rule], delivery=delivery, note=asked.note)
        with keeper.store.database.connect() as db:
            keeper.rules.catch_up(db, change.head, change.site.rules_revision)
        match = keeper.rules.in_place_of(rule)
        assert match
        return _listed(match.id, keeper.rules.by_id[match.id]) | {
            "status": "replaced" if replaced else "added" if added else "unchanged",
            "revision": change.head.revision,
        }


@performs(op.ImportRules)
def import_rules(keeper: Keeper, asked: op.ImportRules) -> Answer:
    rules: dict[tuple[bytes, str], Rule] = {}
    for rule in read_rules(asked.text, asked.effect, asked.recipient):
        if rules.setdefault((sender_key(rule.sender), rule.recipient), rule).effect != rule.effect:
            raise InvalidInputError(f"the list both allows and blocks {rule.sender}. Nothing was imported")
    with _changing(keeper, asked.actor) as change:
        added, replaced = _add(
            change, keeper.rules, list(rules.values()), note=asked.note, dry_run=asked.dry_run
        )
    return {
        "added": added,
        "replaced": replaced,
        "unchanged": len(rules) - added,
        "dry_run": asked.dry_run,
        "revision": change.head.revision,
    }


@performs(op.DeleteRules)
def delete_rules(keeper: Keeper, asked: op.DeleteRules) -> Answer:
    ids = sorted(set(asked.ids))
    with _changing(keeper, asked.actor) as change:
        if missing := [id for id in ids if id not in keeper.rules.by_id]:
            raise NotFoundError(f"there is no rule {missing[0]}")
        _record(change, keeper.rules, [], ids)
    return {"deleted": len(ids), "revision": change.head.revision}


@contextmanager
def _current(keeper: Keeper) -> Iterator[None]:
    """The rules as the ledger has them, with no model loaded."""
    with keeper.turn():
        with keeper.store.database.connect() as db:
            head = ledger.read_head(db)
            keeper.rules.catch_up(db, head, Site.model_validate_json(head.site).rules_revision)
        yield


@contextmanager
def _changing(keeper: Keeper, actor: str) -> Iterator[Change]:
    with keeper.changing(actor) as change:
        keeper.rules.catch_up(change.db, change.head, change.site.rules_revision)
        yield change


def _from_delivery(delivery: dict[str, Any], sender: str | None, recipient: str | None) -> tuple[str, str]:
    if not (sender := sender or delivery["sender"]):
        raise InvalidInputError(f"delivery {delivery['id']} has no address in From, so no rule can match it")
    if recipient is None:
        if len(recipients := set(delivery["recipients"])) != 1:
            raise InvalidInputError(
                f"delivery {delivery['id']} names {len(recipients)} recipients: "
                "say which recipient or domain the rule is for, or `everyone`"
            )
        recipient = recipients.pop()
    return sender, recipient


def _add(
    change: Change,
    book: RuleBook,
    rules: Sequence[Rule],
    *,
    note: str | None,
    delivery: int | None = None,
    dry_run: bool = False,
) -> tuple[int, int]:
    """Gives how many are new, and how many of those take the place of their opposite."""
    if note and not (note.isprintable() and len(note) <= _LONGEST_NOTE):
        raise InvalidInputError(f"a note is one line of at most {_LONGEST_NOTE} characters")
    held = [(rule, book.in_place_of(rule)) for rule in rules]
    new = [rule for rule, match in held if match is None or match.effect != rule.effect]
    opposite = [match.id for rule, match in held if match and match.effect != rule.effect]
    if len(book.by_id) + len(new) - len(opposite) > MOST_RULES:
        raise InvalidInputError(f"a site may have at most {MOST_RULES:,} rules")
    if new and not dry_run:
        _record(change, book, new, opposite, delivery=delivery, note=note)
    return len(new), len(opposite)


def _record(
    change: Change, book: RuleBook, added: Sequence[Rule], deleted: Sequence[int], **about: Any
) -> None:
    """`changes` is what a replay reads. The rest is what the history shows."""
    shown = {"added": _summary(added), "deleted": _summary([book.by_id[id].rule for id in deleted]), **about}
    changes = {"added": [(id, *rule) for id, rule in enumerate(added, book.last_id + 1)], "deleted": deleted}
    detail = {name: value for name, value in shown.items() if value} | {"changes": changes}
    change.site = change.site.changed(rules_revision=change.record(Kind.RULES, detail=detail))


def _summary(rules: Sequence[Rule]) -> str:
    named, more = "; ".join(map(str, rules[:_NAMED_IN_HISTORY])), len(rules) - _NAMED_IN_HISTORY
    return f"{named}; and {more:,} more" if more > 0 else named


def _listed(id: int, stored: StoredRule) -> dict[str, Any]:
    rule = stored.rule
    return {
        "id": id,
        "effect": rule.effect,
        "sender": rule.sender,
        "recipient": rule.recipient or None,
        "at": spelled(stored.at),
        "actor": stored.actor,
        "delivery": stored.delivery,
        "note": stored.note,
    }
