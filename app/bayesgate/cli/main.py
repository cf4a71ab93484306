"""Gather the commands, and turn a refusal into one line and exit status 1."""

import os
import sys
from importlib.metadata import version
from typing import Annotated, Final

import typer

from bayesgate.cli import feedback, models, whole_store
from bayesgate.cli.evaluate import evaluate
from bayesgate.cli.printing import as_text
from bayesgate.cli.score import score
from bayesgate.cli.serve import serve
from bayesgate.cli.train import train
from bayesgate.errors import BayesgateError

cli: Final = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for command in (serve, train, score, evaluate, whole_store.backup, whole_store.restore, whole_store.migrate):
    cli.command()(command)
cli.add_typer(models.commands, name="models")
cli.add_typer(feedback.commands, name="feedback")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bayesgate {version('bayesgate')}")
        raise typer.Exit


@cli.callback()
def _bayesgate(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Score mail for spam, learn from reports, and undo any change."""


def main() -> None:
    # Nothing here multiplies matrices, and idle BLAS threads slow every start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        cli()
    except BayesgateError as refusal:
        sys.exit(f"bayesgate: {as_text(refusal)}")
