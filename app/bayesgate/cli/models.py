"""`bayesgate models`: versions, switches and the policy."""

import shutil
from functools import partial
from pathlib import Path
from typing import Annotated, Final

import typer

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
# Left out, such an option keeps its value: it has no default to show.
_dial: Final = partial(typer.Option, show_default=False)


@commands.command("list")
@on_store
def list_versions() -> Call:
    """All versions, with their parents."""
    return Call("learning.catalog:list_versions")


@commands.command()
@on_store
def status() -> Call:
    """The live model, its threshold, and whether it enforces."""
    return Call("learning.controls:status")


@commands.command()
@on_store
def show(version: str, top: Limit = 20) -> Call:
    """A version's provenance, settings and strongest tokens."""
    return Call("learning.catalog:show", version_id=version, top=top)


@commands.command()
@on_store
def compare(before: str, after: Annotated[str, typer.Argument()] = "live", top: Limit = 20) -> Call:
    """The tokens that moved most between two versions."""
    return Call("learning.catalog:compare", before=before, after=after, top=top)


@commands.command()
@on_store
def save() -> Call:
    """Save the live model as a version."""
    return Call("learning.catalog:save")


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
        "learning.switching:activate",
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
        "learning.switching:roll_back",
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
    from bayesgate.learning import catalog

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
    from bayesgate.learning import catalog

    return catalog.import_table(session.keeper, session.actor, file, str(file))


@commands.command()
@on_store
def delete(version: str) -> Call:
    """Delete a version for good."""
    return Call("learning.catalog:delete", version_id=version)


@commands.command()
@on_store
def decay(factor: float) -> Call:
    """Age all counts once."""
    return Call("learning.controls:decay", factor=factor)


@commands.command()
@on_store
def prior(
    spam_prior: Annotated[float | None, typer.Argument()] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Return to the trained share.")] = False,
) -> Call:
    """Show or set the prior."""
    if spam_prior is not None and reset:
        raise InvalidInputError("give either a prior or --reset")
    if spam_prior is None and not reset:
        return Call("runtime.operations:prior")
    return Call("learning.controls:set_prior", prior=spam_prior)


@commands.command()
@on_store
def policy(
    false_positive_budget: Annotated[
        float | None,
        _dial(metavar="SHARE", help="How much good mail may be flagged: 0.001 is one in a thousand."),
    ] = None,
    threshold: Annotated[
        float | None, _dial(metavar="P", help="A fixed threshold, in place of the budget.")
    ] = None,
    auto_threshold: Annotated[
        bool, typer.Option("--auto-threshold", help="Let the budget set the threshold again.")
    ] = False,
    block_threshold: Annotated[
        str | None, _dial(metavar="P|auto", help="Reject mail from this probability on.")
    ] = None,
    no_block: Annotated[bool, typer.Option("--no-block", help="Turn blocking off.")] = False,
    decay: Annotated[float | None, _dial(help="What each report multiplies older counts by.")] = None,
    shadow: Annotated[bool | None, _dial(help="Score mail, but act on none.")] = None,
    learning: Annotated[bool | None, _dial(help="Learn reports, or hold them all.")] = None,
    self_learning: Annotated[
        bool | None, _dial(help="Learn from a sample of the deliveries that the model is sure of.")
    ] = None,
    dry_run: DryRun = False,
) -> Call:
    """Show or change the policy."""
    given = {
        "false_positive_budget": false_positive_budget,
        "threshold": threshold,
        "block_threshold": _number_or_word(block_threshold),
        "decay": decay,
        "shadow": shadow,
        "learning": learning,
        "self_learning": self_learning,
    }
    patch: Answer = {name: value for name, value in given.items() if value is not None}
    for name, option, is_cleared in (
        ("threshold", "--auto-threshold", auto_threshold),
        ("block_threshold", "--no-block", no_block),
    ):
        if is_cleared and patch.setdefault(name, None) is not None:
            raise InvalidInputError(f"give either --{name.replace('_', '-')} or {option}")
    return Call("learning.controls:patch_policy", patch=patch, dry_run=dry_run)


def _number_or_word(given: str | None) -> float | str | None:
    try:
        return given and float(given)
    except ValueError:
        return given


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
    return Call("learning.controls:history", before=before, limit=limit)
