"""Say what rules would do to the mail in the delivery log. With no log to read, nothing is said."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Final

from bayesgate.admin.deliveries import MOST_COUNTED
from bayesgate.clock import spelled
from bayesgate.errors import UnavailableError
from bayesgate.ledger.keeper import Keeper
from bayesgate.mail.reading import Reading
from bayesgate.names import domains_of, scopes_of
from bayesgate.operations import Answer
from bayesgate.senders.envelope import Envelope
from bayesgate.senders.rules import ENVELOPE, Rule, rules_about, sender_key, winner_of
from bayesgate.store.queries import deliveries
from bayesgate.telemetry.records import facts_of, senders_of, shown_of, verdicts_of

_SHARED_BY: Final = 3  # senders
_MOST_LISTED: Final = 20


def recent_mail(keeper: Keeper) -> Sequence[Any]:
    """The newest incoming deliveries."""
    keeper.deliveries.collect()
    with suppress(UnavailableError):  # a rule may be needed most when the disk is full
        if keeper.settings.delivery_log:
            with keeper.deliveries.connect() as db:
                rows = islice(deliveries.candidates(db, deliveries.Search()), MOST_COUNTED)
                return [row for row in rows if not shown_of(row).user]
    return ()


def effect_on(recent: Sequence[Any], index: Mapping[bytes, Any], rule: Rule) -> Answer:
    """`index` holds the rule under the id 0."""
    matched, changed, senders, recipients = 0, [], set(), set()
    for row in recent:
        (address, envelope_sender, _), shown = senders_of(row), shown_of(row)
        reading = Reading(
            address=address.encode(),
            authentication=shown.authentication.encode(),
            list_id=facts_of(row.facts).list_id.encode(),
        )
        if not (candidates := rules_about(index, reading, Envelope((), envelope_sender, shown.client))):
            continue
        got = {name: own.would_be for name, own in verdicts_of(row).items()} or {"": row.would_be}
        decided = [name for name in got if winner_of(candidates, scopes_of(name)) == (0, rule.effect)]
        matched += bool(decided)
        if turned := [name for name in decided if (got[name] == "accept") != (rule.effect == "allow")]:
            changed.append((row, turned, got[turned[0]]))
            senders.add(address)
            recipients.update(turned)
    return {
        "examined": len(recent),
        "since": spelled(recent[-1].at),
        "matched": matched,
        "changed": len(changed),
        "senders": len(senders),
        "recipients": len(recipients),
        "deliveries": [
            {"delivery": row.id, "at": spelled(row.at), "sender": senders_of(row)[0]}
            | {"subject": shown_of(row).subject, "recipients": names, "before": before}
            | {"after": "accept" if rule.effect == "allow" else "flag"}
            for row, names, before in changed[:_MOST_LISTED]
        ],
    }


def warnings_about(recent: Sequence[Any], rules: Iterable[Rule]) -> list[str]:
    homes: set[str] = set()
    accepted: dict[bytes, set[str]] = defaultdict(set)  # senders, by each rule's key that covers their domain
    for row in recent:
        homes.update(each.partition("@")[2] for each in row.recipients.split())
        if row.would_be == "accept":
            address, envelope_sender, _ = senders_of(row)
            for prefix, each in (("", address), (ENVELOPE, envelope_sender)):
                host = each.rpartition("@")[2]
                for domain in (*domains_of(host), host.rpartition(".")[2]):
                    accepted[sender_key(prefix + domain)].add(address)
    own = {domain for home in homes for domain in domains_of(home)}
    warnings = []
    for rule in rules:
        if rule.effect == "allow" and (domain := rule.sender.rpartition("@")[2]) in own:
            warnings.append(f"{domain} is this site's own domain, which spam often forges in From")
        count = len(accepted.get(sender_key(rule.sender), ()))
        if rule.effect == "block" and count >= _SHARED_BY and (not rule.recipient or rule.recipient in own):
            warnings.append(f"{rule.sender} is shared: mail from {count:,} senders there was accepted lately")
    return list(dict.fromkeys(warnings))[:_MOST_LISTED]
