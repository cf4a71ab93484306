"""`bayesgate feedback`: add, list, revoke, reinstate, accept and forget reports."""

from enum import StrEnum
from typing import Annotated, Any, Final

import typer

from bayesgate.cli.feedback_add import add
from bayesgate.cli.on_store import LARGEST_REVISION, Before, Call, DryRun, Limit, Moment, on_store
from bayesgate.names import folded_name

commands: Final = typer.Typer(no_args_is_help=True, help="Add, list, revoke, accept and forget reports.")
commands.command()(add)

Reporter = Annotated[str | None, typer.Option(help="Only this reporter's; '' for those that name none.")]
ReportId = Annotated[int | None, typer.Option("--id", min=0, max=LARGEST_REVISION, help="Only this report.")]
Held = Annotated[bool, typer.Option("--held", help="Only those that wait, unlearned.")]


class Order(StrEnum):
    REPORTS = "reports"
    SPAM = "spam"


def _which(reporter: str | None, held: bool = False, **others: Any) -> dict[str, Any]:
    return {"reporter": reporter and folded_name(reporter), "status": "held" if held else None, **others}


@commands.command("list")
@on_store
def list_reports(
    reporter: Reporter = None,
    since: Moment = None,
    until: Moment = None,
    held: Held = False,
    limit: Limit = 50,
    before: Before = None,
) -> Call:
    """Reports, newest first, without their text."""
    which = _which(reporter, held, since=since, until=until)
    return Call("admin.reports:list_reports", which=which, before=before, limit=limit)


@commands.command()
@on_store
def reporters(
    since: Moment = None,
    until: Moment = None,
    held: Held = False,
    order: Annotated[Order, typer.Option(help="Who comes first: the most of these.")] = Order.REPORTS,
    limit: Limit = 20,
) -> Call:
    """Who reported how much, and who stands out."""
    return Call(
        "admin.reports:list_reporters",
        which=_which(None, held, since=since, until=until),
        order=order.value,
        limit=limit,
    )


@commands.command()
@on_store
def revoke(
    reporter: Reporter = None,
    since: Moment = None,
    until: Moment = None,
    report_id: ReportId = None,
    held: Held = False,
    dry_run: DryRun = False,
) -> Call:
    """Undo reports, as if they had never been made."""
    which = _which(reporter, held, since=since, until=until, id=report_id)
    return Call("ledger.revoking:revoke", which=which, dry_run=dry_run)


@commands.command()
@on_store
def reinstate(
    revoke: Annotated[
        int | None,
        typer.Option(
            min=0, max=LARGEST_REVISION, metavar="N", help="Only what the revoke of this revision took."
        ),
    ] = None,
    reporter: Reporter = None,
    since: Moment = None,
    until: Moment = None,
    report_id: ReportId = None,
    dry_run: DryRun = False,
) -> Call:
    """Bring revoked reports back, as if they had never been revoked."""
    which = _which(reporter, since=since, until=until, id=report_id, revoked_in=revoke)
    return Call("ledger.revoking:reinstate", which=which, dry_run=dry_run)


@commands.command()
@on_store
def accept(
    reporter: Reporter = None,
    since: Moment = None,
    until: Moment = None,
    report_id: ReportId = None,
    dry_run: DryRun = False,
) -> Call:
    """Learn held reports."""
    return Call(
        "admin.reports:accept",
        which=_which(reporter, since=since, until=until, id=report_id),
        dry_run=dry_run,
    )


@commands.command()
@on_store
def forget(report_id: Annotated[int, typer.Argument(min=0, max=LARGEST_REVISION)]) -> Call:
    """Subtract one report."""
    return Call("admin.reports:forget", report_id=report_id)
