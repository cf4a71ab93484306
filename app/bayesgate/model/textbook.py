"""The textbook schemes, as scikit-learn computes them: multinomial, Bernoulli and TF-IDF."""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.mail.primitives import step
from bayesgate.model.scheme import Amounts, Scheme, View, Weighed
from bayesgate.model.table import Floats, Mask, Rows, Table, add_to_row, find
from bayesgate.model.totals import Totals
from bayesgate.tokens import Tokens

_IDF: Final = 2  # a column
# A message that waits to be counted: its rows, their occurrences and its class.
Counted = tuple[Rows, NDArray[np.int32], int]


class Multinomial(Scheme):
    def figures(self, table: Table, totals: Totals, size: int) -> tuple[float, ...]:
        smoothing = self.settings.alpha * (size or 1)
        spam, ham = (each * totals.scale + smoothing for each in totals.tokens)
        return totals.scale, self.settings.alpha, ham / spam

    def weigh(self, view: View, tokens: Tokens, rows: Rows, weights: Floats, above: float) -> Weighed:
        find(tokens.keys, view.slots, view.keys, view.salt, rows)
        values = self.values(view.counts, tokens, rows)
        own = self.token_weights(view, tokens.keys, rows)
        total, squares = _sums(view.counts, rows, values, own)
        length = (math.sqrt(squares) or 1.0) if self.settings.normalize_length else 1.0
        if (evidence := (total + self.weight_of_absence(view)) / length) > above:
            weights[:] = own * values / length
        return evidence, 0.0, 0, 0

    def token_weights(self, view: View, keys: NDArray[np.uint64], rows: Rows) -> Floats:
        return _multinomial_weights(view.counts, rows, view.figures)

    def count(
        self, table: Table, totals: Totals, tokens: Tokens, rows: Rows, side: int, amounts: Amounts
    ) -> int:
        total, occupied = _add(
            table.counts, rows, self.values(table.counts, tokens, rows), side, amounts.each
        )
        totals.tokens[side] = max(totals.tokens[side] + total, 0.0)
        return occupied

    def values(self, counts: Floats, tokens: Tokens, rows: Rows) -> Floats:
        """How many times each token counts."""
        return tokens.occurrences.astype(np.float64)

    def weight_of_absence(self, view: View) -> float:
        """The log odds of a message with no token."""
        return 0.0


class TfIdf(Multinomial):
    columns = ("spam", "ham", "idf")

    def values(self, counts: Floats, tokens: Tokens, rows: Rows) -> Floats:
        return tokens.occurrences * counts[:, _IDF][rows]

    def prepare(self, table: Table, totals: Totals, tokens: Tokens, rows: Rows) -> float:
        counts = table.counts
        counts[rows[counts[rows, SPAM] + counts[rows, HAM] == 0], _IDF] = totals.unseen_idf
        return self._length_of(self.values(counts, tokens, rows))

    def count_corpus(
        self, table: Table, totals: Totals, messages: list[Counted], containing: Floats, kept: Mask
    ) -> None:
        """Fix the IDF by how many of the messages hold each token, and then count them."""
        totals.unseen_idf = math.log(1 + len(messages)) + 1
        table.counts[: table.used, _IDF] = (totals.unseen_idf - np.log(1 + containing)) * kept
        for rows, occurrences, side in messages:
            values = occurrences * table.counts[rows, _IDF]
            _add(table.counts, rows, values, side, 1 / self._length_of(values))

    def _length_of(self, values: Floats) -> float:
        """The Euclidean length, summed exactly so that every processor gets the same bits; 1 for none."""
        if not self.settings.normalize_length:
            return 1.0
        return math.sqrt(math.fsum((values * values).tolist())) or 1.0


class Bernoulli(Multinomial):
    counts_presence = True

    def figures(self, table: Table, totals: Totals, size: int) -> tuple[float, ...]:
        counts = table.counts[: table.used].compress(table.occupied(), axis=0) * totals.scale
        messages = np.array(totals.messages) * totals.scale
        return totals.scale, float(self._log_odds(messages - counts, messages).sum()), *messages.tolist()

    def token_weights(self, view: View, keys: NDArray[np.uint64], rows: Rows) -> Floats:
        """What each token's presence adds to the log odds of a message that lacks it."""
        counts, messages = view.counts.take(rows, axis=0) * view.figures[0], view.figures[2:]
        known = (rows >= 0) & counts.any(axis=1)
        return np.asarray(
            known * (self._log_odds(counts, messages) - self._log_odds(messages - counts, messages))
        )

    def values(self, counts: Floats, tokens: Tokens, rows: Rows) -> Floats:
        return np.ones(len(rows))

    def weight_of_absence(self, view: View) -> float:
        return float(view.figures[1])

    def _log_odds(self, counts: Floats, messages: Floats) -> Floats:
        shares = (np.maximum(counts, 0) + self.settings.alpha) / (messages + 2 * self.settings.alpha)
        return np.asarray(np.log(shares[:, SPAM] / shares[:, HAM]))


@step
def _is_known(counts: Floats, row: int) -> bool:
    return row >= 0 and counts[row, SPAM] + counts[row, HAM] > 0


@compiled
def _multinomial_weights(counts: Floats, rows: Rows, figures: Floats) -> Floats:
    scale, alpha, balance = figures[0], figures[1], figures[2]
    weights = np.empty(len(rows))
    for at, row in enumerate(rows):
        weights[at] = 0.0
        if _is_known(counts, row):
            ratio = (counts[row, SPAM] * scale + alpha) / (counts[row, HAM] * scale + alpha)
            weights[at] = math.log(ratio * balance)
    return weights


@compiled
def _sums(counts: Floats, rows: Rows, values: Floats, weights: Floats) -> tuple[float, float]:
    """Of the known tokens' values times their weights, and of their values squared."""
    total = squares = 0.0
    for at, row in enumerate(rows):
        if _is_known(counts, row):
            total += values[at] * weights[at]
            squares += values[at] * values[at]
    return total, squares


@compiled
def _add(counts: Floats, rows: Rows, values: Floats, side: int, amount: float) -> tuple[float, int]:
    """The change in the column's sum and in the rows occupied."""
    total, occupied = 0.0, 0
    for at, row in enumerate(rows):
        if row >= 0:
            change, filled = add_to_row(counts, np.uint64(row), side, values[at] * amount)
            total += change
            occupied += filled
    return total, occupied
