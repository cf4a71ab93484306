"""`bayesgate models`: versions, switches and the policy."""

import shutil
from pathlib import Path
from typing import Annotated, Final

import typer

from bayesgate.cli import dials
from bayesgate.cli.on_store import LARGEST_REVISION, Answer, Before, Call, DryRun, Limit, on_store
from bayesgate.cli.session import Session
from bayesgate.cli.switching import switch
from bayesgate.errors import ConflictError, InvalidInputError

commands: Final = typer.Typer(
    no_args_is_help=True, help="List, switch and roll back versions; set the policy."
)

KeepFeedback = Annotated[
    bool, typer.Option("--keep-feedback", help="Replay the reports that the target lacks.")
]
ExpectedSwitch = Annotated[
    int | None,
    typer.Option(min=0, max=LARGEST_REVISION, metavar="N", help="Only if this is still the last_switch."),
]


@commands.command("list")
@on_store
def list_versions() -> Call:
    """All versions, with their parents."""
    return Call("versions.catalog:list_versions")


@commands.command()
@on_store
def status() -> Call:
    """The live model, its threshold, and whether it enforces."""
    return Call("admin.controls:status")


@commands.command()
@on_store
def show(version: str, top: Limit = 20) -> Call:
    """A version's provenance, settings and strongest tokens."""
    return Call("versions.catalog:show", version_id=version, top=top)


@commands.command()
@on_store
def compare(before: str, after: Annotated[str, typer.Argument()] = "live", top: Limit = 20) -> Call:
    """The tokens that moved most between two versions."""
    return Call("versions.catalog:compare", before=before, after=after, top=top)


@commands.command()
@on_store
def save() -> Call:
    """Save the live model as a version."""
    return Call("versions.catalog:save")


@commands.command()
@on_store
def activate(
    session: Session,
    version: str,
    keep_feedback: KeepFeedback = False,
    dry_run: DryRun = False,
    force: Annotated[bool, typer.Option("--force", help="Even if it would flag more good mail.")] = False,
    expected_switch: ExpectedSwitch = None,
) -> Answer:
    """Make a version live."""
    return switch(
        session,
        "versions.switching:activate",
        version_id=version,
        keep_feedback=keep_feedback,
        dry_run=dry_run,
        force=force,
        expected_switch=expected_switch,
    )


@commands.command()
@on_store
def rollback(
    session: Session,
    keep_feedback: KeepFeedback = False,
    dry_run: DryRun = False,
    expected_switch: ExpectedSwitch = None,
    expected_version: Annotated[str | None, typer.Option(help="Only if this version is live.")] = None,
    expected_target: Annotated[str | None, typer.Option(help="Only if it lands on this version.")] = None,
) -> Answer:
    """Return to the state before the last switch or save."""
    return switch(
        session,
        "versions.switching:roll_back",
        keep_feedback=keep_feedback,
        dry_run=dry_run,
        expected_switch=expected_switch,
        expected_version=expected_version,
        expected_target=expected_target,
    )


@commands.command()
@on_store
def export(session: Session, version: str, file: Path) -> Answer:
    """Write a version's JSON table to a new file."""
    from bayesgate.versions import catalog

    source = catalog.table_path(session.keeper, version)
    if file.exists():
        raise ConflictError(f"{file} exists already")
    try:
        shutil.copy(source, file)  # with its mode: the tokens come from private mail
    except OSError as error:
        raise InvalidInputError(f"cannot write {file}: {error.strerror}") from None
    return {"version": version, "file": str(file)}


@commands.command("import")
@on_store
def import_table(
    session: Session, file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
) -> Answer:
    """Check a JSON table and add it as a version."""
    from bayesgate.versions import catalog

    return catalog.import_table(session.keeper, session.actor, file, str(file))


@commands.command()
@on_store
def delete(version: str) -> Call:
    """Delete a version for good."""
    return Call("versions.catalog:delete", version_id=version)


for _dial in (dials.decay, dials.prior, dials.policy):
    commands.command()(_dial)


@commands.command()
@on_store
def stats(
    session: Session,
    hours: Annotated[int, typer.Option(min=1, max=24 * 400, help="How far back to look.")] = 24,
) -> Call:
    """Flag and correction rates for each version."""
    # A running service first adds what its workers have just counted.
    return Call("runtime.node:stats" if session.service else "runtime.operations:stats", hours=hours)


@commands.command()
@on_store
def history(limit: Limit = 50, before: Before = None) -> Call:
    """Who changed what, and when."""
    return Call("admin.controls:history", before=before, limit=limit)
