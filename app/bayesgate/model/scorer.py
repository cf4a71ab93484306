"""Score tokens against a table that is only read, such as a mirror in shared memory.

Evidence is always finite. Tokens that the table lacks weigh nothing.
"""

import math
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.model.adaptive import Adaptive
from bayesgate.model.scheme import Scheme, View, Weighed
from bayesgate.model.settings import ModelSettings, SchemeName
from bayesgate.model.table import Floats, Rows
from bayesgate.model.textbook import Bernoulli, Multinomial, TfIdf
from bayesgate.tokens import Tokens

# The lines and weights of the tokens that weigh most, either way, the heaviest first.
Strongest = tuple[bytes, list[float]]

_ROUNDING: Final = 1e-10
_NO_WEIGHTS: Final = np.empty(0)
_SCHEMES: Final[dict[SchemeName, type[Scheme]]] = {
    "adaptive": Adaptive,
    "multinomial": Multinomial,
    "bernoulli": Bernoulli,
    "tfidf": TfIdf,
}


def scheme_of(settings: ModelSettings) -> Scheme:
    return _SCHEMES[settings.scheme](settings)


class Scorer:
    __slots__ = ("_scheme", "_strongest", "trained_prior", "view")

    def __init__(
        self, settings: ModelSettings, summary: dict[str, Any], arrays: tuple[NDArray[Any], ...]
    ) -> None:
        self._scheme = scheme_of(settings)
        self._strongest = settings.strongest
        index, keys, counts = arrays
        self.view = View(index, keys, counts, summary["salt"], np.array(summary["figures"], np.float64))
        self.trained_prior: float = summary["prior"]

    def evidence(self, tokens: Tokens) -> float:
        """The log odds of spam, without the prior."""
        return self.weigh(tokens, np.empty(len(tokens.keys), np.int32))[0]

    def evidence_and_weights(self, tokens: Tokens, above: float) -> tuple[float, Floats | None]:
        """Each token's weight takes longer to find, so those are given only for evidence `above` this."""
        weights = np.empty(len(tokens.keys))
        evidence = self.weigh(tokens, np.empty(len(weights), np.int32), weights, above)[0]
        return evidence, weights if evidence > above else None

    def explain(self, tokens: Tokens) -> tuple[Floats, float]:
        """A weight for each key, and the rest: together they add up to the evidence."""
        weights = np.empty(len(tokens))
        evidence = self.weigh(tokens, np.empty(len(tokens), np.int32), weights, -math.inf)[0]
        return weights, self.unexplained(evidence, weights)

    @staticmethod
    def unexplained(evidence: float, weights: Floats) -> float:
        rest = evidence - float(weights.sum())
        return rest if abs(rest) > _ROUNDING else 0.0

    def weigh(
        self, tokens: Tokens, rows: Rows, weights: Floats = _NO_WEIGHTS, above: float = math.inf
    ) -> Weighed:
        """As `Scheme.weigh`, but by the strongest tokens only if the settings say so."""
        if self._strongest is None or self._strongest >= len(rows):
            return self._scheme.weigh(self.view, tokens, rows, weights, above)
        own = np.empty(len(rows))
        self._scheme.weigh(self.view, tokens, rows, own, -math.inf)
        kept = np.sort(np.argsort(-np.abs(own), kind="stable")[: self._strongest])
        own = np.empty(len(kept))
        evidence = self._scheme.weigh(self.view, tokens.at(kept), rows[kept], own, above)[0]
        if evidence > above:
            weights[:], weights[kept] = 0.0, own
        return evidence, 0.0, 0, 0


def strongest_of(tokens: Tokens, weights: Floats, count: int) -> Strongest:
    places = np.empty(count, np.intp)
    places = places[: _heaviest(weights, places)]
    return tokens.lines_at(places), weights.take(places).tolist()


@compiled
def _heaviest(weights: Floats, places: NDArray[np.intp]) -> int:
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
