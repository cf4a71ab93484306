"""The commands that work on a store. Most are made from an operation alone."""

import shutil
import sys
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Final, Literal, get_args, get_origin

import typer

from bayesgate import operations as op
from bayesgate.cli.inputs import with_option_groups
from bayesgate.cli.printing import as_text, show, show_copied, show_deliveries
from bayesgate.cli.session import Session, StoreOptions
from bayesgate.errors import ConflictError, InvalidInputError
from bayesgate.operations import REQUIRED, Answer, Argument, Operation

models: Final = typer.Typer(no_args_is_help=True, help="List, switch and roll back versions; set the policy.")
feedback: Final = typer.Typer(no_args_is_help=True, help="Add, list, revoke, accept and forget reports.")
rules: Final = typer.Typer(no_args_is_help=True, help="Allow or block mail by its sender.")
ungrouped: Final = typer.Typer()

_OTHER_SPELLINGS: Final = {"recipient": ["--for"]}


def _command(
    group: typer.Typer,
    usage: str,
    kind: type[Operation] = Operation,
    run: Callable[..., Answer] = Session.call,
    show: Callable[[Answer, bool], None] = show,
    **defaults: Any,
) -> None:
    """`usage` is the command's name, then the operation's arguments that are not options.

    `run` takes the session, the operation, and any options of its own. A default of None hides an option.
    """
    name, *positional = usage.split()
    arguments = {
        each: argument._replace(default=defaults.get(each, argument.default))
        for each, argument in kind.arguments().items()
        if defaults.get(each, REQUIRED) is not None
    }

    def command(on: StoreOptions, **options: Any) -> None:
        given = {each: value for each in arguments if (value := options.pop(each)) is not None}
        with Session(on) as session:
            answer = run(session, kind(**given), **options)
        show(answer, on.as_json)

    parameters = [_parameter(each, argument, each in positional) for each, argument in arguments.items()]
    own = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in signature(run).parameters.values()][2:]
    parameters += [*own, Parameter("on", Parameter.KEYWORD_ONLY, annotation=StoreOptions)]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    group.command(name, help=run.__doc__ or kind.__doc__)(with_option_groups(command))


def _parameter(name: str, argument: Argument, is_positional: bool) -> Parameter:
    """Anything but a flag or a number is passed on as text, for the keeper to check."""
    kind, default, about = argument
    is_plain = kind in (bool, int, float, list[int], bool | None, int | None, float | None)
    if is_positional:
        how = typer.Argument(help=about.description, show_default=isinstance(default, str))
    else:
        spellings = [f"--{name.replace('_', '-')}", *_OTHER_SPELLINGS.get(name, ())]
        literal = next((each for each in (kind, *get_args(kind)) if get_origin(each) is Literal), None)
        how = typer.Option(
            *spellings * (kind != bool | None),  # that gets --name and --no-name
            help=about.description,
            metavar="|".join(["NUMBER"] * (float in get_args(kind)) + [*get_args(literal)]) or None,
            show_default=bool(default),
        )
    return Parameter(
        name,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if default is REQUIRED else default,
        annotation=Annotated[kind if is_plain else str, how],
    )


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


def _show_receipts(answer: Answer, as_json: bool) -> None:
    taken = [each for each in answer["receipts"] if "error" not in each]
    show(answer if as_json else {"receipts": taken or None}, as_json)
    if errors := [each["error"] for each in answer["receipts"] if "error" in each]:
        raise InvalidInputError("; ".join(errors))


def _is_at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _export(session: Session, _: Operation, version: str, file: Path) -> Answer:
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


def _import_table(
    session: Session, _: Operation, file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
) -> Answer:
    """Check a JSON table and add it as a version."""
    from bayesgate.versions import catalog

    return catalog.import_table(session.keeper, session.actor, file, str(file))


def _prior(
    session: Session,
    _: Operation,
    spam_prior: Annotated[float | None, typer.Argument()] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Return to the trained share.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")
    ] = False,
) -> Answer:
    """Show or set the prior."""
    if spam_prior is None:
        return session.call(op.ResetPrior(dry_run=dry_run) if reset else op.ShowPrior())
    if reset:
        raise InvalidInputError("give either a prior or --reset")
    return session.call(op.SetPrior(spam_prior=spam_prior, dry_run=dry_run))


