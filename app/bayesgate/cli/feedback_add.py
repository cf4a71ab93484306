"""`bayesgate feedback add`: report messages, folders and mbox files.

What cannot be read is named on standard error, the rest go on, and the exit status is 1.
"""

import sys
from collections import Counter
from typing import Annotated

import typer

from bayesgate.cli.commands import feedback
from bayesgate.cli.inputs import PathsArgument, paths_of, with_option_groups
from bayesgate.cli.printing import show
from bayesgate.cli.session import Session, StoreOptions
from bayesgate.errors import InvalidInputError
from bayesgate.labels import LABELS, label_of
from bayesgate.operations import ReportMail
from bayesgate.sources.batches import BATCH_MESSAGES, holds_more, in_batches, opened
from bayesgate.sources.folders import Walk
from bayesgate.sources.items import Unreadable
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
    items = Walk(label == "spam").given(*(paths_of(paths[0]) if len(paths) == 1 else paths))
    takes_long, batches = holds_more(in_batches(items), BATCH_MESSAGES)
    statuses, last = Counter[str](), {}
    with Session(on) as session, Progress(shown=takes_long) as progress:
        progress.begin("Reporting", None)
        for messages, skipped in map(opened, batches):
            progress.skip(*skipped)
            raws = [each.raw for each in messages]
            asked = ReportMail(messages=raws, label=label_of(label == "spam"), reporter=reporter)
            receipts = session.call(asked)["receipts"] if raws else []
            for message, receipt in zip(messages, receipts, strict=True):
                if "error" in receipt:
                    progress.skip(Unreadable(message.name, receipt["error"]))
                else:
                    statuses[receipt["status"]] += 1
                    last = receipt
            progress.count(len(messages))
    if reported := statuses.total():
        counts = statuses + progress.skipped
        summary = {"reported": reported, "label": label, **counts, "revision": last["revision"]}
        show(last if counts.total() == 1 else summary, on.as_json)
        sys.stdout.flush()
    if unreadable := progress.skipped["unreadable"]:
        raise InvalidInputError(f"{reported:,} reported, {unreadable:,} unreadable")
    if not reported:
        raise InvalidInputError("found no messages to report")
