"""Score and report the messages that a shell command has read from files.

The compiled reader is imported where it is used, since other commands do not need it.
"""

from bayesgate.errors import TooLargeError
from bayesgate.ledger.keeper import Keeper
from bayesgate.names import folded_name
from bayesgate.operations import Answer, ReportMail, ScoreMail, performs
from bayesgate.scoring.verdict import Question


@performs(ScoreMail)
def score(keeper: Keeper, asked: ScoreMail) -> Answer:
    from bayesgate.documents import with_documents
    from bayesgate.mail import read_message

    readings = [with_documents(read_message(raw, keeper.settings.authserv_id), raw) for raw in asked.messages]
    with keeper.turn():
        classifier = keeper.classifier(*keeper.current())
        tokenize = classifier.tokenizer.tokenize
        verdicts = [
            classifier.classify(Question(each, "http", None, asked.threshold, asked.explain), tokenize(each))
            for each in readings
        ]
    return {"verdicts": verdicts, "shortfall": classifier.scoring.shortfall}


@performs(ReportMail)
def report(keeper: Keeper, asked: ReportMail) -> Answer:
    """Whoever can reach the store is trusted as its admin."""
    from bayesgate.documents import read_reported
    from bayesgate.ledger import intake

    site, limit, label = keeper.settings.authserv_id, keeper.settings.max_message_bytes, asked.label
    reporter = folded_name(asked.reporter or asked.actor)
    sent = [
        intake.Report(read_reported(raw, site, is_spam=label == "spam"), label, reporter, trusted=True)
        if len(raw) <= limit
        else TooLargeError(f"the message is larger than the limit of {limit:,} bytes")
        for raw in asked.messages
    ]
    answers = intake.take(keeper, sent)
    return {"receipts": [each if isinstance(each, dict) else {"error": str(each)} for each in answers]}
