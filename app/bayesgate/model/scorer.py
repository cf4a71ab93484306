"""Score tokens against a table that is only read, such as a mirror in shared memory.

Evidence is the log odds of spam without the prior. It is always finite, and unknown tokens add nothing to it.
"""

import math
from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.model import textbook
from bayesgate.model.settings import ModelSettings
from bayesgate.model.table import Floats, Rows, rows_of
from bayesgate.model.weighing import space_for, weigh_all
from bayesgate.model.weights import Tunings, View, tunings_for, weigh_each
from bayesgate.tokens.tokens import Keys, Places, TokenBatch, Tokens

# The lines and weights of the tokens that weigh most, either way, the heaviest first.
Strongest = tuple[bytes, list[float]]
# What scoring needs beside the arrays: the salt, sums, scale and prior, and `textbook.offsets_of`.
Summary = tuple[int, Floats, float, float, tuple[float, float]]

_ROUNDING: Final = 1e-10
_NO_BARS: Final = np.empty(0)


class Scorer:
    __slots__ = ("_offsets", "_settings", "_tunings", "_view", "trained_prior")

    def __init__(
        self,
        settings: ModelSettings,
        summary: Summary,
        arrays: tuple[NDArray[Any], ...],
        tunings: Tunings | None = None,
    ) -> None:
        salt, sums, scale, self.trained_prior, self._offsets = summary
        slots, keys, counts = arrays
        self._view: View = (slots, keys, salt), counts, sums, scale
        self._settings, self._tunings = settings, tunings_for(settings) if tunings is None else tunings

    def evidence(self, tokens: Tokens) -> float:
        return self.weigh(tokens)[0].item(0)

    def evidence_of_all(self, batch: TokenBatch) -> Floats:
        return self._weigh_all(batch, _NO_BARS)[0][:, 0]

    def evidence_and_weights(self, tokens: Tokens, above: float) -> tuple[float, Floats | None]:
        """Each token's weight takes longer to find, so those are given only for evidence `above` this."""
        weighed, _, weights = self.weigh(tokens, np.array([above], np.float64))
        return weighed.item(0), weights if weighed.item(0) > above else None

    def evidence_and_weights_of_all(
        self, batch: TokenBatch, bars: Sequence[float]
    ) -> list[tuple[float, Floats | None]]:
        """The same, with a bar for each message."""
        weighed, _, weights = self._weigh_all(batch, np.array(bars, np.float64))
        each = enumerate(weighed[:, 0].tolist())
        return [(evidence, weights[batch.part(at)] if evidence > bars[at] else None) for at, evidence in each]

    def explain(self, tokens: Tokens) -> tuple[Floats, float]:
        """A weight for each key, and the rest: together they add up to the evidence."""
        weighed, _, weights = self.weigh(tokens, np.array([-math.inf]))
        return weights, self.unexplained(weighed.item(0), weights)

    @staticmethod
    def unexplained(evidence: float, weights: Floats) -> float:
        rest = evidence - float(weights.sum())
        return rest if abs(rest) > _ROUNDING else 0.0

    def token_weights(self, keys: Keys) -> Floats:
        """The log odds of one occurrence of each token, whatever message it is in."""
        weights, rows = np.ones(len(keys)), rows_of(keys, *self._view[:2])
        if self._settings.scheme == "adaptive":
            weigh_each(keys, self._view, self._tunings, rows, weights)
        else:
            textbook.weigh(rows, self._view, self._settings.alpha, self._offsets[1], weights)
        return weights

    def weigh(self, tokens: Tokens, bar: Floats = _NO_BARS) -> tuple[Floats, Rows, Floats]:
        """The `weighed`, `rows` and `weights` of `weigh_all` for one message, by any scheme."""
        strongest = self._settings.strongest
        if strongest is None or strongest >= len(tokens):
            return self._weigh_whole(tokens, bar)
        _, rows, weights = self._weigh_whole(tokens, np.array([-math.inf]))
        kept = np.sort(np.argsort(-np.abs(weights), kind="stable")[:strongest])
        weighed, _, own = self._weigh_whole(tokens.at(kept), bar)
        weighed[:, 1:], weights[:], weights[kept] = 0.0, 0.0, own
        return weighed, rows, weights

    def _weigh_whole(self, tokens: Tokens, bar: Floats) -> tuple[Floats, Rows, Floats]:
        settings, (index, counts, _, _), (absence, factor) = self._settings, self._view, self._offsets
        if settings.scheme == "adaptive":
            return self._adaptive(tokens.keys, np.array([len(tokens.keys)]), bar)
        rows = rows_of(tokens.keys, index, counts)
        weights = textbook.values_of(settings, counts, rows, tokens.occurrences)
        total, squares = textbook.weigh(rows, self._view, settings.alpha, factor, weights)
        length = (math.sqrt(squares) or 1.0) if settings.normalize_length else 1.0
        return (
            np.array([[(total + absence) / length, 0, 0, 0]]),
            rows,
            weights / length if len(bar) else weights,
        )

    def _weigh_all(self, batch: TokenBatch, bars: Floats) -> tuple[Floats, ...]:
        if not len(batch) or (self._settings.scheme == "adaptive" and self._settings.strongest is None):
            return self._adaptive(batch.tokens.keys, batch.ends, bars)
        each = (self.weigh(tokens, bars[at : at + 1]) for at, tokens in enumerate(batch))
        return tuple(map(np.concatenate, zip(*each, strict=True)))

    def _adaptive(self, keys: Keys, ends: Places, bars: Floats) -> tuple[Floats, Any, Floats]:
        weigh_all(keys, ends, self._view, self._tunings, bars, space := space_for(len(keys), len(ends)))
        return space[:3]


def strongest_of(tokens: Tokens, weights: Floats, count: int) -> Strongest:
    places = np.empty(count, np.intp)
    places = places[: _heaviest(weights, places)]
    return tokens.lines_at(places), weights.take(places).tolist()


@compiled
def _heaviest(weights: Floats, places: Places) -> int:
    """Fill `places` with those of the largest weights, of either sign, and return how many are not zero."""
    count, bar = 0, 0.0
    for at in range(len(weights) if len(places) else 0):
        weight = abs(weights[at])
        if weight > bar:
            count = min(count + 1, len(places))
            rank = count - 1
            while rank and abs(weights[places[rank - 1]]) < weight:
                places[rank] = places[rank - 1]
                rank -= 1
            places[rank] = at
            if count == len(places):
                bar = abs(weights[places[-1]])
    return count
