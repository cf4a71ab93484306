"""`bayesgate feedback`: the admin endpoints for reports, straight on the store."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Final

import typer
from pydantic import TypeAdapter, ValidationError

from bayesgate import learning
from bayesgate.cli.on_store import DryRun, Limit, on_store
from bayesgate.errors import InvalidInputError, TooLargeError

if TYPE_CHECKING:
    from bayesgate.learning.keeper import Keeper

commands: Final = typer.Typer(no_args_is_help=True, help="List, revoke, accept and forget reports.")


def _moment(spelled: str) -> datetime:
    try:
        return TypeAdapter(datetime).validate_python(spelled)
    except ValidationError:
        raise typer.BadParameter("write it as 2026-03-06, or 2026-03-06T17:00+01:00") from None


Answer = dict[str, Any]
Reporter = Annotated[str | None, typer.Option(help="Only this reporter's; '' for those that name none.")]
Moment = Annotated[
    datetime | None, typer.Option(parser=_moment, metavar="TIME", help="ISO 8601; UTC unless it says.")
]
ReportId = Annotated[int | None, typer.Option("--id", min=0, max=2**63 - 1, help="Only this report.")]
Held = Annotated[bool, typer.Option("--held", help="Only those that wait, unlearned.")]


@commands.command("list")
@on_store
def list_reports(
    keeper: "Keeper",
    actor: str,
    reporter: Reporter = None,
    since: Moment = None,
    until: Moment = None,
    held: Held = False,
    limit: Limit = 50,
    before: Annotated[int | None, typer.Option(help="The next_before of the page above.")] = None,
) -> Answer:
    """Reports, newest first, without their text."""
    which = learning.feedback.selecting(reporter, since, until, status="held" if held else None)
    return learning.feedback.list_reports(keeper, which, before=before, limit=limit)


@commands.command()
@on_store
def reporters(
    keeper: "Keeper", actor: str, since: Moment = None, until: Moment = None, limit: Limit = 20
) -> Answer:
    """Who reported how much, the busiest first."""
    return learning.feedback.list_reporters(
        keeper, learning.feedback.selecting(None, since, until), limit=limit
    )


@commands.command()
@on_store
def revoke(
    keeper: "Keeper",
    actor: str,
    reporter: Reporter = None,
    since: Moment = None,
    until: Moment = None,
    report_id: ReportId = None,
    held: Held = False,
    dry_run: DryRun = False,
) -> Answer:
    """Undo reports, as if they had never been made."""
    which = learning.feedback.selecting(reporter, since, until, report_id, "held" if held else None)
    return learning.revoking.revoke(keeper, actor, which, dry_run=dry_run)


@commands.command()
@on_store
def accept(
    keeper: "Keeper",
    actor: str,
    reporter: Reporter = None,
    since: Moment = None,
    until: Moment = None,
    report_id: ReportId = None,
    dry_run: DryRun = False,
) -> Answer:
    """Learn held reports."""
    which = learning.feedback.selecting(reporter, since, until, report_id)
    return learning.feedback.accept(keeper, actor, which, dry_run=dry_run)


@commands.command()
@on_store
def forget(
    keeper: "Keeper", actor: str, report_id: Annotated[int, typer.Argument(min=0, max=2**63 - 1)]
) -> Answer:
    """Subtract one report."""
    return learning.feedback.forget(keeper, actor, report_id)


@commands.command()
@on_store
def add(
    keeper: "Keeper",
    actor: str,
    label: Annotated[str, typer.Argument(help="spam or ham")],
    message: Annotated[typer.FileBinaryRead, typer.Argument(help="One message; - for standard input.")],
    reporter: Annotated[str | None, typer.Option(help="In place of your login.")] = None,
) -> Answer:
    """Report one message."""
    from bayesgate.mail import read_message

    if label.lower() not in ("spam", "ham"):
        raise InvalidInputError(f"the label must be spam or ham, not {label!r}")
    limit = keeper.settings.max_message_bytes
    if not (raw := message.read(limit + 1)):
        raise InvalidInputError("the message is empty")
    if len(raw) > limit:
        raise TooLargeError(f"the message is larger than the limit of {limit:,} bytes")
    name = learning.feedback.reporter_name(reporter or actor)
    sent = learning.intake.Report(
        read_message(raw), "spam" if label.lower() == "spam" else "ham", name, trusted=True
    )
    [receipt] = learning.intake.take(keeper, [sent])
    assert isinstance(receipt, dict)  # only a request_id can conflict
    return receipt
