"""The default scheme: counts weighted by how wrong the model was, steadied by plain counts.

This is how it learns; weighing.py scores. docs/classifier.md gives the formulas.
"""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.model import weighing
from bayesgate.model.counting import add_to_row, changed, changed_in_kernel
from bayesgate.model.scheme import Amounts, Scheme, View, Weighed
from bayesgate.model.table import Floats, Rows, Table
from bayesgate.model.totals import Totals
from bayesgate.model.trust import figures_of
from bayesgate.model.weighing import USUAL_LENGTH
from bayesgate.model.weights import ERRORS, weigh_tokens
from bayesgate.odds import logit, sigmoid
from bayesgate.tokens import Tokens
from bayesgate.tokens.keys import HEADLINE, ORIGIN, is_hidden, kind_of

# Learning goes on until a label has these log odds to spare, so that one wrong report cannot flip it.
_MARGIN: Final = 2.3
# The log odds that a report is right. One that contradicts a confident model is probably among the wrong.
_TRUST: Final = logit(0.95)
# Even that report is believed this much, which is enough to mend a real mistake.
_LEAST_BELIEF: Final = 0.2
# Good mail teaches its worst stretch as if that had only this penalty, at this share of a full lesson.
_TEACHING_PENALTY: Final = 2.5
_STRETCH_SHARE: Final = 0.7


class Adaptive(Scheme):
    columns = ("spam", "ham", "spam_errors", "ham_errors")
    decaying_columns = 4
    counts_presence = True
    learns_by_scoring = True

    def figures(self, table: Table, totals: Totals, size: int) -> tuple[float, ...]:
        return figures_of(self.settings, totals)

    def weigh(self, view: View, tokens: Tokens, rows: Rows, weights: Floats, above: float) -> Weighed:
        return weighing.weigh(tokens.keys, *view, rows, weights, above)

    def token_weights(self, view: View, keys: NDArray[np.uint64], rows: Rows) -> Floats:
        return weigh_tokens(keys, rows, *view)

    def errors(self, tokens: Tokens, side: int, weighed: Weighed, prior: float) -> tuple[float, float]:
        return _errors(tokens.keys, side, prior, *weighed)

    def count(
        self, table: Table, totals: Totals, tokens: Tokens, rows: Rows, side: int, amounts: Amounts
    ) -> int:
        messages, count, error, _, _, scheme, stretch_error, start, end = amounts
        total, occupied, has_origin = _add(
            table.counts, tokens.keys, rows, side, count, error, stretch_error, start, end
        )
        totals.tokens[side] = max(totals.tokens[side] + total, 0.0)
        if scheme > 1:  # the first version kept none of these
            totals.errors[side] = changed(totals.errors[side], error)
            if side == HAM:
                totals.stretched = changed(totals.stretched, messages)
            if has_origin:
                totals.origin_messages[side] = changed(totals.origin_messages[side], messages)
                totals.origin_errors[side] = changed(totals.origin_errors[side], error)
        return occupied


_sigmoid: Final = compiled(sigmoid)


@compiled
def _error(log_odds: float, tokens: int) -> float:
    """How much a report teaches, from 0 to 1, given the log odds that the model gave to its label."""
    # A short message has few tokens to carry a correction, and few with which to do harm.
    least_belief = min(1.0, _LEAST_BELIEF * math.sqrt(USUAL_LENGTH / (tokens + 1)))
    return _sigmoid(_MARGIN - log_odds) * max(_sigmoid(_TRUST + log_odds), least_belief)


@compiled
def _errors(
    keys: NDArray[np.uint64],
    side: int,
    prior: float,
    evidence: float,
    stretch: float,
    start: int,
    end: int,
    has_decided: bool,
) -> tuple[float, float]:
    seen = 0
    for at in range(len(keys)):
        seen += (kind_of(keys[at]) != ORIGIN) & (not is_hidden(keys[at]))
    if side == SPAM:
        return _error(prior + evidence, seen), 0.0
    error = _error(-prior - evidence, seen)
    if start == end:
        return error, 0.0
    # Only the stretch can carry the correction of a verdict that it decided.
    correction = _error(-prior - evidence, end - start) if has_decided else 0.0
    in_stretch = _STRETCH_SHARE * _error(_TEACHING_PENALTY - prior - stretch, end - start)
    return error, max(in_stretch, correction, error) - error


@compiled
def _add(
    counts: Floats,
    keys: NDArray[np.uint64],
    rows: Rows,
    side: int,
    count: float,
    error: float,
    stretch_error: float,
    start: int,
    end: int,
) -> tuple[float, int, bool]:
    """The change in the column's sum and in the rows occupied, and whether any token tells of the origin."""
    total, occupied, has_origin = 0.0, 0, False
    own, errors = np.uint64(side), np.uint64(ERRORS + side)
    for at in range(len(rows)):
        kind = kind_of(keys[at])
        has_origin |= kind == ORIGIN
        if rows[at] < 0:
            continue
        row = np.uint64(rows[at])
        change, filled = add_to_row(counts, row, side, count)
        total += change
        occupied += filled
        added = error
        if stretch_error and (start <= at < end if kind < HEADLINE else kind != ORIGIN):
            added += stretch_error
        # A token with no count left has no errors either.
        counts[row, errors] = changed_in_kernel(counts[row, errors], added) * (counts[row, own] > 0)
    return total, occupied, has_origin
