"""The threshold at which training and evaluation measure: the one that the site would use."""

from collections.abc import Sequence
from typing import NamedTuple

from bayesgate.scoring.threshold import Threshold, threshold_from
from bayesgate.settings import DEFAULT_BUDGET


class ThresholdRule(NamedTuple):
    fixed: Threshold | None = None
    budget: float = DEFAULT_BUDGET

    def given(self, good_scores: Sequence[float], prior: float = 0.5) -> Threshold:
        return self.fixed or threshold_from(sorted(good_scores), self.budget, prior=prior)
