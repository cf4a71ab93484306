"""Score tokens against a table that is only read, such as a mirror in shared memory.

Evidence is the log odds of spam without the prior. It is always finite, and unknown tokens add nothing to it.
"""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np

from bayesgate.jit import compiled
from bayesgate.model import textbook
from bayesgate.model.index import find
from bayesgate.model.settings import ModelSettings
from bayesgate.model.table import Arrays, Floats
from bayesgate.model.weighing import Space, space_for, weigh_all
from bayesgate.model.weights import Tunings, View, tunings_for, weigh_each
from bayesgate.tokens.tokens import Keys, Places, TokenBatch, Tokens

# The lines and weights of the tokens that weigh most, either way, the heaviest first.
Strongest = tuple[bytes, list[float]]
Weighed = tuple[float, Floats | None]
# What scoring needs beside the arrays: the salt, sums, scale and prior, and a textbook scheme's figures.
Summary = tuple[int, Floats, float, float, textbook.Figures]

_ROUNDING: Final = 1e-10
_NO_BARS: Final = np.empty(0)


class Scorer:
    def __init__(
        self, settings: ModelSettings, summary: Summary, arrays: Arrays, tunings: Tunings | None = None
    ) -> None:
        salt, sums, scale, self.trained_prior, self._figures = summary
        slots, keys, counts = arrays
        self._view: View = (slots, keys, salt), counts, sums, scale
        self._settings, self._tunings = settings, tunings_for(settings) if tunings is None else tunings

    def evidence(self, tokens: Tokens) -> float:
        return self.weigh(tokens.alone())[0].item(0)

    def evidence_of_all(self, batch: TokenBatch) -> Floats:
        return self.weigh(batch)[0][:, 0]

    def evidence_and_weights_of_all(self, batch: TokenBatch, bars: Sequence[float]) -> list[Weighed]:
        """Each token's weight takes longer to find, so those are given only above the message's bar."""
        weighed, _, weights, _ = self.weigh(batch, np.array(bars, np.float64))
        each = enumerate(weighed[:, 0].tolist())
        return [(evidence, weights[batch.part(at)] if evidence > bars[at] else None) for at, evidence in each]

    def explain(self, tokens: Tokens) -> tuple[Floats, float]:
        """A weight for each key, and the rest: together they add up to the evidence."""
        weighed, _, weights, _ = self.weigh(tokens.alone(), np.array([-math.inf]))
        return weights, self.unexplained(weighed.item(0), weights)

    @staticmethod
    def unexplained(evidence: float, weights: Floats) -> float:
        rest = evidence - float(weights.sum())
        return rest if abs(rest) > _ROUNDING else 0.0

    def token_weights(self, keys: Keys) -> Floats:
        """The log odds of one occurrence of each token, whatever message it is in."""
        _, rows, weights, _ = space = space_for(len(keys), 1)
        if self._settings.scheme == "adaptive":
            weigh_each(keys, self._view, self._tunings, rows, weights)
        else:
            find(keys, *self._view[:2], rows)
            weights[:] = 1.0
            textbook.weigh_all(np.array([len(keys)]), self._view, self._figures, False, space)
        return weights

    def weigh(self, batch: TokenBatch, bars: Floats = _NO_BARS) -> Space:
        """By the strongest tokens only, if the settings say so."""
        if (most := self._settings.strongest) is None:
            return self._weigh_whole(batch, bars)
        weighed, _, weights, _ = space = self._weigh_whole(batch, np.full(len(batch), -math.inf))
        kept, lengths = np.zeros(len(weights), np.bool_), batch.lengths()
        for part in map(batch.part, range(len(batch))):
            kept[part][np.argsort(-np.abs(weights[part]), kind="stable")[:most]] = True
        strongest = TokenBatch(batch.tokens.at(kept.nonzero()[0]), np.minimum(lengths, most).cumsum())
        weighed[:], _, weights[kept], _ = self._weigh_whole(strongest, bars)
        weighed[lengths > most, 1:], weights[~kept] = 0.0, 0.0  # what is left of a body has no stretches
        return space

    def _weigh_whole(self, batch: TokenBatch, bars: Floats) -> Space:
        settings, tokens, view = self._settings, batch.tokens, self._view
        _, rows, weights, _ = space = space_for(len(tokens.keys), len(batch.ends))
        if settings.scheme == "adaptive":
            weigh_all(tokens.keys, batch.ends, view, self._tunings, bars, space)
        else:
            find(tokens.keys, view[0], view[1], rows)
            weights[:] = textbook.values_of(settings, view[1], rows, tokens.occurrences)
            textbook.weigh_all(batch.ends, view, self._figures, settings.normalize_length, space)
        return space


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
