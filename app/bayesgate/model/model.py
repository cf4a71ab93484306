"""A count table that learns, unlearns and decays.

The same calls always give the same counts, bit for bit, also with a dump and load in between.
A model is not thread-safe: one thread changes it, and others score from a mirror or a copy.
"""

import copy
import math
from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.errors import InvalidInputError
from bayesgate.model import adaptive, counting, inspection, textbook
from bayesgate.model.scorer import Scorer
from bayesgate.model.settings import ModelSettings
from bayesgate.model.table import COLUMNS, HAM, IDF, SPAM, Mask, Rows, Table
from bayesgate.model.textbook import Floats
from bayesgate.model.totals import LEAST_SCALE, Totals
from bayesgate.tokens import Tokenizer, Tokens

# Counts halve in about 70,000 reports: months at a busy site, and never noticed at a small one.
DEFAULT_DECAY: Final = 0.99999
# About 130 MB. A sweep leaves a tenth free, so that the next one is far off.
MOST_ROWS: Final = 2_000_000
_SWEEP_EVERY: Final = 10_000
# A token is spent when its counts have decayed to this part of one sighting.
_SPENT: Final = 1e-3

# What a report added, in stored units: to the messages, to each count, to each count of errors;
# and the table's halvings at the time.
Lesson = tuple[float, float, float, float]


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.tokenizer = Tokenizer(settings.tokens)
        self.table = Table(len(COLUMNS[settings.scheme]))
        self.totals = Totals()
        self.size = 0

    @property
    def messages(self) -> tuple[float, float]:
        """How many spam and ham the table holds, after decay."""
        totals = self.totals
        return totals.messages[SPAM] * totals.scale, totals.messages[HAM] * totals.scale

    def copy(self) -> "Model":
        twin = copy.copy(self)
        twin.table, twin.totals = self.table.copy(), self.totals.model_copy(deep=True)
        return twin

    def learn(self, tokens: Tokens, is_spam: bool, decay: float = 1.0, weight: float = 1.0) -> Lesson:
        """Multiply earlier counts by `decay`, then add `weight` of a report. The prior stays as trained."""
        self.decay(decay)
        lesson = self.add(tokens, is_spam, weight)
        self.totals.learned += 1
        if self.totals.learned % _SWEEP_EVERY == 0 or self.size > MOST_ROWS:
            self.sweep()
        return lesson

    def add(self, tokens: Tokens, is_spam: bool, weight: float = 1.0) -> Lesson:
        """Count one message, with no decay and no sweep."""
        totals, table = self.totals, self.table
        rows = table.rows_of(tokens.keys)
        unit = amount = weight / totals.scale
        error = 0.0
        if self.settings.scheme == "adaptive":
            log_odds = self.scorer().evidence(tokens, rows) + _logit(totals.prior)
            error = unit * adaptive.error_weight(log_odds if is_spam else -log_odds, len(rows))
        table.admit(tokens, rows)
        if self.settings.scheme == "tfidf":
            table.counts[rows[table.counts[rows, SPAM] + table.counts[rows, HAM] == 0], IDF] = (
                totals.unseen_idf
            )
        values = self._values(tokens, rows)
        if self.settings.scheme == "tfidf" and self.settings.normalize_length:
            amount /= textbook.length_of(values)
        side = SPAM if is_spam else HAM
        totals.messages[side] += unit
        self._count(rows, values, side, amount, error)
        return unit, amount, error, float(totals.halvings)

    def can_unlearn(self, lesson: Sequence[float]) -> bool:
        """Whether this release makes the tokens that the lesson was counted on."""
        return len(lesson) == 4

    def unlearn(self, tokens: Tokens, is_spam: bool, lesson: Sequence[float]) -> None:
        """Subtract what is left of a lesson. No count falls below zero."""
        totals = self.totals
        unit, amount, error = (math.ldexp(each, int(lesson[3]) - totals.halvings) for each in lesson[:3])
        side = SPAM if is_spam else HAM
        totals.messages[side] = counting.less(totals.messages[side], unit)
        rows = self.table.rows_of(tokens.keys)
        self._count(rows, self._values(tokens, rows), side, -amount, -error)

    def sightings(self, tokens: Tokens, is_spam: bool) -> Floats:
        """For each token, the share of the class's learned messages that held it."""
        side, rows = SPAM if is_spam else HAM, self.table.rows_of(tokens.keys)
        return np.minimum(
            (rows >= 0) * self.table.counts[:, side][rows] / (self.totals.messages[side] or 1), 1
        )

    def decay(self, factor: float) -> None:
        """Multiply every count by `factor`."""
        if not 0 < factor <= 1:
            raise InvalidInputError("the decay factor must be above 0 and at most 1")
        totals = self.totals
        if totals.scale * factor >= LEAST_SCALE:
            totals.scale *= factor
            return
        # Only a power of two moves into the counts, so that they and old lessons stay exact.
        fraction, exponent = math.frexp(factor)
        totals.scale, more = math.frexp(totals.scale * fraction)
        exponent += more
        totals.halvings -= exponent
        totals.messages = [math.ldexp(each, exponent) for each in totals.messages]
        decaying = self.table.counts[: self.table.used, : IDF if self.settings.scheme == "tfidf" else None]
        decaying *= math.ldexp(1.0, exponent)
        self.table.note_all_changed()
        self.sweep()

    def sweep(self) -> None:
        """Drop spent tokens and, from a table past its cap, those with the least counts."""
        counts = self.table.counts[: self.table.used]
        sightings = (counts[:, SPAM] + counts[:, HAM]) * self.totals.scale
        chosen = sightings > _SPENT
        if np.count_nonzero(chosen) > MOST_ROWS:
            chosen = self.highest(sightings, MOST_ROWS * 9 // 10)
        self.keep(chosen)

    def highest(self, merit: Floats, count: int) -> Mask:
        """The `count` rows of highest merit. Keys break ties, since the order of rows may vary."""
        if count >= len(merit):
            return np.ones(len(merit), np.bool_)
        bar = np.partition(merit, -count)[-count]
        chosen: Mask = merit > bar
        tied = np.flatnonzero(merit == bar)
        wanted = count - np.count_nonzero(chosen)
        chosen[tied[np.argpartition(self.table.keys[tied], wanted - 1)[:wanted]]] = True
        return chosen

    def keep(self, chosen: Mask) -> None:
        """Drop all rows but the chosen, and bring the totals into line."""
        self.table.keep(chosen & self.table.occupied())
        self.size = self.table.used
        counts = self.table.counts[: self.size]
        self.totals.tokens = [float(counts[:, SPAM].sum()), float(counts[:, HAM].sum())]

    def scorer(self) -> Scorer:
        """Valid until the next change."""
        return Scorer(self.settings, self.summary(), self.arrays())

    def summary(self) -> dict[str, Any]:
        """What a Scorer needs beside the arrays."""
        totals = self.totals
        return {
            "salt": self.table.salt,
            "scale": totals.scale,
            "prior": totals.prior,
            "size": self.size,
            "messages": list(self.messages),
            "tokens": [totals.tokens[SPAM] * totals.scale, totals.tokens[HAM] * totals.scale],
            "absent": self._absent() if self.settings.scheme == "bernoulli" else 0.0,
        }

    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.table.index, self.table.keys, self.table.counts

    def take_changes(self) -> tuple[NDArray[Any], ...] | None:
        """For each array, the indexes changed since the last call, or None if all may have."""
        return self.table.take_changes()

    def same_as(self, other: "Model") -> bool:
        """Whether the two give the same scores, to rounding."""
        return inspection.same(self, other)

    def strongest(self, count: int) -> dict[str, list[dict[str, Any]]]:
        """The tokens that speak most for spam, and for ham."""
        return inspection.strongest(self, count)

    def moved_most(self, other: "Model", count: int) -> list[dict[str, Any]]:
        """The tokens whose weight differs most between this model (before) and the other (after)."""
        return inspection.moved_most(self, other, count)

    def compacted(self, max_tokens: int, decimals: int) -> "Model":
        """A copy with only the most telling tokens and rounded counts, for a small file."""
        return inspection.compacted(self, max_tokens, decimals)

    def _absent(self) -> float:
        counts = self.table.counts[: self.table.used].compress(self.table.occupied(), axis=0)
        weights = textbook.absence_weights(
            counts * self.totals.scale, self.settings.alpha, list(self.messages)
        )
        return float(weights.sum())

    def _values(self, tokens: Tokens, rows: Rows) -> Floats:
        if self.settings.scheme == "tfidf":
            return textbook.tfidf_values(tokens.occurrences, self.table.counts[rows])
        if self.settings.scheme == "multinomial":
            return tokens.occurrences.astype(np.float64)
        return np.ones(len(rows))

    def _count(self, rows: Rows, values: Floats, side: int, amount: float, error: float) -> None:
        total, occupied = counting.add(self.table.counts, rows, values, side, amount, error)
        self.totals.tokens[side] = max(self.totals.tokens[side] + total, 0.0)
        self.size += occupied
        self.table.note_change(rows, rows[:0])


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
