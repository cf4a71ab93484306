"""`bayesgate rules`: list, add, import and delete allow and block rules."""

from typing import Annotated, Final

import typer

from bayesgate.cli.on_store import LARGEST_REVISION, Before, Call, DryRun, Limit, on_store

commands: Final = typer.Typer(no_args_is_help=True, help="Allow or block mail by its sender.")

Recipient = Annotated[
    str | None, typer.Option("--recipient", "--for", help="An address, a login, a domain, or `everyone`.")
]
Note = Annotated[str | None, typer.Option(help="Why, for whoever finds the rule later.")]


@commands.command("list")
@on_store
def list_rules(
    sender: Annotated[str | None, typer.Option(help="Only those whose sender holds this text.")] = None,
    recipient: Annotated[str | None, typer.Option(help="Only those whose recipient holds this text.")] = None,
    effect: Annotated[str | None, typer.Option(help="allow or block.")] = None,
    limit: Limit = 50,
    before: Before = None,
) -> Call:
    """Rules, newest first."""
    selected = {"sender": sender, "recipient": recipient, "effect": effect}
    return Call("admin.rules:list_rules", **selected, before=before, limit=limit)


@commands.command()
@on_store
def deciding(sender: str, recipient: Recipient = None) -> Call:
    """Show the rule that wins for a sender, if there is one."""
    return Call("admin.rules:deciding_rule", sender=sender, recipient=recipient)


@commands.command()
@on_store
def add(
    effect: Annotated[str, typer.Argument(help="allow or block.")],
    sender: Annotated[str | None, typer.Argument(help="An address or a domain.")] = None,
    recipient: Recipient = None,
    delivery: Annotated[
        int | None,
        typer.Option(min=0, max=LARGEST_REVISION, metavar="ID", help="Take its sender and its recipient."),
    ] = None,
    note: Note = None,
) -> Call:
    """Add a rule. With no recipient and no delivery, it is for everyone."""
    rule = {"effect": effect, "sender": sender, "recipient": recipient}
    return Call("admin.rules:add_rule", **rule, delivery=delivery, note=note)


@commands.command("import")
@on_store
def import_rules(
    file: Annotated[str, typer.Argument(help="Addresses and domains, one a line.")],
    effect: Annotated[str | None, typer.Option(help="allow or block, for the lines that name none.")] = None,
    recipient: Recipient = None,
    note: Note = None,
    encoding: Annotated[str | None, typer.Option(help="The file's, if it cannot be told.")] = None,
    dry_run: DryRun = False,
) -> Call:
    """Add a rule for each sender of a list: all of them, or none."""
    from bayesgate.sources.text_files import TextFile

    text = "".join(TextFile(file, encoding).lines())
    options = {"effect": effect, "recipient": recipient, "note": note}
    return Call("admin.rules:import_rules", text=text, **options, dry_run=dry_run)


@commands.command()
@on_store
def delete(ids: Annotated[list[int], typer.Argument(metavar="ID...")]) -> Call:
    """Delete rules."""
    return Call("admin.rules:delete_rules", ids=ids)
