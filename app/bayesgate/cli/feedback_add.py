"""`bayesgate feedback add`: report messages, folders and mbox files.

What cannot be read is named on standard error, the rest go on, and the exit status is 1.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated, Any

import typer

from bayesgate.cli.commands import feedback
from bayesgate.cli.inputs import PathsArgument, paths_of, with_option_groups
from bayesgate.cli.printing import show
from bayesgate.cli.session import Session, StoreOptions
from bayesgate.errors import InvalidInputError
from bayesgate.labels import LABELS, Label, label_of
from bayesgate.operations import ReportMail
from bayesgate.sources.batches import Batch, opened_batches
from bayesgate.sources.folders import Walk
from bayesgate.sources.items import LeftOut, RawMessage, Skipped, Unreadable
from bayesgate.training.progress import Progress


@feedback.command()
@with_option_groups
def add(
    on: StoreOptions,
    label: Annotated[str, typer.Argument(help="spam or ham")],
    paths: PathsArgument,
    reporter: Annotated[str | None, typer.Option(help="In place of your login.")] = None,
) -> None:
    """Report mail as spam or ham. Run again, it adds only what is new."""
    if (label := label.lower()) not in LABELS:
        raise InvalidInputError(f"the label must be spam or ham, not {label!r}")
    # Several paths are taken as what a shell's pattern gave: `Mail/*` does not make Junk good mail.
    batches = opened_batches(Walk(label == "spam").given(paths_of(paths[0]) if len(paths) == 1 else paths))
    first = list(islice(batches, 2))
    counts, receipt = Counter[str](), {}
    with Session(on) as session, Progress(shown=len(first) > 1) as progress:
        progress.begin("Reporting", None)
        for batch in chain(first, batches):
            for outcome in _reported(session, batch, label_of(label == "spam"), reporter):
                if isinstance(outcome, dict):
                    receipt = outcome
                    counts[receipt["status"]] += 1
                else:
                    progress.skip(outcome)
                    counts["left_out" if isinstance(outcome, LeftOut) else "unreadable"] += 1
            progress.advance(len(batch))
    reported = counts.total() - counts["left_out"] - counts["unreadable"]
    if reported:
        summary = {"reported": reported, "label": label, **counts, "revision": receipt["revision"]}
        show(receipt if counts.total() == 1 else summary, on.as_json)
        sys.stdout.flush()
    if counts["unreadable"]:
        raise InvalidInputError(f"{reported:,} reported, {counts['unreadable']:,} unreadable")
    if not reported:
        raise InvalidInputError("found no messages to report")


def _reported(
    session: Session, batch: Batch, label: Label, reporter: str | None
) -> Iterator[dict[str, Any] | Skipped]:
    yield from (each for each in batch if not isinstance(each, RawMessage))
    if messages := [each for each in batch if isinstance(each, RawMessage)]:
        raws = [each.raw for each in messages]
        answer = session.call(ReportMail(messages=raws, label=label, reporter=reporter))
        for message, receipt in zip(messages, answer["receipts"], strict=True):
            yield Unreadable(message.name, receipt["error"]) if "error" in receipt else receipt
