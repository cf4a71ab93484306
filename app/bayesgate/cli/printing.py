"""Print an answer of the service, as JSON or for a person. Control characters never reach the terminal."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Final

from bayesgate.errors import InvalidInputError
from bayesgate.training.wording import printable

# Too wide for a table; --json has them.
_NOT_IN_TABLES: Final = ("checksum", "provenance", "score_histogram", "margin_histogram", "decay")
_REASONS: Final = {
    "allow_rule": "allow rule {rule}",
    "block_rule": "block rule {rule}",
    "correspondent": "the recipient has written to the sender",
    "own_report": "the recipient's own report",
    "reply": "it answers the recipient's own message",
    "outgoing": "it is outgoing mail",
    "gtube": "it holds the GTUBE test string",
}


def as_text(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, Mapping):
        return " ".join(
            f"{as_text(name)}={as_text(item)}" for name, item in value.items() if item is not None
        )
    if isinstance(value, list | tuple):
        return ",".join(map(as_text, value)) or "-"
    return printable(str(value))


def show(answer: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(answer))
        return
    if answer.get("dry_run") is False and (recent := answer.get("recent_mail")):
        answer = {**answer, "recent_mail": recent | {"changed": None}}  # the list is for deciding beforehand
    _show_fields(answer, "")


def show_copied(answer: dict[str, Any], as_json: bool) -> None:
    """Damage goes to standard error, which is what a nightly job mails to its owner."""
    for damage in answer["left_out"]:
        print(f"bayesgate: left out: {as_text(damage)}", file=sys.stderr)
    show(answer if as_json else answer | {"left_out": len(answer["left_out"]) or None}, as_json)


def show_receipts(answer: Mapping[str, Any], as_json: bool) -> None:
    taken = [each for each in answer["receipts"] if "error" not in each]
    show(answer if as_json else {"receipts": taken or None}, as_json)
    if errors := [each["error"] for each in answer["receipts"] if "error" in each]:
        raise InvalidInputError("; ".join(errors))


def _show_fields(fields: Mapping[str, Any], indent: str) -> None:
    for name, value in fields.items():
        if value and isinstance(value, Mapping):
            print(f"{indent}{as_text(name)}:")
            _show_fields(value, indent + "  ")
        elif value and isinstance(value, list) and all(isinstance(row, Mapping) for row in value):
            print(f"{indent}{as_text(name)}:")
            _show_table(value, indent + "  ")
        elif name == "warnings":
            for warning in value:
                print(f"{indent}warning: {as_text(warning)}")
        elif value is not None:
            print(f"{indent}{as_text(name)}: {as_text(value)}")


def _show_table(rows: Sequence[Mapping[str, Any]], indent: str) -> None:
    names = [name for name in rows[0] if name not in _NOT_IN_TABLES]
    lines = [list(map(as_text, names)), *([as_text(row.get(name)) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(indent + "  ".join(map(str.ljust, line, widths)).rstrip())


def show_deliveries(answer: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        show(answer, as_json)
        return
    for each in answer["deliveries"]:
        print(f"delivery {each['id']}  {each['at'][:19]}Z")
        for name, value in _account(each).items():
            if value:
                print(f"  {name:<9}{as_text(value)}")
    if not answer["deliveries"]:
        print(answer.get("notice", "No delivery matches."))
        return
    if answer["total"]:
        whose = [f"{each['recipient']} ({each['deliveries']:,})" for each in answer["recipients"]]
        whose += ["and others"] * (answer["recipient_count"] > len(whose))
        total = f"{'' if answer['total_is_exact'] else 'Over '}{answer['total']:,} found"
        print(as_text(f"{total}, for {', '.join(whose)}" if whose else total))
    if "notice" in answer:
        print(as_text(answer["notice"]))
    if answer["next_before"]:
        print(f"For older ones, add --before {answer['next_before']}")


def _verdict(given: dict[str, Any]) -> str:
    action, would_be, reason = given["action"], given["would_be"], given["reason"]
    verdict = action if action == would_be else f"{action} (would be {would_be})"
    return f"{verdict}, because: {_REASONS.get(reason, reason).format(**given)}" if reason else verdict


def _account(delivery: dict[str, Any]) -> dict[str, str]:
    verdict, added = _verdict(delivery), delivery["history_log_odds"]
    others = [each for each in delivery["verdicts"] if _verdict(each) != verdict]
    forged = " (failed authentication)" if delivery["authentication"] == "fail" else ""
    envelope = ("envelope_sender", "client", "user", "queue_id", "message_id", "list_id")
    return {
        "from": delivery["from"] + forged,
        "to": ", ".join(delivery["recipients"]),
        "subject": delivery["subject"],
        "verdict": verdict,
        "but for": "; ".join(f"{each['recipient']}: {_verdict(each)}" for each in others),
        "score": "{spam_probability:.6g}, threshold {threshold:.6g}, by {model_version}".format(**delivery),
        "history": f"added {added:+} to the log odds" if added else "",
        "tokens": ", ".join("{token} {weight:+}".format(**each) for each in delivery["evidence"]),
        "reports": "; ".join(
            f"{each['label']} by {each['reporter'] or 'no name'} (report {each['id']}, {each['status']})"
            for each in delivery["reports"]
        ),
        "learned": (label := delivery["self_learned"]) and f"as {label}, by the service itself",
        "came": " ".join(f"{name}={delivery[name]}" for name in ("door", *envelope) if delivery[name]),
    }
