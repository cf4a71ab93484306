"""`bayesgate score`: one line for each message, in the order of the paths.

What cannot be read is named on standard error, the rest go on, and the exit status is 1.
"""

import json
import sys
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Annotated, Final

import typer

from bayesgate import mail
from bayesgate.cli.inputs import JobsOption, PathsArgument, ThresholdOption, with_option_groups
from bayesgate.cli.session import Session, StoreOptions
from bayesgate.errors import InvalidInputError, NotFoundError
from bayesgate.operations import ScoreMail
from bayesgate.scoring.verdict import Explain, Question, Verdict
from bayesgate.sources.batches import Batch, Workers, holds_more, in_batches, opened
from bayesgate.sources.folders import Walk
from bayesgate.sources.items import Message, Skipped
from bayesgate.training.wording import printable, skip_line

if TYPE_CHECKING:
    from bayesgate.scoring.classifier import Classifier
    from bayesgate.settings import Settings

# Past this many files, loading the model here and using every core is quicker, and spares the service.
_MOST_FOR_THE_SERVICE: Final = 1_000

# For each batch: its lines, and why the model does not act on mail yet; and what was skipped.
Results = Iterator[tuple[tuple[str, str | None], list[Skipped]]]
LineOf = Callable[[str, Verdict], str]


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
    asked = ScoreMail(messages=[], threshold=threshold, explain=_tokens_to_explain(explain))
    version, line_of = None if version == "live" else version, _json_line if on.as_json else _plain_line
    batches = in_batches(item for path in paths for item in Walk(None).given(path))
    scored = unreadable = 0
    with Session(on) as session:
        is_large, batches = holds_more(batches, _MOST_FOR_THE_SERVICE)
        if session.service and version is None and not is_large:
            results = _by_service(batches, session, asked, line_of)
        else:
            workers = session.enter_context(Workers(batches, jobs))
            results = _here(workers, on.settings, version, asked, line_of)
        for (lines, shortfall), skipped in results:  # noqa: B007
            sys.stderr.writelines(f"{skip_line(each)}\n" for each in skipped)
            sys.stdout.write(lines)
            scored, unreadable = scored + lines.count("\n"), unreadable + len(skipped)
    if scored and shortfall and not on.as_json:
        print(f"Note: {shortfall}", file=sys.stderr)
    if unreadable:
        raise InvalidInputError(f"{scored:,} scored, {unreadable:,} unreadable")
    if not scored:
        raise InvalidInputError("found no messages to score")


def _by_service(batches: Iterator[Batch], session: Session, asked: ScoreMail, line_of: LineOf) -> Results:
    for messages, skipped in map(opened, batches):
        asked.messages = [each.raw for each in messages]
        answer = session.call(asked)
        lines = map(line_of, [each.name for each in messages], answer["verdicts"])
        yield ("".join(lines), answer["shortfall"]), skipped


def _here(
    workers: Workers, settings: "Settings", version: str | None, asked: ScoreMail, line_of: LineOf
) -> Results:
    """In two stages, so that mail is being read while the store is opened and the model loaded."""
    from bayesgate.documents import with_documents

    def read(messages: list[Message]) -> tuple[list[str], list[bytes]]:
        raws = (each.raw for each in messages)
        readings = (with_documents(mail.read_message(raw, settings.authserv_id), raw) for raw in raws)
        return [each.name for each in messages], list(map(mail.pack, readings))

    def judged(read: tuple[list[str], list[bytes]]) -> tuple[str, str | None]:
        names, packed = read
        verdicts = _verdicts(classifier, packed, asked)
        return "".join(map(line_of, names, verdicts)), classifier.scoring.shortfall

    mail.warm_up()
    workers.then(read)
    classifier = _classifier(settings, version)
    judged(read([Message("", None, b"")]))  # loads or compiles the kernels, once for all workers
    return workers.then(judged)


def _verdicts(classifier: "Classifier", packed: list[bytes], asked: ScoreMail) -> Iterator[Verdict]:
    from bayesgate.scoring.classifier import GTUBE

    # With no envelope, nothing else in a reading bears on the verdict.
    blank = Question(mail.Reading(), threshold=asked.threshold, explain=asked.explain)
    questions = (blank._replace(reading=mail.unpack(each)) if GTUBE in each else blank for each in packed)
    batch = classifier.tokenizer.tokenize_all(packed)
    if asked.explain is not None:
        return map(classifier.classify, questions, batch)
    return map(classifier.judge, questions, classifier.scorer.evidence_of_all(batch).tolist(), repeat(None))


def _classifier(settings: "Settings", version: str | None) -> "Classifier":
    """A newcomer who has no store, and names none, may try the starter."""
    from bayesgate.runtime.shell import open_model, starter_classifier

    try:
        return open_model(settings, version)[0]
    except NotFoundError:
        if version or settings.model_fields_set & {"store", "database_url", "no_starter"}:
            raise
    note = f"Note: there is no store in {settings.store}, so this is the starter table."
    print(printable(note), file=sys.stderr)
    return starter_classifier(settings)


def _tokens_to_explain(option: str | None) -> Explain:
    if option is None:
        return None
    if option == "all":
        return "all"
    if not option.isdecimal() or len(option) > 9:
        raise typer.BadParameter("give a number of tokens, or `all`", param_hint="--explain")
    return int(option)


def _json_line(name: str, verdict: Verdict) -> str:
    return json.dumps({"path": name, **verdict}) + "\n"


def _plain_line(name: str, verdict: Verdict) -> str:
    line = f"{verdict['label']}\t{verdict['spam_probability']:.4f}\t{printable(name)}"
    if "evidence" in verdict:
        tokens = ", ".join(f"{each['token']} {each['weight']:+.2f}" for each in verdict["evidence"])
        line += f"\t{printable(tokens)}"
    return line + "\n"
