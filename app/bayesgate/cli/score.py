"""`bayesgate score`: one line for each message, in the order of the paths.

What cannot be read is named on standard error, the rest go on, and the exit status is 1.
"""

import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Final

import typer

from bayesgate.cli.inputs import JobsOption, PathsArgument, ThresholdOption, with_option_groups
from bayesgate.cli.session import Session, StoreOptions
from bayesgate.errors import InvalidInputError, NotFoundError
from bayesgate.operations import ScoreMail
from bayesgate.sources.batches import Workers, holds_more, in_batches
from bayesgate.sources.folders import Walk
from bayesgate.sources.items import Message
from bayesgate.training.wording import printable, skip_line

if TYPE_CHECKING:
    from bayesgate.scoring.classifier import Classifier
    from bayesgate.scoring.verdict import Explain, Verdict
    from bayesgate.settings import Settings

# Past this many files, loading the model here and using every core is quicker, and spares the service.
_MOST_FOR_THE_SERVICE: Final = 1_000

# From messages to their verdicts, and why the model does not act on mail yet.
Judge = Callable[[list[bytes]], tuple[list["Verdict"], str | None]]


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
    batches = in_batches(item for path in paths for item in Walk(None).given(path))
    scored = unreadable = 0
    with Session(on) as session:
        is_large, batches = holds_more(batches, _MOST_FOR_THE_SERVICE)
        by_service = session.service and version is None and not is_large
        workers = session.enter_context(Workers(batches, 1 if by_service else jobs))
        if by_service:
            judge = _by_service(session, threshold, how_many)
        else:
            judge = _here(on.settings, version, threshold, how_many)

        def lines_of(messages: list[Message]) -> tuple[str, str | None]:
            verdicts, shortfall = judge([each.raw for each in messages])
            return "".join(map(line_of, [each.name for each in messages], verdicts)), shortfall

        for (lines, shortfall), skipped in workers.start(lines_of):  # noqa: B007
            sys.stderr.writelines(f"{skip_line(each)}\n" for each in skipped)
            sys.stdout.write(lines)
            scored, unreadable = scored + lines.count("\n"), unreadable + len(skipped)
    if scored and shortfall and not on.as_json:
        print(f"Note: {shortfall}", file=sys.stderr)
    if unreadable:
        raise InvalidInputError(f"{scored:,} scored, {unreadable:,} unreadable")
    if not scored:
        raise InvalidInputError("found no messages to score")


def _by_service(session: Session, threshold: float | None, explain: "Explain") -> Judge:
    def judge(raws: list[bytes]) -> tuple[list["Verdict"], str | None]:
        answer = session.call(ScoreMail(messages=raws, threshold=threshold, explain=explain))
        return answer["verdicts"], answer["shortfall"]

    return judge


def _here(settings: "Settings", version: str | None, threshold: float | None, explain: "Explain") -> Judge:
    from bayesgate.documents import with_documents
    from bayesgate.mail import read_message

    classifier, authserv_id = _classifier(settings, version), settings.authserv_id
    tokenize, evidence_of = classifier.tokenizer.tokenize, classifier.scorer.evidence

    def judge(raws: list[bytes]) -> tuple[list["Verdict"], str | None]:
        readings = [with_documents(read_message(raw, authserv_id), raw) for raw in raws]
        if explain is None:
            weighed = [(each, evidence_of(tokenize(each))) for each in readings]
            verdicts = [classifier.judge(each, evidence, None, threshold) for each, evidence in weighed]
        else:
            verdicts = [
                classifier.classify(each, tokenize(each), None, threshold, explain) for each in readings
            ]
        return verdicts, classifier.scoring.shortfall

    judge([b""])  # loads or compiles the kernels, once for all workers
    return judge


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
