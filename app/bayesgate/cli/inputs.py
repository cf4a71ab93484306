"""The options that `train`, `evaluate` and `score` share: which mail, and which kind of model."""

import dataclasses
import functools
import glob
import inspect
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Final

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from bayesgate.model import ModelSettings
    from bayesgate.sources.inputs import Inputs

PathsArgument = Annotated[
    list[str],
    typer.Argument(metavar="PATH...", help="Messages, folders, Maildirs or mbox files; - is standard input."),
]
JobsOption = Annotated[
    int | None,
    typer.Option(min=1, max=64, metavar="N", help="Processes that read mail.", show_default="one a core"),
]


def _probability(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter("it must be from 0 to 1")
    return value


ThresholdOption = Annotated[
    float | None,
    typer.Option(
        callback=_probability, metavar="P", help="Spam is at or above it.", show_default="the site's"
    ),
]


# Joins the paths that follow one option into one value. No path can hold it.
_BETWEEN_PATHS: Final = "\0"


class MailCommand(TyperCommand):
    """Lets --spam and --ham take every path up to the next option, which is what a shell's glob gives."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        groups: list[list[str]] = []
        takes_more = False
        for previous, argument in zip(["", *args], args, strict=False):
            if takes_more and not argument.startswith("-"):
                groups[-1].append(argument)
                continue
            groups.append([argument])
            takes_more = previous in ("--spam", "--ham") or argument.startswith(("--spam=", "--ham="))
        return super().parse_args(ctx, [_BETWEEN_PATHS.join(group) for group in groups])


def paths_of(value: str) -> list[str]:
    """A pattern in quotes is expanded here, since a command line holds only so many paths."""
    if _BETWEEN_PATHS in value:
        return value.split(_BETWEEN_PATHS)
    return [value] if os.path.exists(value) else sorted(glob.glob(os.path.expanduser(value))) or [value]


def _option(panel: str, text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


_mail = functools.partial(_option, "Labelled mail (each may be repeated)")
_table = functools.partial(_option, "Tables (a column is a name or a number)")
_model = functools.partial(_option, "Model")
Flag = bool | None


@dataclasses.dataclass(frozen=True)
class MailOptions:
    spam: Annotated[list[str] | None, _mail("Spam: messages, folders, Maildirs or mboxes.", "PATH...")] = None
    ham: Annotated[list[str] | None, _mail("Good mail, in the same forms.", "PATH...")] = None
    index: Annotated[list[str] | None, _mail("Lines of `spam|ham path`, oldest first.", "FILE")] = None
    csv: Annotated[list[str] | None, _mail("A table: CSV, TSV or JSON Lines.", "FILE")] = None
    label_column: Annotated[str | None, _table("The column of labels.", "COLUMN")] = None
    text_column: Annotated[str | None, _table("The column of bodies.", "COLUMN")] = None
    subject_column: Annotated[str | None, _table("The column of subjects.", "COLUMN")] = None
    from_column: Annotated[str | None, _table("The column of senders.", "COLUMN")] = None
    raw_column: Annotated[str | None, _table("The column of whole messages, with headers.", "COLUMN")] = None
    spam_label: Annotated[list[str] | None, _table("A further label that means spam.", "LABEL")] = None
    ham_label: Annotated[list[str] | None, _table("A further label that means ham.", "LABEL")] = None
    encoding: Annotated[str | None, _table("Needed only for a rarer one, such as big5.", "NAME")] = None

    def inputs(self) -> "Inputs":
        from bayesgate.sources.inputs import Inputs
        from bayesgate.sources.labels import Labels

        roles = ("label", "text", "subject", "from", "raw")
        return Inputs(
            spam=[paths_of(value) for value in self.spam or ()],
            ham=[paths_of(value) for value in self.ham or ()],
            indexes=self.index or (),
            tables=self.csv or (),
            labels=Labels(self.spam_label or (), self.ham_label or ()),
            columns={role: name for role in roles if (name := getattr(self, f"{role}_column"))},
            encoding=self.encoding,
        )


@dataclasses.dataclass(frozen=True)
class ModelOptions:
    """None leaves an option to the scheme."""

    scheme: Annotated[str | None, _model("adaptive (default), multinomial, bernoulli, tfidf.", "NAME")] = None
    alpha: Annotated[float | None, _model("Smoothing: imagined sightings of each token.", "X")] = None
    min_df: Annotated[int | None, _model("Drop tokens found in fewer messages.", "N")] = None
    max_df: Annotated[float | None, _model("Drop tokens in a larger share of messages.", "SHARE")] = None
    max_features: Annotated[int | None, _model("Keep only the N commonest tokens.", "N")] = None
    strongest: Annotated[int | None, _model("Score a message by its N strongest tokens.", "N")] = None
    stop_words: Annotated[str | None, _model("A list of words to ignore.", "FILE")] = None
    word_pairs: Annotated[Flag, _model("Count neighbouring words as pairs too.")] = None
    normalize_length: Annotated[Flag, _model("Divide the evidence by the message's length.")] = None
    stemming: Annotated[Flag, _model("Reduce English words to their stems.", None, "--stemming")] = None
    body_only: Annotated[Flag, _model("Use the body's words alone.", None, "--body-only")] = None
    jieba: Annotated[Flag, _model("Cut Chinese into words, not character pairs.", None, "--jieba")] = None
    balance_classes: Annotated[Flag, _model("Make the two priors equal.", None, "--balance-classes")] = None

    def settings(self, encoding: str | None) -> "ModelSettings":
        from bayesgate.model import ModelSettings
        from bayesgate.sources.text_files import read_words

        options = {name: value for name, value in vars(self).items() if value is not None}
        if self.stop_words is not None:
            options["stop_words"] = read_words(self.stop_words, encoding)
        return ModelSettings.for_scheme(**options)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter as options, and hand the command the dataclass."""
    own = inspect.signature(command).parameters
    groups = {name: own[name].annotation for name in own if dataclasses.is_dataclass(own[name].annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def expanded(**options: Any) -> None:
        for name, group in groups.items():
            options[name] = group(**{field: options.pop(field) for field in fields[name]})
        command(**options)

    flat = [each for name, each in own.items() if name not in groups]
    flat += [field for group in fields.values() for field in group.values()]
    flat = [field.replace(kind=field.KEYWORD_ONLY) for field in flat]
    expanded.__dict__["__signature__"] = inspect.Signature(flat)
    expanded.__annotations__ = {field.name: field.annotation for field in flat}
    return expanded
