"""Score tokens against a table that is only read, such as a mirror in shared memory.

Evidence is always finite. Tokens that the table lacks weigh nothing.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.model import adaptive, textbook
from app.model.settings import ModelSettings
from app.model.table import HAM, SPAM, Rows, find
from app.model.textbook import Floats
from app.tokens import Tokens


class Scorer:
    __slots__ = ("_counts", "_index", "_keys", "_settings", "_summary", "trained_prior")

    def __init__(
        self, settings: ModelSettings, summary: dict[str, Any], arrays: tuple[NDArray[Any], ...]
    ) -> None:
        self._settings = settings
        self._summary = summary
        self._index, self._keys, self._counts = arrays
        self.trained_prior: float = summary["prior"]

    def evidence(self, tokens: Tokens) -> float:
        """The log odds of spam, without the prior."""
        return self.evidence_at(self._rows_of(tokens), tokens.occurrences)

    def explain(self, tokens: Tokens) -> tuple[Floats, float]:
        """A weight for each key, and the rest: together they add up to the evidence."""
        weights, length = self._counted_weights(self._rows_of(tokens), tokens.occurrences)
        return weights / length, self._summary["absent"] / length

    def evidence_at(self, rows: Rows, occurrences: NDArray[np.int32]) -> float:
        """The evidence of tokens that have been looked up already."""
        weights, length = self._counted_weights(rows, occurrences)
        return float(weights.sum() + self._summary["absent"]) / length

    def weights_at(self, rows: Rows, occurrences: NDArray[np.int32]) -> tuple[Floats, float]:
        """Each token's log odds, and the length of the message."""
        settings, summary = self._settings, self._summary
        if settings.scheme != "adaptive":
            return self._textbook_weights(rows, occurrences)
        weights = np.empty(len(rows))
        spam, ham = summary["messages"]
        squared = adaptive.weigh(rows, self._counts, summary["scale"], settings.alpha, spam, ham, weights)
        return weights, math.sqrt(squared) or 1.0

    def _rows_of(self, tokens: Tokens) -> Rows:
        rows = np.empty(len(tokens.keys), np.int32)
        find(tokens.keys, self._index, self._keys, self._summary["salt"], rows)
        return rows

    def _counted_weights(self, rows: Rows, occurrences: NDArray[np.int32]) -> tuple[Floats, float]:
        weights, length = self.weights_at(rows, occurrences)
        strongest = self._settings.strongest
        if strongest is not None and strongest < len(weights):
            weights[np.argsort(-np.abs(weights), kind="stable")[strongest:]] = 0
            length = textbook.length_of(np.sign(weights)) if self._settings.scheme == "adaptive" else length
        return weights, length if self._settings.normalize_length else 1.0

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
