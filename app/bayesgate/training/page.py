"""An evaluation as one HTML file with plots. It runs no script and loads nothing, and all text is escaped."""

import math
from collections.abc import Iterable, Mapping
from html import escape
from typing import Final

import numpy as np

from bayesgate.training import wording
from bayesgate.training.metrics import Floats, Scores

# Of a plot. Its lower left corner is at 0,0, so all that is drawn has a negative y.
_WIDTH, _HEIGHT = 290, 240
_QUARTERS: Final = {0: "0", 0.25: "0.25", 0.5: "0.5", 0.75: "0.75", 1: "1"}
_POWERS_OF_TEN: Final = ("1", "10", "100", "1k", "10k", "100k", "1M", "10M", "100M", "1G")
_SCORE_BINS: Final = 20

# A place is a share of a plot's width or height, from the lower left corner.
Ticks = Mapping[float, str]

_HEAD: Final = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>bayesgate evaluation</title>
<style>
:root { color-scheme: light dark; --ham: #2b7bc4; --spam: #d9662b; --rule: #8884 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
p, td { overflow-wrap: anywhere }
h2 { margin-top: 2rem }
.row { display: flex; flex-wrap: wrap; gap: 1rem 2.5rem; align-items: start; margin-top: 1.5rem }
.row > * { flex: 1 1 19rem; min-width: 0; margin: 0 }
.row > .wide { flex: 3 1 26rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: right; vertical-align: top; padding: .25rem .5rem; border-bottom: 1px solid var(--rule) }
td b, td small { display: block }
.wide td:first-child { min-width: min(20rem, 70vw) }
td:not(:first-child) { white-space: nowrap }
.wide td:nth-child(2) { white-space: normal; font-size: 13px; opacity: .8 }
tr > :first-child, .wide tr > :not(:last-child) { text-align: left }
figcaption { font-size: 13px }
svg text { font-size: 12px; fill: currentColor }
.grid { stroke: var(--rule) }
.curve { fill: none; stroke: var(--ham); stroke-width: 2 }
.guide { stroke: currentColor; stroke-dasharray: 4 4 }
circle, .spam { fill: var(--spam); color: var(--spam) }
.ham { fill: var(--ham); color: var(--ham) }
@media (max-width: 36rem) {
  .wide tr { display: grid; grid-template-columns: 1fr auto; border-bottom: 1px solid var(--rule) }
  .wide tr > * { border: 0 }
  .wide tr > :first-child { grid-column: 1 / -1; padding-bottom: 0 }
}
</style>
<h1>bayesgate evaluation</h1>
"""


def page(report: wording.Report, scores: Scores) -> str:
    sources, threshold = wording.printable(", ".join(report["sources"])), report["threshold"]
    dates = " ({} to {})".format(*report["date_range"]) if report["date_range"] else ""
    parts = [
        _HEAD,
        _paragraph(f"From {sources}{dates}: {wording.input_line(report['input'])}."),
        _paragraph(wording.method_line(report)),
        _paragraph(wording.threshold_line(report)),
        _row(
            _table(wording.confusion_rows(report)),
            _table(wording.figure_rows(report)),
            f"<div>{_table(wording.threshold_rows(report))}{_paragraph(wording.suggestion_line(report))}</div>",
        ),
        _row(_roc_plot(scores, threshold), _calibration_plot(scores), _score_plot(scores, threshold)),
    ]
    for kind, title in wording.MISTAKES.items():
        parts.append(f"<h2>{title}: {report['confusion'][kind]:,}</h2>")
        if report[kind]["worst"]:
            worst = f'<div class="wide">{_table(wording.worst_rows(report[kind]))}</div>'
            parts.append(_row(worst, _table(wording.token_rows(report[kind]))))
    return "\n".join([*parts, "</html>\n"])


def _row(*parts: str) -> str:
    return f'<div class="row">{"".join(parts)}</div>'


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _cell(text: str) -> str:
    """Of several lines, the first is the title."""
    title, *details = map(escape, text.split("\n"))
    return f"<b>{title}</b>" + "".join(f"<small>{each}</small>" for each in details) if details else title


def _table(rows: wording.Rows) -> str:
    lines = (
        "".join(f"<td>{_cell(cell)}</td>" if number else f"<th>{escape(cell)}</th>" for cell in row)
        for number, row in enumerate(rows)
    )
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>"


def _roc_plot(scores: Scores, threshold: float) -> str:
    """Both axes are logarithmic: on linear ones, every usable filter is a line in the corner."""
    (flagged, caught), called = scores.roc(), scores.probabilities >= threshold
    ham, spam = called[~scores.is_spam], called[scores.is_spam]
    # The last of each is the threshold's.
    xs, across = _in_decades(np.append(flagged, ham.mean()), len(ham))
    ys, up = _in_decades(1 - np.append(caught, spam.mean()), len(spam))
    return _figure(
        "ROC curve",
        "<b>ROC.</b> Each threshold trades one mistake for the other; lower left is better. "
        "The dot is the threshold in use.",
        ("Ham flagged", across),
        ("Spam missed", up),
        _line(xs[:-1], ys[:-1], "curve") + _dot(xs[-1], ys[-1], 5, f"Threshold {threshold:g}"),
    )


def _in_decades(shares: Floats, count: int) -> tuple[Floats, Ticks]:
    """Their places on a logarithmic axis that has room for one in `count`, and its ticks."""
    decades = len(str(count))
    ticks = {0: "0"} | {1 - power / decades: f"{100 / 10**power:g}%" for power in range(decades)}
    return 1 + np.log10(np.maximum(shares, 10.0**-decades)) / decades, ticks


def _calibration_plot(scores: Scores) -> str:
    said, found, counts = scores.calibration()
    dots = (
        _dot(x, y, 2.5 + 1.5 * math.log10(count), f"{count:,} messages, {y:.1%} spam")
        for x, y, count in zip(said, found, counts, strict=True)
    )
    return _figure(
        "Calibration",
        "<b>Calibration.</b> On the dashed line, probabilities mean what they say. "
        "Larger dots hold more messages.",
        ("Probability given", _QUARTERS),
        ("Share that was spam", _QUARTERS),
        _line([0, 1], [0, 1], "guide") + _line(said, found, "curve") + "".join(dots),
    )


def _score_plot(scores: Scores, threshold: float) -> str:
    """The axis starts a decade below 1, so that a single message shows."""
    decades, width, bars = len(str(len(scores.is_spam))) + 1, _WIDTH / _SCORE_BINS / 2, ""
    for side, (label, chosen) in enumerate((("ham", ~scores.is_spam), ("spam", scores.is_spam))):
        counts = np.histogram(scores.probabilities[chosen], _SCORE_BINS, (0, 1))[0]
        for at in np.flatnonzero(counts):
            height = (math.log10(counts[at]) + 1) / decades * _HEIGHT
            bars += (
                f'<rect class="{label}" x="{(2 * at + side) * width:.1f}" y="{-height:.1f}" '
                f'width="{width - 1:.1f}" height="{height:.1f}"><title>{counts[at]:,} {label}</title></rect>'
            )
    return _figure(
        "Scores of ham and spam",
        '<b>Scores</b> of <b class="ham">ham</b> and <b class="spam">spam</b>. '
        "The dashed line is the threshold.",
        ("Probability of spam", _QUARTERS),
        ("Messages", {(power + 1) / decades: name for power, name in enumerate(_POWERS_OF_TEN[:decades])}),
        bars + _line([threshold, threshold], [0, 1], "guide"),
    )


def _line(xs: Iterable[float], ys: Iterable[float], style: str) -> str:
    points = dict.fromkeys(f"{x * _WIDTH:.0f},{-y * _HEIGHT:.0f}" for x, y in zip(xs, ys, strict=True))
    return f'<polyline class="{style}" points="{" ".join(points)}"/>'


def _dot(x: float, y: float, radius: float, title: str) -> str:
    place = f'cx="{x * _WIDTH:.1f}" cy="{-y * _HEIGHT:.1f}"'
    return f'<circle {place} r="{radius:.1f}"><title>{title}</title></circle>'


def _figure(title: str, caption: str, across: tuple[str, Ticks], up: tuple[str, Ticks], marks: str) -> str:
    svg = f'<svg viewBox="-56 -250 368 296" role="img" aria-label="{title}">'
    for share, label in across[1].items():
        svg += f'<path class="grid" d="M{share * _WIDTH:.0f} 0v-{_HEIGHT}"/>'
        svg += f'<text x="{share * _WIDTH:.0f}" y="18" text-anchor="middle">{label}</text>'
    for share, label in up[1].items():
        svg += f'<path class="grid" d="M0 {-share * _HEIGHT:.0f}h{_WIDTH}"/>'
        svg += f'<text x="-8" y="{4 - share * _HEIGHT:.0f}" text-anchor="end">{label}</text>'
    svg += f'<text x="{_WIDTH / 2}" y="38" text-anchor="middle">{across[0]}</text>'
    svg += f'<text transform="translate(-45 -{_HEIGHT / 2}) rotate(-90)" text-anchor="middle">{up[0]}</text>'
    return f"<figure>{svg}{marks}</svg><figcaption>{caption}</figcaption></figure>"
