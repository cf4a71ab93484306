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
from bayesgate.cli.inputs import paths_of
from bayesgate.cli.printing import show
from bayesgate.cli.session import DatabaseOption, JsonOption, Session, StoreOption, open_session
from bayesgate.errors import InvalidInputError
from bayesgate.labels import LABELS, Label, label_of
from bayesgate.operations import ReportMail
from bayesgate.sources.batches import Batch, opened_batches
from bayesgate.sources.folders import Walk
from bayesgate.sources.items import Item, LeftOut, RawMessage, Skipped, Unreadable
from bayesgate.training.progress import Progress


@feedback.command()
def add(
    label: Annotated[str, typer.Argument(help="spam or ham")],
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...", help="Messages, folders, Maildirs or mbox files; - is standard input."
        ),
    ],
    reporter: Annotated[str | None, typer.Option(help="In place of your login.")] = None,
    store: StoreOption = None,
    database_url: DatabaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Report mail as spam or ham. Run again, it adds only what is new."""
    if (label := label.lower()) not in LABELS:
        raise InvalidInputError(f"the label must be spam or ham, not {label!r}")
    batches = opened_batches(_mail_under(paths, label == "spam"))
    first = list(islice(batches, 2))
    counts, receipt = Counter[str](), {}
    with open_session(store, database_url) as session, Progress(shown=len(first) > 1) as progress:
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
        show(receipt if counts.total() == 1 else summary, as_json)
        sys.stdout.flush()
    if counts["unreadable"]:
        raise InvalidInputError(f"{reported:,} reported, {counts['unreadable']:,} unreadable")
    if not reported:
        raise InvalidInputError("found no messages to report")


def _mail_under(paths: list[str], is_spam: bool) -> Iterator[Item]:
    """Several paths are taken as what a shell's pattern gave: `Mail/*` does not make Junk good mail."""
    walk = Walk(is_spam)
    found = paths_of(paths[0]) if len(paths) == 1 else paths
    return walk.given(found) if isinstance(found, str) else walk.matched(found)


def _reported(
    session: Session, batch: Batch, label: Label, reporter: str | None
) -> Iterator[dict[str, Any] | Skipped]:
    yield from (each for each in batch if not isinstance(each, RawMessage))
    if messages := [each for each in batch if isinstance(each, RawMessage)]:
        raws = [each.raw for each in messages]
        answer = session.call(ReportMail(messages=raws, label=label, reporter=reporter))
        for message, receipt in zip(messages, answer["receipts"], strict=True):
            yield Unreadable(message.name, receipt["error"]) if "error" in receipt else receipt
