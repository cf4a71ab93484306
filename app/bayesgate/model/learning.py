"""How a message changes the counts. The default scheme also counts how wrong it was about the message.

docs/classifier.md gives the formulas.
"""

import math
from typing import Final, NamedTuple

import numpy as np

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.mail.primitives import step
from bayesgate.model.index import Rows, enter
from bayesgate.model.settings import SCHEME_VERSION
from bayesgate.model.table import ERRORS, MESSAGES, ORIGIN_ERRORS, ORIGIN_MESSAGES, TOKENS, Floats, Mask
from bayesgate.model.weighing import USUAL_LENGTH, Space, weigh_all
from bayesgate.model.weights import OF_ERRORS, Tunings, View
from bayesgate.odds import logit, sigmoid
from bayesgate.tokens.keys import HEADLINE, ORIGIN, is_hidden, kind_of
from bayesgate.tokens.tokens import Keys, Places
from bayesgate.tuning import SchemeTuning

# What is left of a count after a subtraction is rounding error if it is this small a part of it.
_RESIDUE: Final = 1e-10

# A plain tuple of the numbers in `Amounts`, as it is stored.
Lesson = tuple[float, ...]


class Amounts(NamedTuple):
    """What a message added to a table, in stored units. A lesson of format 1 has only the first four."""

    messages: float
    each: float  # to each token's count, times its value
    error: float  # to each token's count of errors
    halvings: float  # the table's, at the time
    tokenizer: float = 1
    scheme: float = 1
    stretch_error: float = 0.0  # more errors for the fields, and for the body from `start` to `end`
    start: float = 0
    end: float = 0


# Lets kernels call them.
step(sigmoid)
step(logit)


@step
def _error(log_odds: float, tokens: float, tuning: SchemeTuning) -> float:
    """How much a report teaches, from 0 to 1, given the log odds that the model gave to its label."""
    # A short message has few tokens to carry a correction, and few with which to do harm.
    least_belief = min(1.0, tuning.least_belief * math.sqrt(USUAL_LENGTH / (tokens + 1)))
    belief = max(sigmoid(math.log(tuning.report_odds) + log_odds), least_belief)
    return sigmoid(tuning.margin - log_odds) * belief


@compiled
def errors_of(keys: Keys, tunings: Tunings, side: int, prior: float, weighed: Floats) -> tuple[float, float]:
    """How wrong the model was about a message, and how much more about its worst stretch."""
    evidence, stretch, start, end = weighed[0, 0], weighed[0, 1], weighed[0, 2], weighed[0, 3]
    tuning, seen = tunings[0], 0
    for at in range(len(keys)):
        seen += (kind_of(keys[at]) != ORIGIN) & (not is_hidden(keys[at]))
    error = _error(prior + evidence if side == SPAM else -prior - evidence, seen + 0.0, tuning)
    if side == SPAM or start == end:
        return error, 0.0
    in_stretch = tuning.stretch_share * _error(tuning.teaching_penalty - prior - stretch, end - start, tuning)
    return error, max(in_stretch - error, 0.0)


@step
def _changed(count: float, amount: float) -> float:
    """`count + amount`, but exactly zero where a subtraction leaves nothing real."""
    return count + amount if count + amount > -amount * _RESIDUE else 0.0


@compiled
def count(
    keys: Keys, rows: Rows, values: Floats, view: View, side: int, amounts: Lesson, times: float
) -> int:
    """Add `times` all of the `Amounts`, and return the change in the rows that are occupied.

    With no `values`, each token counts once.
    """
    counts, sums = view[1], view[2]
    messages, each, error, _, _, scheme, stretch_error, start, end = amounts
    messages, each, error, stretch_error = (
        messages * times,
        each * times,
        error * times,
        stretch_error * times,
    )
    own, other, errors = np.uint64(side), np.uint64(SPAM + HAM - side), np.uint64(OF_ERRORS + side)
    has_errors = counts.shape[1] == 2 * OF_ERRORS
    total, occupied, has_origin = 0.0, 0, False
    for at in range(len(rows)):
        row, kind = np.uint64(rows[at]), kind_of(keys[at])
        has_origin |= kind == ORIGIN
        if rows[at] < 0:
            continue
        before = counts[row, own]
        after = counts[row, own] = _changed(before, values[at] * each if len(values) else each)
        total += after - before
        occupied += (int(after > 0) - int(before > 0)) * (counts[row, other] == 0)
        if has_errors:
            added = error + stretch_error * (start <= at < end if kind < HEADLINE else kind != ORIGIN)
            # A token with no count left has no errors either.
            counts[row, errors] = _changed(counts[row, errors], added) * (after > 0)
    sums[TOKENS, side] = max(sums[TOKENS, side] + total, 0.0)
    sums[MESSAGES, side] = _changed(sums[MESSAGES, side], messages)
    if has_errors and scheme > 1:  # the first version kept no other sums
        sums[ERRORS, side] = _changed(sums[ERRORS, side], error)
        sums[ORIGIN_MESSAGES, side] = _changed(sums[ORIGIN_MESSAGES, side], messages * has_origin)
        sums[ORIGIN_ERRORS, side] = _changed(sums[ORIGIN_ERRORS, side], error * has_origin)
    return occupied


@compiled
def find_unopposed(rows: Rows, view: View, side: int, times: float, chosen: Mask) -> None:
    _, counts, sums, scale = view
    messages, others = sums[MESSAGES, side], sums[MESSAGES, 1 - side]
    for at in range(len(rows)):
        own = min(counts[rows[at], side] / (messages if messages else 1.0), 1.0)
        other = min(counts[rows[at], 1 - side] / (others if others else 1.0), 1.0)
        most_common = times * (own + 1 / (messages * scale + 1))
        chosen[at] = (rows[at] >= 0) & (own + other > 0) & (other <= most_common)


@compiled
def learn_all(
    keys: Keys, sizes: Places, spam: Mask, view: View, tunings: Tunings, used: int, space: Space, taken: Rows
) -> None:
    """Train the default scheme, in a table with room for all and no decay. `taken` is as in `enter`.

    `space` gets each message's log odds from before it was learned, in place of its evidence.
    """
    sums, (scores, all_rows, weights, blocks), start = view[2], space, 0
    for at in range(len(sizes)):
        own, rows, weighed = keys[start:][: sizes[at]], all_rows[: sizes[at]], scores[at:]
        side, prior = SPAM if spam[at] else HAM, logit(running_prior(sums))
        weigh_all(own, sizes[at : at + 1], view, tunings, weights[:0], (weighed, rows, weights, blocks))
        error, more = errors_of(own, tunings, side, prior, weighed)
        amounts = 1.0, 1.0, error, 0.0, 0.0, float(SCHEME_VERSION), more, weighed[0, 2], weighed[0, 3]
        used = enter(own, view[0], used, rows, taken[start:])
        count(own, rows, weights[:0], view, side, amounts, 1.0)
        start, weighed[0, 0] = start + len(own), prior + weighed[0, 0]


@step
def running_prior(sums: Floats) -> float:
    """The prior while training is under way, from the messages so far."""
    spam, ham = float(sums[MESSAGES, SPAM]), float(sums[MESSAGES, HAM])
    return (spam + 1) / (spam + ham + 2)
