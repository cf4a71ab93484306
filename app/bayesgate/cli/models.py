"""`bayesgate models`: the admin endpoints for versions and dials, straight on the store."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Final

import typer

from bayesgate import learning
from bayesgate.cli.on_store import DryRun, Limit, on_store
from bayesgate.errors import ConflictError, InvalidInputError

if TYPE_CHECKING:
    from bayesgate.learning.keeper import Keeper

commands: Final = typer.Typer(
    no_args_is_help=True, help="List, switch and roll back versions; set the policy."
)

Answer = dict[str, Any]
KeepFeedback = Annotated[
    bool, typer.Option("--keep-feedback", help="Replay the reports that the target lacks.")
]


@commands.command("list")
@on_store
def list_versions(keeper: "Keeper", actor: str) -> Answer:
    """All versions, with their parents."""
    return learning.catalog.list_versions(keeper)


@commands.command()
@on_store
def status(keeper: "Keeper", actor: str) -> Answer:
    """The live model, and whether it enforces."""
    return learning.controls.status(keeper)


@commands.command()
@on_store
def show(keeper: "Keeper", actor: str, version: str, top: Limit = 20) -> Answer:
    """A version's provenance, settings and strongest tokens."""
    return learning.catalog.show(keeper, version, top=top)


@commands.command()
@on_store
def compare(
    keeper: "Keeper",
    actor: str,
    before: str,
    after: Annotated[str, typer.Argument()] = "live",
    top: Limit = 20,
) -> Answer:
    """The tokens that moved most between two versions."""
    return learning.catalog.compare(keeper, before, after, top=top)


@commands.command()
@on_store
def save(keeper: "Keeper", actor: str) -> Answer:
    """Save the live model as a version."""
    return learning.catalog.save(keeper, actor)


@commands.command()
@on_store
def activate(
    keeper: "Keeper",
    actor: str,
    version: str,
    keep_feedback: KeepFeedback = False,
    dry_run: DryRun = False,
    force: Annotated[bool, typer.Option("--force", help="Even if it would flag more good mail.")] = False,
) -> Answer:
    """Make a version live."""
    return learning.switching.activate(
        keeper, actor, version, keep_feedback=keep_feedback, dry_run=dry_run, force=force
    )


@commands.command()
@on_store
def rollback(
    keeper: "Keeper",
    actor: str,
    keep_feedback: KeepFeedback = False,
    dry_run: DryRun = False,
    expected_version: Annotated[str | None, typer.Option(help="Only if this version is live.")] = None,
    expected_target: Annotated[str | None, typer.Option(help="Only if it lands on this version.")] = None,
) -> Answer:
    """Return to the state before the last switch or save."""
    return learning.switching.roll_back(
        keeper,
        actor,
        keep_feedback=keep_feedback,
        dry_run=dry_run,
        expected_version=expected_version,
        expected_target=expected_target,
    )


@commands.command()
@on_store
def export(keeper: "Keeper", actor: str, version: str, file: Path) -> Answer:
    """Write a version's JSON table to a new file."""
    source = learning.catalog.table_path(keeper, version)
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
    keeper: "Keeper", actor: str, file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
) -> Answer:
    """Check a JSON table and add it as a version."""
    return learning.catalog.import_table(keeper, actor, file, str(file))


@commands.command()
@on_store
def delete(keeper: "Keeper", actor: str, version: str) -> Answer:
    """Delete a version for good."""
    return learning.catalog.delete(keeper, actor, version)


@commands.command()
@on_store
def decay(keeper: "Keeper", actor: str, factor: float) -> Answer:
    """Age all counts once."""
    if not 0 < factor <= 1:
        raise InvalidInputError("the factor must be above 0 and at most 1")
    return learning.controls.decay(keeper, actor, factor)


@commands.command()
@on_store
def prior(
    keeper: "Keeper",
    actor: str,
    spam_prior: Annotated[float | None, typer.Argument()] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Return to the trained share.")] = False,
) -> Answer:
    """Show or set the prior."""
    if spam_prior is None and not reset:
        return learning.controls.prior_of(keeper.classifier(*keeper.follow()))
    if spam_prior is not None and (reset or not 0 < spam_prior < 1):
        raise InvalidInputError("give either a prior above 0 and below 1, or --reset")
    return learning.controls.set_prior(keeper, actor, spam_prior)


@commands.command()
@on_store
def policy(
    keeper: "Keeper",
    actor: str,
    threshold: float | None = None,
    block_threshold: float | None = None,
    no_block: Annotated[bool, typer.Option("--no-block", help="Turn blocking off.")] = False,
    decay: float | None = None,
    shadow: bool | None = None,
    learning: bool | None = None,
) -> Answer:
    """Show or change the policy."""
    from bayesgate.learning import controls

    given = {
        "threshold": threshold,
        "block_threshold": block_threshold,
        "decay": decay,
        "shadow": shadow,
        "learning": learning,
    }
    patch: Answer = {name: value for name, value in given.items() if value is not None}
    return controls.patch_policy(keeper, actor, patch | ({"block_threshold": None} if no_block else {}))


@commands.command()
@on_store
def stats(keeper: "Keeper", actor: str, hours: Limit = 24) -> Answer:
    """Flag and correction rates for each version."""
    return keeper.statistics.summary(keeper.store.database, hours)


@commands.command()
@on_store
def history(keeper: "Keeper", actor: str, limit: Limit = 50, before: int | None = None) -> Answer:
    """Who changed what, and when."""
    return learning.controls.history(keeper, before=before, limit=limit)
