"""`bayesgate score`: one line for each message, in the order of the paths.

What cannot be read is named on standard error, the rest go on, and the exit status is 1.
"""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from bayesgate.cli.inputs import JobsOption, ThresholdOption
from bayesgate.cli.options import DatabaseOption, JsonOption, StoreOption, settings_from
from bayesgate.errors import InvalidInputError
from bayesgate.sources.items import LeftOut, Message, Skipped, Unreadable
from bayesgate.training.wording import printable, skip_line

if TYPE_CHECKING:
    from bayesgate.scoring.verdict import Explain, Verdict


def score(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...", help="Messages, folders, Maildirs or mbox files; - is standard input."
        ),
    ],
    threshold: ThresholdOption = None,
    explain: Annotated[
        str | None, typer.Option(metavar="N|all", help="Show the N strongest tokens of each message.")
    ] = None,
    version: Annotated[
        str | None, typer.Option(metavar="ID", help="Use this version, not the live model.")
    ] = None,
    jobs: JobsOption = None,
    store: StoreOption = None,
    database_url: DatabaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the label, the probability of spam and the path of each message."""
    from bayesgate.runtime.shell import open_classifier
    from bayesgate.sources.folders import mail_under
    from bayesgate.sources.parallel import in_batches, reading_of

    how_many = _tokens_to_explain(explain)
    classifier = open_classifier(
        settings_from(store=store, database_url=database_url), None if version == "live" else version
    )
    line_of = _json_line if as_json else _plain_line

    def score_batch(messages: Iterator[Message | Skipped]) -> tuple[str, list[Skipped]]:
        lines, skipped = [], []
        for message in messages:
            if isinstance(message, Unreadable | LeftOut):
                skipped.append(message)
            else:
                tokens = classifier.tokenizer.tokenize(reading_of(message))
                lines.append(line_of(message.name, classifier.verdict(tokens, threshold, how_many)))
        return "".join(lines), skipped

    scored = unreadable = 0
    for lines, skipped in in_batches(
        score_batch, (item for path in paths for item in mail_under(path, None)), jobs
    ):
        sys.stdout.write(lines)
        scored += lines.count("\n")
        unreadable += len(skipped)
        for each in skipped:
            print(skip_line(each), file=sys.stderr)
    if classifier.scoring.shortfall and scored and not as_json:
        print(f"Note: {classifier.scoring.shortfall}", file=sys.stderr)
    if unreadable:
        raise InvalidInputError(f"{scored:,} scored, {unreadable:,} unreadable")
    if not scored:
        raise InvalidInputError("found no messages to score")


def _tokens_to_explain(option: str | None) -> "Explain":
    if option is None:
        return None
    if option == "all":
        return "all"
    if not option.isdecimal() or len(option) > 9:
        raise typer.BadParameter("give a number of tokens, or `all`", param_hint="--explain")
    return int(option)


def _json_line(name: str, verdict: "Verdict") -> str:
    return json.dumps({"path": name, **verdict}) + "\n"


def _plain_line(name: str, verdict: "Verdict") -> str:
    line = f"{verdict['label']}\t{verdict['spam_probability']:.4f}\t{printable(name)}"
    if "evidence" in verdict:
        line += "\t" + printable(
            ", ".join(f"{each['token']} {each['weight']:+.2f}" for each in verdict["evidence"])
        )
    return line + "\n"
