"""An evaluation as one HTML file, which runs no script and loads nothing. All text is escaped."""

from html import escape
from typing import Final

from bayesgate.training import plots, wording
from bayesgate.training.metrics import Scores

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
    sources = wording.printable(", ".join(report["sources"]))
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
        _plots(scores, report["threshold"]),
    ]
    for kind, title in wording.MISTAKES.items():
        parts.append(f"<h2>{title}: {report['confusion'][kind]:,}</h2>")
        if report[kind]["worst"]:
            worst = f'<div class="wide">{_table(wording.worst_rows(report[kind]))}</div>'
            parts.append(_row(worst, _table(wording.token_rows(report[kind]))))
    return "\n".join([*parts, "</html>\n"])


def _plots(scores: Scores, threshold: float) -> str:
    captions = {
        plots.roc_plot(scores, threshold): "<b>ROC.</b> Each threshold trades one mistake for the other; "
        "lower left is better. The dot is the threshold in use.",
        plots.calibration_plot(scores): "<b>Calibration.</b> On the dashed line, probabilities mean what "
        "they say. Larger dots hold more messages.",
        plots.score_plot(scores, threshold): '<b>Scores</b> of <b class="ham">ham</b> and '
        '<b class="spam">spam</b>. The dashed line is the threshold.',
    }
    return _row(*(f"<figure>{svg}<figcaption>{text}</figcaption></figure>" for svg, text in captions.items()))


def _row(*parts: str) -> str:
    return f'<div class="row">{"".join(parts)}</div>'


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _cell(text: str) -> str:
    """Of several lines, the first is the title."""
    title, *details = map(escape, text.split("\n"))
    return f"<b>{title}</b>" + "".join(f"<small>{each}</small>" for each in details) if details else title


def _table(rows: list[tuple[str, ...]]) -> str:
    lines = (
        "".join(f"<td>{_cell(cell)}</td>" if number else f"<th>{escape(cell)}</th>" for cell in row)
        for number, row in enumerate(rows)
    )
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>"
