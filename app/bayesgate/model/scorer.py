"""Score tokens against a table that is only read, such as a mirror in shared memory.

Evidence is always finite. Tokens that the table lacks weigh nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesgate.model import adaptive, textbook
from bayesgate.model.settings import ModelSettings
from bayesgate.model.table import HAM, SPAM, Rows, find
from bayesgate.model.textbook import Floats
from bayesgate.tokens import Tokens


class Scorer:
    __slots__ = ("_counts", "_index", "_keys", "_settings", "_summary", "trained_prior")

    def __init__(
        self, settings: ModelSettings, summary: dict[str, Any], arrays: tuple[NDArray[Any], ...]
    ) -> None:
        self._settings = settings
        self._summary = summary
        self._index, self._keys, self._counts = arrays
        self.trained_prior: float = summary["prior"]

    def evidence(self, tokens: Tokens, rows: Rows | None = None) -> float:
        """The log odds of spam, without the prior. `rows` are the tokens', if they were looked up already."""
        return self._weigh(tokens, self._rows_of(tokens) if rows is None else rows, False)[0]

    def explain(self, tokens: Tokens) -> tuple[Floats, float]:
        """A weight for each key, and the rest: together they add up to the evidence."""
        _, weights, length = self._weigh(tokens, self._rows_of(tokens), True)
        return weights / length, self._summary["absent"] / length

    def strongest(self, tokens: Tokens, count: int) -> list[tuple[str, float]]:
        """The names and weights of up to `count` tokens that weigh most, either way, the heaviest first."""
        weights, _ = self.explain(tokens)
        places = np.argsort(-np.abs(weights), kind="stable")[: min(count, np.count_nonzero(weights))]
        names = tokens.lines_at(places).decode().split("\n")
        return list(zip(names, weights[places].tolist(), strict=False))

    def _weigh(self, tokens: Tokens, rows: Rows, itemized: bool) -> tuple[float, Floats, float]:
        """The evidence, the tokens' weights if `itemized`, and what those are divided by."""
        settings = self._settings
        itemized |= settings.strongest is not None
        total, weights, length = self.weigh_all(tokens.keys, tokens.occurrences, rows, itemized)
        if settings.strongest is not None and settings.strongest < len(rows):
            kept = np.argsort(-np.abs(weights), kind="stable")[: settings.strongest]
            weights = np.zeros(len(rows))
            total, weights[kept], length = self.weigh_all(
                tokens.keys[kept], tokens.occurrences[kept], rows[kept]
            )
        if not settings.normalize_length:
            length = 1.0
        return (total + self._summary["absent"]) / length, weights, length

    def weigh_all(
        self, keys: NDArray[np.uint64], occurrences: NDArray[np.int32], rows: Rows, itemized: bool = True
    ) -> tuple[float, Floats, float]:
        """The sum of the tokens' log odds, each of them, and the length of a message made of them."""
        if self._settings.scheme != "adaptive":
            weights, length = self._textbook_weights(rows, occurrences)
            return float(weights.sum()), weights, length
        weights = np.zeros(len(rows) * itemized)
        summary, alpha = self._summary, self._settings.alpha
        spam, ham = summary["messages"]
        total, length = adaptive.weigh(keys, rows, self._counts, summary["scale"], alpha, spam, ham, weights)
        return total, weights, length

    def _rows_of(self, tokens: Tokens) -> Rows:
        rows = np.empty(len(tokens.keys), np.int32)
        find(tokens.keys, self._index, self._keys, self._summary["salt"], rows)
        return rows

    def _textbook_weights(self, rows: Rows, occurrences: NDArray[np.int32]) -> tuple[Floats, float]:
        settings, summary = self._settings, self._summary
        stored = self._counts.take(rows, axis=0)
        known = (rows >= 0) & (stored[:, SPAM] + stored[:, HAM] > 0)
        counts = stored[:, :2] * summary["scale"]
        if settings.scheme == "bernoulli":
            values = known * 1.0
            weights = textbook.bernoulli_weights(counts, settings.alpha, summary["messages"])
        else:
            tfidf = settings.scheme == "tfidf"
            values = known * (textbook.tfidf_values(occurrences, stored) if tfidf else occurrences * 1.0)
            weights = textbook.multinomial_weights(
                counts, settings.alpha, summary["tokens"], summary["size"] or 1
            )
        return weights * values, textbook.length_of(values) if settings.normalize_length else 1.0
