"""`bayesgate deliveries`: what was done with a message, and why."""

from typing import Annotated, Any, Final

import typer

from bayesgate.cli.on_store import LARGEST_REVISION, Before, Limit, Moment
from bayesgate.cli.options import DatabaseOption, JsonOption, StoreOption
from bayesgate.cli.printing import as_text, show
from bayesgate.cli.session import open_session

_REASONS: Final = {
    "allow_rule": "allow rule {rule}",
    "block_rule": "block rule {rule}",
    "correspondent": "the recipient has written to the sender",
    "own_report": "the recipient's own report",
    "outgoing": "it is outgoing mail",
    "gtube": "it holds the GTUBE test string",
}


def deliveries(
    recipient: Annotated[str | None, typer.Option(help="An address, a login or a domain.")] = None,
    sender: Annotated[str | None, typer.Option(help="An address or a domain.")] = None,
    subject: Annotated[str | None, typer.Option(help="Words that the subject holds.")] = None,
    message_id: Annotated[str | None, typer.Option(help="With or without its brackets.")] = None,
    queue_id: Annotated[str | None, typer.Option(help="As in the mail server's log.")] = None,
    action: Annotated[str | None, typer.Option(help="accept, flag or block.")] = None,
    would_be: Annotated[str | None, typer.Option(help="The action, had mail been acted on.")] = None,
    since: Moment = None,
    until: Moment = None,
    delivery: Annotated[int | None, typer.Option("--id", min=0, max=LARGEST_REVISION)] = None,
    limit: Limit = 20,
    before: Before = None,
    store: StoreOption = None,
    database_url: DatabaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Look mail up in the delivery log, newest first."""
    with open_session(store, database_url) as session:
        answer = session.call(
            "admin.deliveries:list_deliveries",
            id=delivery,
            recipient=recipient,
            sender=sender,
            subject=subject,
            message_id=message_id,
            queue_id=queue_id,
            action=action,
            would_be=would_be,
            since=since,
            until=until,
            before=before,
            limit=limit,
        )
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
    elif answer["next_before"]:
        print(f"For older ones, add --before {answer['next_before']}")


def _account(delivery: dict[str, Any]) -> dict[str, str]:
    action, would_be, reason = delivery["action"], delivery["would_be"], delivery["reason"]
    verdict = action if action == would_be else f"{action} (would be {would_be})"
    if reason:
        verdict += f", because: {_REASONS.get(reason, reason).format(**delivery)}"
    forged = " (failed authentication)" if delivery["authentication"] == "fail" else ""
    envelope = ("envelope_sender", "client", "user", "queue_id", "message_id")
    return {
        "from": delivery["from"] + forged,
        "to": ", ".join(delivery["recipients"]),
        "subject": delivery["subject"],
        "verdict": verdict,
        "score": "{spam_probability:.6g}, threshold {threshold:.6g}, by {model_version}".format(**delivery),
        "tokens": ", ".join("{token} {weight:+}".format(**each) for each in delivery["evidence"]),
        "reports": "; ".join(
            f"{each['label']} by {each['reporter'] or 'no name'} (report {each['id']}, {each['status']})"
            for each in delivery["reports"]
        ),
        "came": " ".join(f"{name}={delivery[name]}" for name in ("door", *envelope) if delivery[name]),
    }
