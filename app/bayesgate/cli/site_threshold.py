"""How the site sets its threshold, for the commands that measure a model."""

from pathlib import Path

from bayesgate.cli.session import open_session
from bayesgate.errors import NotFoundError
from bayesgate.operations import ShowPolicy
from bayesgate.scoring.threshold import Threshold, set_by_operator
from bayesgate.training.thresholds import ThresholdRule


def threshold_rule(store: Path | None, database_url: str | None, given: float | None = None) -> ThresholdRule:
    """By the store's policy, or by the settings where there is no store yet."""
    if given is not None:
        return ThresholdRule(Threshold(given, "your --threshold"))
    with open_session(store, database_url) as session:
        try:
            policy = session.call(ShowPolicy())
        except NotFoundError:
            policy = session.settings.model_dump()
    return ThresholdRule(set_by_operator(policy["threshold"]), policy["false_positive_budget"])
