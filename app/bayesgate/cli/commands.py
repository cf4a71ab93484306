"""The command of each operation, and the commands that move a store's contents to and from files."""

import shutil
import sys
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Final, Literal, get_args, get_origin

import typer

from bayesgate import operations as op
from bayesgate.cli.inputs import with_option_groups
from bayesgate.cli.printing import as_text, show, show_copied, show_deliveries, show_receipts
from bayesgate.cli.session import Session, StoreOptions
from bayesgate.errors import ConflictError, InvalidInputError
from bayesgate.operations import OPERATIONS, REQUIRED, About, Answer, Operation

models: Final = typer.Typer(no_args_is_help=True, help="List, switch and roll back versions; set the policy.")
feedback: Final = typer.Typer(no_args_is_help=True, help="Add, list, revoke, accept and forget reports.")
rules: Final = typer.Typer(no_args_is_help=True, help="Allow or block mail by its sender.")
ungrouped: Final = typer.Typer()

_GROUPS: Final = {"models": models, "feedback": feedback, "rules": rules, "": ungrouped}
_OTHER_SPELLINGS: Final = {"recipient": ["--for"]}
_SHOWS: Final = {op.ListDeliveries: show_deliveries, op.ReportDeliveries: show_receipts}
_HIDDEN: Final = object()
# Where a command's default is not its operation's.
_DEFAULTS: Final[dict[type[Operation], dict[str, Any]]] = {
    op.ShowStats: {"hours": 24},
    op.SetPrior: {"spam_prior": None},
    op.ImportRules: {"text": _HIDDEN},
    **{kind: {"status": _HIDDEN} for kind in (op.Reinstate, op.Accept)},
    **{kind: {"limit": 50} for kind in (op.ListHistory, op.ListReports, op.ListRules)},
    **{kind: {"limit": 20} for kind in (op.ListReporters, op.ListDeliveries)},
}


def _add_command(kind: type[Operation], run: Callable[..., Answer]) -> None:
    """`run` takes the session, the operation, and any further options of the command."""
    parameters = [
        _parameter(name, hint, default, about, about.is_positional or declared is REQUIRED)
        for name, (hint, declared, about) in kind.arguments().items()
        if (default := _DEFAULTS.get(kind, {}).get(name, declared)) is not _HIDDEN
    ]

    def command(on: StoreOptions, **options: Any) -> None:
        given = {each.name: value for each in parameters if (value := options.pop(each.name)) is not None}
        with Session(on) as session:
            answer = run(session, kind(**given), **options)
        _SHOWS.get(kind, show)(answer, on.as_json)

    own = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in signature(run).parameters.values()][2:]
    store = Parameter("on", Parameter.KEYWORD_ONLY, annotation=StoreOptions)
    command.__signature__ = Signature([*parameters, *own, store])  # type: ignore[attr-defined]
    group, _, name = kind.command.rpartition(" ")
    _GROUPS[group].command(name, help=run.__doc__ or kind.__doc__)(with_option_groups(command))


def _parameter(name: str, hint: Any, default: Any, about: About, is_positional: bool) -> Parameter:
    """Anything but a flag or a number is passed on as text, for the keeper to check."""
    if is_positional:
        how = typer.Argument(help=about.description, show_default=isinstance(default, str))
    else:
        spellings = [f"--{name.replace('_', '-')}", *_OTHER_SPELLINGS.get(name, ())]
        literal = next((each for each in (hint, *get_args(hint)) if get_origin(each) is Literal), None)
        how = typer.Option(
            *spellings * (hint != bool | None),  # that gets --name and --no-name
            help=about.description,
            metavar="|".join(["NUMBER"] * (float in get_args(hint)) + [*get_args(literal)]) or None,
            show_default=bool(default),
        )
    if hint not in (bool, int, float, list[int], bool | None, int | None, float | None):
        hint = str
    default = Parameter.empty if default is REQUIRED else default
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[hint, how])


def _switch(session: Session, asked: op.Switch) -> Answer:
    # A person at a terminal is asked before filtering stops.
    if asked.keep_enforcing or not _is_at_a_terminal():
        return session.call(asked)
    asked.keep_enforcing = True
    try:
        return session.call(asked)
    except ConflictError as refusal:
        if not refusal.facts.get("stops_filtering"):
            raise
        typer.confirm(f"{as_text(refusal)}. Switch anyway?", abort=True, err=True)
        asked.keep_enforcing, asked.expected_switch = False, refusal.facts["last_switch"]
        return session.call(asked)


