"""The ROC, calibration and score plots, as SVG. They hold numbers only, and no text from mail."""

import math
from collections.abc import Mapping
from typing import Final

import numpy as np

from bayesgate.training.metrics import Floats, Scores

_LEFT, _TOP, _WIDTH, _HEIGHT = 56, 10, 290, 240
_QUARTERS: Final = {0: "0", 0.25: "0.25", 0.5: "0.5", 0.75: "0.75", 1: "1"}
_SCORE_BINS: Final = 20

# Inside this module a place is a share of the plot's width or height, from the lower left corner.
Ticks = Mapping[float, str]


def roc_plot(scores: Scores, threshold: float) -> str:
    """Both axes are logarithmic: on linear ones, every usable filter is a line in the corner."""
    flagged, caught = scores.roc()
    ham_decades, spam_decades = (_decades(int(each.sum())) for each in (~scores.is_spam, scores.is_spam))

    def place(ham_flagged: Floats, spam_missed: Floats) -> tuple[Floats, Floats]:
        return _logarithmic(ham_flagged, ham_decades), _logarithmic(spam_missed, spam_decades)

    called = scores.probabilities >= threshold
    x, y = place(np.array(called[~scores.is_spam].mean()), np.array(1 - called[scores.is_spam].mean()))
    return _frame(
        "ROC curve",
        ("Ham flagged", _percent_ticks(ham_decades)),
        ("Spam missed", _percent_ticks(spam_decades)),
        _line(*place(flagged, 1 - caught), "curve") + _dot(float(x), float(y), 5, f"Threshold {threshold:g}"),
    )


def calibration_plot(scores: Scores) -> str:
    said, found, counts = scores.calibration()
    dots = (
        _dot(x, y, 2.5 + 1.5 * math.log10(count), f"{count:,} messages, {y:.1%} spam")
        for x, y, count in zip(said, found, counts, strict=True)
    )
    ends = np.array([0.0, 1.0])
    return _frame(
        "Calibration",
        ("Probability given", _QUARTERS),
        ("Share that was spam", _QUARTERS),
        _line(ends, ends, "guide") + _line(said, found, "curve") + "".join(dots),
    )


def score_plot(scores: Scores, threshold: float) -> str:
    decades = _decades(len(scores.is_spam))
    width = _WIDTH / _SCORE_BINS / 2
    bars = []
    for side, (label, chosen) in enumerate((("ham", ~scores.is_spam), ("spam", scores.is_spam))):
        counts = np.histogram(scores.probabilities[chosen], _SCORE_BINS, (0, 1))[0]
        for at in np.flatnonzero(counts):
            # The axis starts a decade below 1, so that a single message shows.
            height = (math.log10(counts[at]) + 1) / (decades + 1)
            bars.append(
                f'<rect class="{label}" x="{_x(at / _SCORE_BINS) + side * width:.1f}" y="{_y(height):.1f}" '
                f'width="{width - 1:.1f}" height="{height * _HEIGHT:.1f}">'
                f"<title>{counts[at]:,} {label}</title></rect>"
            )
    return _frame(
        "Scores of ham and spam",
        ("Probability of spam", _QUARTERS),
        (
            "Messages",
            {
                (power + 1) / (decades + 1): ("1", "10", "100")[power % 3] + ("", "k", "M", "G")[power // 3]
                for power in range(decades + 1)
            },
        ),
        "".join(bars) + _line(np.array([threshold, threshold]), np.array([0.0, 1.0]), "guide"),
    )


def _decades(count: int) -> int:
    """Enough that one in `count` lies inside the axis."""
    return len(str(count))


def _logarithmic(shares: Floats, decades: int) -> Floats:
    return np.asarray(1 + np.log10(np.maximum(shares, 10.0**-decades)) / decades)


def _percent_ticks(decades: int) -> Ticks:
    return {0: "0"} | {1 - power / decades: f"{100 / 10**power:g}%" for power in range(decades)}


def _x(share: float) -> float:
    return _LEFT + share * _WIDTH


def _y(share: float) -> float:
    return _TOP + (1 - share) * _HEIGHT


def _line(xs: Floats, ys: Floats, style: str) -> str:
    points = dict.fromkeys(f"{_x(x):.0f},{_y(y):.0f}" for x, y in zip(xs, ys, strict=True))
    return f'<polyline class="{style}" points="{" ".join(points)}"/>'


def _dot(x: float, y: float, radius: float, title: str) -> str:
    return f'<circle cx="{_x(x):.1f}" cy="{_y(y):.1f}" r="{radius:.1f}"><title>{title}</title></circle>'


def _frame(title: str, across: tuple[str, Ticks], up: tuple[str, Ticks], marks: str) -> str:
    parts = [f'<svg viewBox="0 0 368 296" role="img" aria-label="{title}">']
    for share, label in across[1].items():
        parts.append(f'<path class="grid" d="M{_x(share):.0f} {_TOP}v{_HEIGHT}"/>')
        parts.append(f'<text x="{_x(share):.0f}" y="{_y(0) + 18:.0f}" text-anchor="middle">{label}</text>')
    for share, label in up[1].items():
        parts.append(f'<path class="grid" d="M{_LEFT} {_y(share):.0f}h{_WIDTH}"/>')
        parts.append(f'<text x="{_LEFT - 8}" y="{_y(share) + 4:.0f}" text-anchor="end">{label}</text>')
    parts.append(f'<text x="{_x(0.5):.0f}" y="{_y(0) + 38:.0f}" text-anchor="middle">{across[0]}</text>')
    parts.append(
        f'<text transform="translate(11 {_y(0.5):.0f}) rotate(-90)" text-anchor="middle">{up[0]}</text>'
    )
    return "".join([*parts, marks, "</svg>"])
