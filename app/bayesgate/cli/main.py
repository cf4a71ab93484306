"""Gather the commands, and turn a refusal into one line and exit status 1."""

import atexit
import gc
import io
import os
import sys
from pkgutil import resolve_name
from typing import Annotated, Final

import typer

from bayesgate.cli.inputs import MailCommand
from bayesgate.cli.printing import as_text
from bayesgate.errors import BayesgateError

# Below `bayesgate.cli`: a function, or a Typer with subcommands. Only the one that is run is imported.
_COMMANDS: Final = {
    "serve": "serve:serve",
    "train": "train:train",
    "score": "score:score",
    "evaluate": "evaluate:evaluate",
    "deploy-files": "serve:deploy_files",
    "models": "commands:models",
    "feedback": "feedback_add:feedback",
    "rules": "commands:rules",
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"bayesgate {version('bayesgate')}")
        raise typer.Exit


def _bayesgate(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Score mail for spam, learn from reports, and undo any change."""


def _with_commands(asked: str) -> typer.Typer:
    """With no command, or an unknown one, all are there for the help."""
    cli = typer.Typer(
        callback=_bayesgate, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    if asked not in _COMMANDS:
        cli.add_typer(ungrouped := resolve_name("bayesgate.cli.commands:ungrouped"))
        if any(command.name == asked for command in ungrouped.registered_commands):
            return cli
    for name in [asked] if asked in _COMMANDS else _COMMANDS:
        command = resolve_name(f"bayesgate.cli.{_COMMANDS[name]}")
        if isinstance(command, typer.Typer):
            cli.add_typer(command, name=name)
        else:
            cli.command(name, cls=MailCommand if name in ("train", "evaluate") else None)(command)
    return cli


def main() -> None:
    asked = "".join(sys.argv[1:2])
    # Nothing here multiplies matrices, and idle BLAS threads slow every start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries make a great many objects that live to the end. Searching them for garbage, as they
    # load and again on leaving, would take a third of a short command's time. A service needs short pauses.
    gc.set_threshold(100_000 if asked == "serve" else 500_000)
    atexit.register(gc.freeze)
    # Numba imports SciPy wherever it is installed, which takes a tenth of a second and serves nothing here.
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may not have the letters of Chinese mail
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _with_commands(asked)()
    except (BayesgateError, OSError) as refusal:  # the second: a full disk, or too few descriptors
        sys.exit(f"bayesgate: {as_text(refusal)}")
