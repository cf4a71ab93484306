"""The default scheme: counts weighted by how wrong the model was, steadied by plain counts.

This is how it learns; weighing.py scores. docs/classifier.md gives the formulas.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.mail.primitives import step
from bayesgate.model.scheme import Amounts, Scheme, View, Weighed
from bayesgate.model.table import Floats, Rows, Table, add_to_row, changed, enter
from bayesgate.model.totals import Totals
from bayesgate.model.weighing import USUAL_LENGTH, weigh
from bayesgate.model.weights import ERRORS, FIRST_TOTAL, tuning_of, weigh_tokens
from bayesgate.odds import logit, sigmoid
from bayesgate.tokens import Tokens
from bayesgate.tokens.keys import HEADLINE, ORIGIN, is_hidden, kind_of
from bayesgate.tuning import SchemeTuning

# Places in `Totals.counts`. Each is followed by a class.
_ERRORS, _ORIGIN_MESSAGES, _ORIGIN_ERRORS = 2, 4, 6


class Adaptive(Scheme):
    columns = ("spam", "ham", "spam_errors", "ham_errors")
    decaying_columns = 4
    counts_presence = True
    learns_by_scoring = True

    @cached_property
    def _tuning(self) -> SchemeTuning:
        own = self.settings
        power = own.length_power * own.normalize_length
        return self.tuning._replace(alpha=own.alpha, length_power=power, subject_share=own.subject_share)

    def figures(self, table: Table, totals: Totals, size: int) -> tuple[float, ...]:
        return *self._tuning, totals.scale, *totals.counts()

    def weigh(self, view: View, tokens: Tokens, rows: Rows, weights: Floats, above: float) -> Weighed:
        return weigh(tokens.keys, *view, rows, weights, above)

    def token_weights(self, view: View, keys: NDArray[np.uint64], rows: Rows) -> Floats:
        return weigh_tokens(keys, rows, *view)

    def errors(self, tokens: Tokens, side: int, weighed: Weighed, prior: float) -> tuple[float, float]:
        return _errors(tokens.keys, np.array(self._tuning), side, prior, *weighed)

    def count(
        self, table: Table, totals: Totals, tokens: Tokens, rows: Rows, side: int, amounts: Amounts
    ) -> int:
        messages, count, error, _, _, scheme, stretch_error, start, end = amounts
        sums = np.array(totals.counts())
        total, occupied = _add(
            table.counts, sums, tokens.keys, rows, side, messages, count, error, stretch_error, start, end
        )
        totals.tokens[side] = max(totals.tokens[side] + total, 0.0)
        if scheme > 1:  # the first version kept none of these
            totals.set_counts(sums.tolist())
        return occupied


# Lets kernels call them.
step(sigmoid)
step(logit)


@step
def _error(log_odds: float, tokens: int, tuning: SchemeTuning) -> float:
    """How much a report teaches, from 0 to 1, given the log odds that the model gave to its label."""
    # A short message has few tokens to carry a correction, and few with which to do harm.
    least_belief = min(1.0, tuning.least_belief * math.sqrt(USUAL_LENGTH / (tokens + 1)))
    belief = max(sigmoid(math.log(tuning.report_odds) + log_odds), least_belief)
    return sigmoid(tuning.margin - log_odds) * belief


@compiled
def _errors(
    keys: NDArray[np.uint64],
    figures: Floats,
    side: int,
    prior: float,
    evidence: float,
    stretch: float,
    start: int,
    end: int,
) -> tuple[float, float]:
    tuning, seen = tuning_of(figures), 0
    for at in range(len(keys)):
        seen += (kind_of(keys[at]) != ORIGIN) & (not is_hidden(keys[at]))
    if side == SPAM:
        return _error(prior + evidence, seen, tuning), 0.0
    error = _error(-prior - evidence, seen, tuning)
    if start == end:
        return error, 0.0
    in_stretch = tuning.stretch_share * _error(tuning.teaching_penalty - prior - stretch, end - start, tuning)
    return error, max(in_stretch - error, 0.0)


@compiled
def _add(
    counts: Floats,
    sums: Floats,
    keys: NDArray[np.uint64],
    rows: Rows,
    side: int,
    messages: float,
    count: float,
    error: float,
    stretch_error: float,
    start: int,
    end: int,
) -> tuple[float, int]:
    """Also adds to `sums`, which are `Totals.counts`. Gives the change in the column and in rows occupied."""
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
        counts[row, errors] = changed(counts[row, errors], added) * (counts[row, own] > 0)
    sums[_ERRORS + side] = changed(sums[_ERRORS + side], error)
    if has_origin:
        sums[_ORIGIN_MESSAGES + side] = changed(sums[_ORIGIN_MESSAGES + side], messages)
        sums[_ORIGIN_ERRORS + side] = changed(sums[_ORIGIN_ERRORS + side], error)
    return total, occupied


@compiled
def learn_batch(
    keys: NDArray[np.uint64],
    ends: NDArray[np.intp],
    sides: NDArray[np.intp],
    view: View,
    used: int,
    scores: Floats,
    places: NDArray[np.intp],
    places_ends: NDArray[np.intp],
) -> None:
    """Train on messages whose keys lie end to end, in a table with room for all and no decay.

    Each message gets its log odds in `scores`, and lists in `places` its tokens that took new rows.
    """
    index, table_keys, counts, salt, figures = view
    sums = figures[FIRST_TOTAL:]
    all_rows, slots = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    start = added = 0
    for at in range(len(ends)):
        own, rows, side = keys[start : ends[at]], all_rows[: ends[at] - start], sides[at]
        prior = logit(running_prior(sums[SPAM], sums[HAM]))
        evidence, stretch, first, last = weigh(
            own, index, table_keys, counts, salt, figures, rows, scores[:0], math.inf
        )
        error, stretch_error = _errors(own, figures, side, prior, evidence, stretch, first, last)
        before = added
        for place in range(len(rows)):
            if rows[place] < 0:
                places[added], rows[place], table_keys[used + added] = place, used + added, own[place]
                added += 1
        enter(index, table_keys, salt, used + before, slots[: added - before])
        sums[side] += 1
        _add(counts, sums, own, rows, side, 1.0, 1.0, error, stretch_error, first, last)
        start, scores[at], places_ends[at] = ends[at], prior + evidence, added


@step
def running_prior(spam: float, ham: float) -> float:
    """The prior while training is under way, from the messages so far."""
    return (spam + 1) / (spam + ham + 2)
