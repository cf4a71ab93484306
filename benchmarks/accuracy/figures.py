"""The figures that the studies share, as the text of table cells. Rates are in percent."""

from statistics import mean
from typing import Final

from bayesgate.training.metrics import Scores
from benchmarks.studies import Cells

# Fixed, so that these studies measure the scores alone. benchmarks.site measures the default threshold.
THRESHOLD: Final = 0.7
SURE: Final = 0.95


def ranking_error(scores: Scores) -> float:
    return float(100 * scores.figures(THRESHOLD)["one_minus_auc"])


def flagged(scores: Scores, *, spam: bool) -> float:
    return float(100 * (scores.probabilities[scores.is_spam == spam] >= THRESHOLD).mean())


def mean_and_worst(values: list[float], decimals: int) -> str:
    return f"{mean(values):.{decimals}f} ({max(values):.{decimals}f})"


def usual_cells(scores: Scores) -> Cells:
    missed = scores.figures(THRESHOLD)["spam_missed_at_false_positive_rate"]["0.01"]
    yield "1 - AUC", f"{ranking_error(scores):.3f}"
    yield "Spam missed when 1% of ham is flagged", f"{100 * missed:.1f}"
    yield f"Ham flagged at {THRESHOLD}", f"{flagged(scores, spam=False):.2f}"
    yield f"Spam missed at {THRESHOLD}", f"{100 - flagged(scores, spam=True):.1f}"
    yield "Calibration error (a fraction)", f"{scores.calibration_error():.3f}"
    yield f"Spam among mail above {SURE}", f"{100 * scores.is_spam[scores.probabilities > SURE].mean():.1f}"
