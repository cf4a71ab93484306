"""The shell's operations that carry mail."""

from typing import Any

from bayesgate.errors import BayesgateError, TooLargeError
from bayesgate.labels import Label
from bayesgate.ledger import intake
from bayesgate.ledger.keeper import Keeper
from bayesgate.mail import read_message
from bayesgate.mail.reported import read_reported
from bayesgate.names import folded_name
from bayesgate.scoring.verdict import Explain


def score(keeper: Keeper, messages: list[bytes], threshold: float | None, explain: Explain) -> dict[str, Any]:
    readings = [read_message(each, keeper.settings.authserv_id) for each in messages]
    with keeper.turn():
        classifier = keeper.classifier(*keeper.current())
        verdicts = [
            classifier.classify(each, classifier.tokenizer.tokenize(each), None, threshold, explain)
            for each in readings
        ]
    return {"verdicts": verdicts, "shortfall": classifier.scoring.shortfall}


def report(
    keeper: Keeper, actor: str, messages: list[bytes], label: Label, reporter: str | None
) -> dict[str, Any]:
    """A receipt for each message, or an `error`. Whoever can reach the store is trusted as its admin."""
    settings, name = keeper.settings, folded_name(reporter or actor)
    fitting = [
        intake.Report(
            read_reported(raw, settings.authserv_id, is_spam=label == "spam"), label, name, trusted=True
        )
        for raw in messages
        if len(raw) <= settings.max_message_bytes
    ]
    taken = iter(intake.take(keeper, fitting))
    too_large = TooLargeError(f"the message is larger than the limit of {settings.max_message_bytes:,} bytes")
    answers = (next(taken) if len(raw) <= settings.max_message_bytes else too_large for raw in messages)
    return {
        "receipts": [{"error": str(each)} if isinstance(each, BayesgateError) else each for each in answers]
    }