def _is_at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _prior(
    session: Session,
    asked: op.SetPrior,
    reset: Annotated[bool, typer.Option("--reset", help="Return to the trained share.")] = False,
) -> Answer:
    """Show or set the prior."""
    if "spam_prior" not in asked.given():
        return session.call(op.ResetPrior(dry_run=asked.dry_run) if reset else op.ShowPrior())
    if reset:
        raise InvalidInputError("give either a prior or --reset")
    return session.call(asked)


def _policy(
    session: Session,
    asked: op.PatchPolicy,
    auto_threshold: Annotated[bool, typer.Option("--auto-threshold", help="Let the budget set it.")] = False,
    no_block: Annotated[bool, typer.Option("--no-block", help="Turn blocking off.")] = False,
) -> Answer:
    """Show or change the policy."""
    if auto_threshold and vars(asked).setdefault("threshold", None) is not None:
        raise InvalidInputError("give either --threshold or --auto-threshold")
    if no_block and vars(asked).setdefault("block_threshold", None) is not None:
        raise InvalidInputError("give either --block-threshold or --no-block")
    return session.call(asked)


def _on_reports(
    session: Session,
    asked: op.WhichReports,
    held: Annotated[bool, typer.Option("--held", help="The same as --status held.")] = False,
) -> Answer:
    if held:
        asked.status = "held"
    return session.call(asked)


def _import_rules(
    session: Session,
    asked: op.ImportRules,
    file: Annotated[str, typer.Argument(help="Addresses and domains, one a line.")],
    encoding: Annotated[str | None, typer.Option(help="The file's, if it cannot be told.")] = None,
) -> Answer:
    from bayesgate.sources.text_files import TextFile

    # A Chinese name or two are too little to tell by, and a wrong guess garbles no Latin address.
    asked.text = "".join(TextFile(file, encoding, if_unsure="gbk").lines())
    return session.call(asked)


_RUNS: Final[dict[type[Operation], Callable[..., Answer]]] = {
    op.SetPrior: _prior,
    op.PatchPolicy: _policy,
    op.ImportRules: _import_rules,
    **dict.fromkeys((op.Activate, op.RollBack), _switch),
    **dict.fromkeys((op.ListReports, op.ListReporters, op.Revoke), _on_reports),
}
for _kind in OPERATIONS:
    if _kind.command:
        _add_command(_kind, _RUNS.get(_kind, Session.call))


@models.command()
@with_option_groups
def export(on: StoreOptions, version: str, file: Path) -> None:
    """Write a version's JSON table to a new file."""
    from bayesgate.versions import catalog

    with Session(on) as session:
        source = catalog.table_path(session.keeper, version)
    if file.exists():
        raise ConflictError(f"{file} exists already")
    try:
        shutil.copy(source, file)  # with its mode: the tokens come from private mail
    except OSError as error:
        raise InvalidInputError(f"cannot write {file}: {error.strerror}") from None
    show({"version": version, "file": str(file)}, on.as_json)


@models.command("import")
@with_option_groups
def import_table(
    on: StoreOptions, file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
) -> None:
    """Check a JSON table and add it as a version."""
    from bayesgate.versions import catalog

    with Session(on) as session:
        show(catalog.import_table(session.keeper, session.actor, file, str(file)), on.as_json)


@ungrouped.command("backup")
@with_option_groups
def back_up(on: StoreOptions, file: Path) -> None:
    """Copy the whole store into one new file, also while it serves."""
    from bayesgate.runtime import whole_store

    show_copied(whole_store.back_up(on.settings, file), on.as_json)


@ungrouped.command("restore")
@with_option_groups
def restore(
    on: StoreOptions,
    file: Path,
    force: Annotated[bool, typer.Option("--force", help="Even one that is in use or damaged.")] = False,
) -> None:
    """Make a store what a backup holds. A copy of what it held is kept."""
    from bayesgate.runtime import whole_store

    show_copied(whole_store.restore(on.settings, file, force=force), on.as_json)


@ungrouped.command("migrate")
@with_option_groups
def migrate(on: StoreOptions) -> None:
    """Copy an embedded store into an empty PostgreSQL database, whole."""
    from bayesgate.runtime import whole_store

    if not on.settings.database_url:
        raise InvalidInputError("say where to: --database-url postgresql://...")
    show_copied(whole_store.migrate(on.settings, on.settings.database_url), on.as_json)


@ungrouped.command("downgrade")
@with_option_groups
def downgrade(
    on: StoreOptions,
    file: Annotated[Path | None, typer.Argument(help="A backup, if not the automatic one.")] = None,
) -> None:
    """Put the store back as it was before its upgrade, for the earlier release. A copy of it is kept."""
    from bayesgate.runtime import whole_store

    show_copied(whole_store.downgrade(on.settings, file), on.as_json)
