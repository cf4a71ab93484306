"""One node's figures, in Prometheus's text format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, product
from typing import Any, Final, NamedTuple, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from bayesgate.labels import LABELS
from bayesgate.scoring.state import ScoringState
from bayesgate.scoring.verdict import Action, Door
from bayesgate.telemetry.counters import LATENCY_BOUNDS, SCORE_BOUNDS, Counts, series

_MISTAKES: Final = ("false_positive", "false_negative")


class Gauges(NamedTuple):
    scoring: ScoringState
    table_size: int
    lag_seconds: float
    is_failing: bool
    dropped_records: int  # by the keeper; the workers count their own
    standing_corrections: Mapping[str, int]
    spamming_logins: Sequence[Mapping[str, Any]]


class _Collected(Collector):
    def __init__(self, *families: Metric) -> None:
        self._families = families

    def collect(self) -> Iterator[Metric]:
        return iter(self._families)


def render(counts: Counts, gauges: Gauges) -> bytes:
    scoring, doors, actions = gauges.scoring, get_args(Door), get_args(Action)

    def counted(name: str, *labels: Iterable[object]) -> Counts:
        """A counter that appears at 1 shows no increase, so each that can be foreseen begins at 0."""
        return dict.fromkeys(product(*labels), 0.0) | series(counts, name)

    versions = {scoring.version, *(version for version, *_ in series(counts, "verdicts"))}
    verdicts = counted("verdicts", sorted(versions), doors, actions, actions)
    verdicts = {labels: total for labels, total in verdicts.items() if labels[2] in (labels[3], "accept")}
    reports = counted("reports", LABELS, ("learned", "relabelled", "duplicate", "held"))
    corrections = counted("corrections", sorted(versions), _MISTAKES)
    scores = [0.0] * (len(SCORE_BOUNDS) + 1)
    for (_version, bucket, _margin), total in series(counts, "scores").items():
        scores[bucket] += total
    latencies = list(counted("latencies", range(len(LATENCY_BOUNDS) + 1)).values())
    standing = GaugeMetricFamily(
        "bayesgate_standing_corrections",
        "Mistakes reported in the last hour, and not revoked.",
        labels=["kind"],
    )
    for kind in _MISTAKES:
        standing.add_metric([kind], gauges.standing_corrections.get(kind, 0))
    unauthorized, unscored = counted("unauthorized", doors), counted("unscored", doors)
    dropped = {("overload",): counts.get(("unlogged",), 0), ("store",): gauges.dropped_records}
    live = GaugeMetricFamily("bayesgate_model_info", "The live version.", labels=["version"])
    live.add_metric([scoring.version], 1)
    sent = GaugeMetricFamily("bayesgate_outgoing_spam", "Spam that a login has lately sent.", labels=["user"])
    for each in gauges.spamming_logins:
        sent.add_metric([each["user"]], each["messages"])
    collected = _Collected(
        _counter("verdicts", "Messages scored.", ["version", "door", "action", "would_be"], verdicts),
        _counter("unscored", "Messages let through unread.", ["door"], unscored),
        _counter("unauthorized", "Messages let through for lack of the score token.", ["door"], unauthorized),
        _counter("tokenless_deliveries", "Deliveries with no token.", [], counted("tokenless")),
        _counter("deliveries_dropped", "Records left out of the delivery log.", ["cause"], dropped),
        _counter("shed", "Requests refused past capacity.", [], counted("shed")),
        _counter("reports", "Reports recorded.", ["label", "status"], reports),
        _counter("corrections", "Verdicts that were reported as wrong.", ["version", "kind"], corrections),
        _histogram("spam_probability", "Scores given.", SCORE_BOUNDS, scores, counts.get(("score_sum",), 0)),
        _histogram(
            "score_seconds",
            "Time from a whole request to its verdict.",
            LATENCY_BOUNDS,
            latencies,
            counts.get(("latency_sum",), 0),
        ),
        standing,
        sent,
        live,
        _gauge("threshold", "The threshold in use.", scoring.threshold.probability),
        _gauge("revision", "The revision that is scored with.", scoring.revision),
        _gauge("table_tokens", "Tokens in the live table.", gauges.table_size),
        _gauge("enforcing", "1 once the model has learned enough to act.", scoring.shortfall is None),
        _gauge("shadow", "1 in shadow mode.", scoring.policy.shadow),
        _gauge("lag_seconds", "Time since this node last read the ledger.", gauges.lag_seconds),
        _gauge("store_failing", "1 while the store cannot be read or written.", gauges.is_failing),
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
