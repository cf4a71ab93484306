"""Figures of merit from labels and log odds. Spam is the positive class, and rates are fractions.

Ranking uses the log odds, since probabilities round to 0 and 1 and would tie. Both classes must be present.
"""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FALSE_POSITIVE_RATES: Final = (0.01, 0.001)
BINS: Final = 10
# Good mail in Junk does more harm than spam in the Inbox.
FALSE_POSITIVE_COST: Final = 10
# Never below one half: that would flag mail which the model itself takes for ham.
_THRESHOLDS: Final = (*(percent / 100 for percent in range(50, 100)), 0.995, 0.999)
_TABULATED: Final = (0.5, 0.7, 0.9, 0.95, 0.99, 0.999)


class Scores:
    def __init__(
        self, is_spam: NDArray[np.bool_], log_odds: Floats, thresholds: Floats | None = None
    ) -> None:
        """`thresholds` are those that each message met, where that was not one and the same."""
        self.is_spam, self.log_odds, self._thresholds = is_spam, log_odds, thresholds
        self.probabilities: Floats = 1 / (1 + np.exp(-np.maximum(log_odds, -700)))

    def figures(self, threshold: float, rests_on: str = "") -> dict[str, Any]:
        confusion = self.confusion(threshold if self._thresholds is None else self._thresholds)
        caught, flagged, missed, passed = confusion.values()
        ham_flagged, spam_caught = self.roc()
        auc = float(np.diff(ham_flagged) @ (spam_caught[1:] + spam_caught[:-1]) / 2)
        suggested = self.suggested_threshold(threshold)
        return {
            "tested": {"spam": caught + missed, "ham": flagged + passed},
            "threshold": threshold,
            "confusion": confusion,
            "at_fixed_thresholds": [{"threshold": each} | self.confusion(each) for each in _TABULATED],
            "accuracy": (caught + passed) / len(self.is_spam),
            "precision": caught / (caught + flagged) if caught + flagged else None,
            "recall": caught / (caught + missed),
            "f1": 2 * caught / (2 * caught + flagged + missed),
            "one_minus_auc": max(1 - auc, 0.0),
            "spam_missed_at_false_positive_rate": {
                str(rate): float(1 - spam_caught[ham_flagged <= rate].max()) for rate in FALSE_POSITIVE_RATES
            },
            "calibration_error": self.calibration_error(),
            "suggested_threshold": suggested,
            "confusion_at_suggested_threshold": self.confusion(suggested),
            "threshold_rests_on": rests_on,
        }

    def confusion(self, threshold: float | Floats) -> dict[str, int]:
        flagged, is_spam = self.probabilities >= threshold, self.is_spam
        return {
            "true_positives": int((flagged & is_spam).sum()),
            "false_positives": int((flagged & ~is_spam).sum()),
            "false_negatives": int((~flagged & is_spam).sum()),
            "true_negatives": int((~flagged & ~is_spam).sum()),
        }

    def roc(self) -> tuple[Floats, Floats]:
        """The shares of ham and of spam that are flagged, as the threshold falls past each distinct score."""
        order = np.argsort(-self.log_odds)
        last_of_ties = np.append(np.diff(self.log_odds[order]) != 0, True)
        spam = np.append(0, np.cumsum(self.is_spam[order])[last_of_ties])
        ham = np.append(0, np.cumsum(~self.is_spam[order])[last_of_ties])
        return ham / ham[-1], spam / spam[-1]

    def calibration(self) -> tuple[Floats, Floats, NDArray[np.intp]]:
        """For each tenth of probability that has messages: their mean, their share of spam, their number."""
        bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], self.probabilities)
        counts = np.bincount(bins)
        said, found = (np.bincount(bins, each)[counts > 0] for each in (self.probabilities, self.is_spam))
        counts = counts[counts > 0]
        return said / counts, found / counts, counts

    def calibration_error(self) -> float:
        said, found, counts = self.calibration()
        return float(np.average(np.abs(said - found), weights=counts))

    def suggested_threshold(self, current: float) -> float:
        """The threshold whose mistakes cost least; of equals, the nearest to the current one."""

        def cost(threshold: float) -> tuple[int, float]:
            mistakes = self.confusion(threshold)
            total = FALSE_POSITIVE_COST * mistakes["false_positives"] + mistakes["false_negatives"]
            return total, abs(threshold - current)

        return min(_THRESHOLDS, key=cost)
