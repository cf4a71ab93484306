"""One node's figures since it started. They never wait for the database, or for a change under way."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any, Final, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from bayesgate.labels import LABELS
from bayesgate.runtime.node import Node
from bayesgate.scoring.verdict import Action, Door
from bayesgate.telemetry.statistics import LATENCY_BOUNDS, SCORE_BOUNDS, Counts, series

_MISTAKES: Final = ("false_positive", "false_negative")
_STATUSES: Final = ("learned", "relabelled", "duplicate", "held")


class _Page(list[Metric], Collector):
    def collect(self) -> list[Metric]:
        return self


def totals(node: Node) -> tuple[Counter[str], int]:
    """The actions, and the reports that were learned."""
    counts, actions = node.statistics.since_start(), Counter[str]()
    for (_version, _door, action, _would_be), total in series(counts, "verdicts").items():
        actions[action] += int(total)
    reports = series(counts, "reports")
    learned = sum(total for (_, status), total in reports.items() if status in ("learned", "relabelled"))
    return actions, int(learned)


def exposition(node: Node) -> bytes:
    """In Prometheus's text format."""
    counts, scoring = node.statistics.since_start(), node.shared.scoring
    page, doors, actions = _Page(), get_args(Door), get_args(Action)

    def counter(name: str, meaning: str, values: Counts | None = None, **foreseen: Iterable[str]) -> None:
        """A counter that appears at 1 shows no increase, so each series that can be foreseen begins at 0."""
        page.append(family := CounterMetricFamily(f"bayesgate_{name}", meaning, labels=list(foreseen)))
        zeros = dict.fromkeys(product(*foreseen.values()), 0.0)
        for labels, value in (zeros | (values or series(counts, name))).items():
            if name != "verdicts" or labels[2] in (labels[3], "accept"):  # no other can occur
                family.add_metric(labels, value)

    def gauge(name: str, meaning: str, values: float | Mapping[str, float], *label: str) -> None:
        page.append(family := GaugeMetricFamily(f"bayesgate_{name}", meaning, labels=label))
        for its_label, value in values.items() if isinstance(values, Mapping) else [("", values)]:
            family.add_metric([its_label], value)

    def histogram(name: str, meaning: str, bounds: Sequence[float], by_bucket: Any, summed: str) -> None:
        buckets = [
            (str(bound), sum(count for bucket, count in by_bucket if bucket <= place))
            for place, bound in enumerate((*bounds, "+Inf"))
        ]
        page.append(HistogramMetricFamily(f"bayesgate_{name}", meaning, buckets, counts.get((summed,), 0)))

    versions = sorted({scoring.version, *(version for version, *_ in series(counts, "verdicts"))})
    dropped = {("overload",): counts.get(("unlogged",), 0), ("store",): node.deliveries.dropped}
    counter("verdicts", "Messages scored.", version=versions, door=doors, action=actions, would_be=actions)
    counter("unscored", "Messages let through unread.", door=doors)
    counter("unauthorized", "Messages let through for lack of the score token.", door=doors)
    counter("tokenless_deliveries", "Deliveries with no token.", series(counts, "tokenless"))
    counter("deliveries_dropped", "Records left out of the delivery log.", dropped, cause=())
    counter("shed", "Requests refused past capacity.")
    counter("reports", "Reports recorded.", label=LABELS, status=_STATUSES)
    counter("corrections", "Verdicts that were reported as wrong.", version=versions, kind=_MISTAKES)

    scores = [(bucket, count) for (_version, bucket, _margin), count in series(counts, "scores").items()]
    times = [(bucket, count) for (bucket,), count in series(counts, "latencies").items()]
    histogram("spam_probability", "Scores given.", SCORE_BOUNDS, scores, "score_sum")
    histogram(
        "score_seconds", "Time from a whole request to its verdict.", LATENCY_BOUNDS, times, "latency_sum"
    )

    standing = {kind: node.statistics.standing.get(kind, 0) for kind in _MISTAKES}
    sent = {each["user"]: each["messages"] for each in node.correspondents.spamming_logins()}
    gauge("standing_corrections", "Mistakes reported in the last hour, and not revoked.", standing, "kind")
    gauge("outgoing_spam", "Spam that a login has lately sent.", sent, "user")
    gauge("model_info", "The live version.", {scoring.version: 1}, "version")
    gauge("threshold", "The threshold in use.", scoring.threshold.probability)
    gauge("revision", "The revision that is scored with.", scoring.revision)
    gauge("table_tokens", "Tokens in the live table.", node.shared.table_size)
    gauge("enforcing", "1 once the model has learned enough to act.", scoring.shortfall is None)
    gauge("shadow", "1 in shadow mode.", scoring.policy.shadow)
    gauge("lag_seconds", "Time since this node last read the ledger.", node.poller.following.lag_seconds())
    gauge("store_failing", "1 while the store cannot be read or written.", bool(node.failing))
    return generate_latest(page)
