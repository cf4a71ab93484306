"""One node's figures, in Prometheus's text format."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, Final, NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from bayesgate.scoring.state import ScoringState
from bayesgate.telemetry import counters

_MISTAKES: Final = ("false_positive", "false_negative")


class Gauges(NamedTuple):
    scoring: ScoringState
    table_size: int
    lag_seconds: float
    failing_rounds: list[str]
    threshold: float
    dropped_records: int  # by the keeper; the workers count their own
    standing_corrections: Mapping[str, int]


class _Collected(Collector):
    def __init__(self, *families: Metric) -> None:
        self._families = families

    def collect(self) -> Iterator[Metric]:
        return iter(self._families)


def render(
    rows: dict[str, list[float]],
    reports: dict[tuple[str, str], int],
    corrections: dict[tuple[str, str], int],
    gauges: Gauges,
) -> bytes:
    scoring = gauges.scoring
    total = [sum(cells) for cells in zip(*rows.values(), strict=True)]
    verdicts = {
        (version, door, action, would_be): row[cell]
        for version, row in rows.items()
        for (door, action, would_be), cell in counters.VERDICTS.items()
        if action in (would_be, "accept")
    }
    # A counter that appears at 1 shows no increase, so these begin at 0.
    statuses = ("learned", "relabelled", "duplicate", "held")
    reports = {(label, status): 0 for label in ("spam", "ham") for status in statuses} | reports
    corrections = {
        (version, kind): 0 for version in (*rows, scoring.version) for kind in _MISTAKES
    } | corrections
    standing = GaugeMetricFamily(
        "bayesgate_standing_corrections",
        "Mistakes reported in the last hour, and not revoked.",
        labels=["kind"],
    )
    for kind in _MISTAKES:
        standing.add_metric([kind], gauges.standing_corrections.get(kind, 0))
    unauthorized = {(door,): total[cell] for door, cell in counters.UNAUTHORIZED.items()}
    dropped = {("overload",): total[counters.UNLOGGED], ("store",): gauges.dropped_records}
    unscored = {(door,): total[cell] for door, cell in counters.UNSCORED.items()}
    live = GaugeMetricFamily("bayesgate_model_info", "The live version.", labels=["version"])
    live.add_metric([scoring.version], 1)
    collected = _Collected(
        _counter("verdicts", "Messages scored.", ["version", "door", "action", "would_be"], verdicts),
        _counter("unscored", "Messages let through unread.", ["door"], unscored),
        _counter("unauthorized", "Messages let through for lack of the score token.", ["door"], unauthorized),
        _counter("tokenless_deliveries", "Deliveries with no token.", [], {(): total[counters.TOKENLESS]}),
        _counter("deliveries_dropped", "Records left out of the delivery log.", ["cause"], dropped),
        _counter("shed", "Requests refused past capacity.", [], {(): total[counters.SHED]}),
        _counter("reports", "Reports recorded.", ["label", "status"], reports),
        _counter("corrections", "Verdicts that were reported as wrong.", ["version", "kind"], corrections),
        _histogram(
            "spam_probability",
            "Scores given.",
            counters.SCORE_BOUNDS,
            [total[cell] for cell in counters.SCORES],
            total[counters.SCORE_SUM],
        ),
        _histogram(
            "score_seconds",
            "Time from a whole request to its verdict.",
            counters.LATENCY_BOUNDS,
            [total[cell] for cell in counters.LATENCIES],
            total[counters.LATENCY_SUM],
        ),
        standing,
        live,
        _gauge("threshold", "The threshold in use.", gauges.threshold),
        _gauge("revision", "The revision that is scored with.", scoring.revision),
        _gauge("table_tokens", "Tokens in the live table.", gauges.table_size),
        _gauge("enforcing", "1 once the model has learned enough to act.", scoring.shortfall is None),
        _gauge("shadow", "1 in shadow mode.", scoring.policy.shadow),
        _gauge("lag_seconds", "Time since this node last read the ledger.", gauges.lag_seconds),
        _gauge("store_failing", "1 while the store cannot be read or written.", bool(gauges.failing_rounds)),
    )
    return generate_latest(collected)


def _counter(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    family = CounterMetricFamily(f"bayesgate_{name}", meaning, labels=labels)
    for label_values, value in values.items():
        family.add_metric(label_values, value)
    return family


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"bayesgate_{name}", meaning, value=float(value))


def _histogram(name: str, meaning: str, bounds: Sequence[float], counts: list[float], total: float) -> Metric:
    buckets = list(zip([*map(str, bounds), "+Inf"], accumulate(counts), strict=True))
    return HistogramMetricFamily(f"bayesgate_{name}", meaning, buckets=buckets, sum_value=total)
