"""`bayesgate models decay`, `prior` and `policy`. The service checks every range."""

from functools import partial
from typing import Annotated, Final

import typer

from bayesgate.cli.on_store import Answer, Call, DryRun, on_store
from bayesgate.errors import InvalidInputError

# Left out, such an option keeps its value: it has no default to show.
_dial: Final = partial(typer.Option, show_default=False)
_on_or_off: Final = partial(_dial, rich_help_panel="On or off")


@on_store
def decay(factor: float) -> Call:
    """Age all counts once."""
    return Call("admin.controls:decay", factor=factor)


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
    return Call("admin.controls:set_prior", prior=spam_prior)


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
    shadow: Annotated[bool | None, _on_or_off(help="Score mail, but act on none.")] = None,
    learning: Annotated[bool | None, _on_or_off(help="Learn reports, or hold them all.")] = None,
    self_learning: Annotated[
        bool | None, _on_or_off(help="Learn from a sample of the deliveries that the model is sure of.")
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
    return Call("admin.controls:patch_policy", patch=patch, dry_run=dry_run)


def _number_or_word(given: str | None) -> float | str | None:
    try:
        return given and float(given)
    except ValueError:
        return given
