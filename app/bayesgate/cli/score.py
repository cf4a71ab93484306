"""`bayesgate score`: one line for each message, in the order of the paths.

What cannot be read is named on standard error, the rest go on, and the exit status is 1.
"""

import json
import sys
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, Final, cast

import typer

from bayesgate.cli.inputs import JobsOption, PathsArgument, ThresholdOption, with_option_groups
from bayesgate.cli.session import Session, StoreOptions
from bayesgate.errors import InvalidInputError, NotFoundError
from bayesgate.operations import ScoreMail
from bayesgate.sources.batches import in_parallel, opened_batches
from bayesgate.sources.folders import Walk
from bayesgate.sources.items import Item, Message, RawMessage, Skipped
from bayesgate.training.wording import printable, skip_line

if TYPE_CHECKING:
    from bayesgate.scoring.classifier import Classifier
    from bayesgate.scoring.verdict import Explain, Verdict
    from bayesgate.settings import Settings

# Past this many files, loading the model here and using every core is quicker, and spares the service.
_MOST_FOR_THE_SERVICE: Final = 1_000

LineOf = Callable[[str, "Verdict"], str]
# The lines of some messages, and why the model does not act on mail yet.
Scored = tuple[str, str | None]


@with_option_groups
def score(
    on: StoreOptions,
    paths: PathsArgument,
    threshold: ThresholdOption = None,
    explain: Annotated[
        str | None, typer.Option(metavar="N|all", help="Show the N strongest tokens of each message.")
    ] = None,
    version: Annotated[
        str | None, typer.Option(metavar="ID", help="Use this version, not the live model.")
    ] = None,
    jobs: JobsOption = None,
) -> None:
    """Print the label, the probability of spam and the path of each message."""
    how_many, line_of = _tokens_to_explain(explain), _json_line if on.as_json else _plain_line
    version = None if version == "live" else version
    items = (item for path in paths for item in Walk(None).given(path))
    scored = unreadable = 0
    with Session(on) as session:
        first = list(islice(items, _MOST_FOR_THE_SERVICE + 1))
        if session.service and version is None and len(first) <= _MOST_FOR_THE_SERVICE:
            outcomes = _by_service(session, first, threshold, how_many, line_of)
        else:
            outcomes = _here(on.settings, version, chain(first, items), jobs, threshold, how_many, line_of)
        for outcome in outcomes:
            if isinstance(outcome, Skipped):
                unreadable += 1
                print(skip_line(outcome), file=sys.stderr)
            else:
                lines, shortfall = outcome
                sys.stdout.write(lines)
                scored += lines.count("\n")
    if scored and shortfall and not on.as_json:
        print(f"Note: {shortfall}", file=sys.stderr)
    if unreadable:
        raise InvalidInputError(f"{scored:,} scored, {unreadable:,} unreadable")
    if not scored:
        raise InvalidInputError("found no messages to score")


def _by_service(
    session: Session, items: list[Item], threshold: float | None, explain: "Explain", line_of: LineOf
) -> Iterator[Scored | Skipped]:
    for batch in opened_batches(items):
        messages = [each for each in batch if isinstance(each, RawMessage)]
        raws = [each.raw for each in messages]
        answer = session.call(ScoreMail(messages=raws, threshold=threshold, explain=explain))
        yield from (each for each in batch if not isinstance(each, RawMessage))
        yield "".join(map(line_of, (each.name for each in messages), answer["verdicts"])), answer["shortfall"]


def _here(
    settings: "Settings",
    version: str | None,
    items: Iterator[Item],
    jobs: int | None,
    threshold: float | None,
    explain: "Explain",
    line_of: LineOf,
) -> Iterator[Scored | Skipped]:
    from bayesgate.documents import with_documents
    from bayesgate.mail import read_message

    classifier, authserv_id = _classifier(settings, version), settings.authserv_id
    tokenize, evidence_of = classifier.tokenizer.tokenize_in_place, classifier.scorer.evidence

    def scored(messages: list[Message]) -> Scored:
        raws = (each.raw for each in cast(list[RawMessage], messages))
        readings = [with_documents(read_message(raw, authserv_id), raw) for raw in raws]
        if explain is None:
            weighed = [(each, evidence_of(tokenize(each))) for each in readings]
            verdicts = [classifier.judge(each, evidence, None, threshold) for each, evidence in weighed]
        else:
            verdicts = [
                classifier.classify(each, tokenize(each), None, threshold, explain) for each in readings
            ]
        return "".join(map(line_of, [each.name for each in messages], verdicts)), classifier.scoring.shortfall

    return in_parallel(scored, items, jobs)


def _classifier(settings: "Settings", version: str | None) -> "Classifier":
    """A newcomer who has no store, and names none, may try the starter."""
    from bayesgate.runtime.shell import open_model, starter_classifier

    try:
        return open_model(settings, version)[0]
    except NotFoundError:
        if version or settings.model_fields_set & {"store", "database_url", "no_starter"}:
            raise
    print(
        printable(f"Note: there is no store in {settings.store}, so this is the starter table."),
        file=sys.stderr,
    )
    return starter_classifier(settings)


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