def _policy(
    session: Session,
    asked: op.PatchPolicy,
    auto_threshold: Annotated[
        bool, typer.Option("--auto-threshold", help="Let the budget set the threshold again.")
    ] = False,
    no_block: Annotated[bool, typer.Option("--no-block", help="Turn blocking off.")] = False,
) -> Answer:
    """Show or change the policy."""
    for name, option, is_cleared in (
        ("threshold", "--auto-threshold", auto_threshold),
        ("block_threshold", "--no-block", no_block),
    ):
        if is_cleared and vars(asked).setdefault(name, None) is not None:
            raise InvalidInputError(f"give either --{name.replace('_', '-')} or {option}")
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


def _back_up(session: Session, _: Operation, file: Path) -> Answer:
    """Copy the whole store into one new file, also while it serves."""
    from bayesgate.runtime import whole_store

    return whole_store.back_up(session.on.settings, file)


def _restore(
    session: Session,
    _: Operation,
    file: Path,
    force: Annotated[
        bool, typer.Option("--force", help="Replace a store that is in use or damaged. A copy of it is kept.")
    ] = False,
) -> Answer:
    """Make a store what a backup holds."""
    from bayesgate.runtime import whole_store

    return whole_store.restore(session.on.settings, file, force=force)


def _migrate(session: Session, _: Operation) -> Answer:
    """Copy an embedded store into an empty PostgreSQL database, whole."""
    from bayesgate.runtime import whole_store

    if not session.on.settings.database_url:
        raise InvalidInputError("say where to: --database-url postgresql://...")
    return whole_store.migrate(session.on.settings, session.on.settings.database_url)


def _downgrade(
    session: Session,
    _: Operation,
    file: Annotated[
        Path | None, typer.Argument(help="A backup from before the upgrade, if not the automatic one.")
    ] = None,
) -> Answer:
    """Put the store back as it was before its upgrade, for the earlier release. A copy of it is kept."""
    from bayesgate.runtime import whole_store

    return whole_store.downgrade(session.on.settings, file)


_command(models, "list", op.ListVersions)
_command(models, "status", op.ShowStatus)
_command(models, "show version", op.ShowVersion)
_command(models, "compare version other", op.CompareVersions)
_command(models, "save", op.SaveVersion)
_command(models, "trial version", op.TryVersion)
_command(models, "activate version", op.Activate, _switch)
_command(models, "rollback", op.RollBack, _switch)
_command(models, "export", run=_export)
_command(models, "import", run=_import_table)
_command(models, "delete version", op.DeleteVersion)
_command(models, "decay factor", op.Decay)
_command(models, "prior", run=_prior)
_command(models, "policy", op.PatchPolicy, _policy)
_command(models, "stats", op.ShowStats, hours=24)
_command(models, "history", op.ListHistory, limit=50)

_command(feedback, "report label ids", op.ReportDeliveries, show=_show_receipts)
_command(feedback, "list", op.ListReports, _on_reports, limit=50)
_command(feedback, "reporters", op.ListReporters, _on_reports, limit=20)
_command(feedback, "revoke", op.Revoke, _on_reports)
_command(feedback, "reinstate", op.Reinstate, status=None)
_command(feedback, "accept", op.Accept, status=None)
_command(feedback, "forget id", op.Forget)

_command(rules, "list", op.ListRules, limit=50)
_command(rules, "deciding sender", op.ShowDecidingRule)
_command(rules, "add effect sender", op.AddRule)
_command(rules, "import", op.ImportRules, _import_rules, text=None)
_command(rules, "undo revision", op.UndoRules)
_command(rules, "delete ids", op.DeleteRules)

_command(ungrouped, "deliveries", op.ListDeliveries, show=show_deliveries, limit=20)
_command(ungrouped, "correspondents", op.ListCorrespondents)
_command(ungrouped, "erase address", op.Erase)
_command(ungrouped, "backup", run=_back_up, show=show_copied)
_command(ungrouped, "restore", run=_restore, show=show_copied)
_command(ungrouped, "migrate", run=_migrate, show=show_copied)
_command(ungrouped, "downgrade", run=_downgrade, show=show_copied)
