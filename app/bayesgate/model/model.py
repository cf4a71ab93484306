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

from bayesgate.errors import ConflictError, InvalidInputError
from bayesgate.labels import HAM, SPAM, side_of
from bayesgate.mail.reading import Reading
from bayesgate.model.scheme import Amounts, Lesson, Weighed
from bayesgate.model.scorer import Scorer, scheme_of, strongest_of
from bayesgate.model.settings import MOST_ROWS, SCHEME_VERSION, ModelSettings
from bayesgate.model.table import Floats, Mask, Rows, Table, changed
from bayesgate.model.totals import LEAST_SCALE, Totals
from bayesgate.odds import logit
from bayesgate.tokens import TOKENIZER_VERSION, Tokenizer, Tokens

_SWEEP_EVERY: Final = 10_000
# A token is spent when its counts have decayed to this part of one sighting.
_SPENT: Final = 1e-3


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.tokenizer = Tokenizer(settings.tokens)
        self.scheme = scheme_of(settings)
        self.table = Table(len(self.scheme.columns))
        self.totals = Totals()
        self.size = 0
        self._last_weighed: tuple[Tokens, Rows, Weighed] | None = None  # until the counts change

    @property
    def messages(self) -> tuple[float, float]:
        """How many spam and ham the table holds, after decay."""
        totals = self.totals
        return totals.messages[SPAM] * totals.scale, totals.messages[HAM] * totals.scale

    def copy(self) -> "Model":
        twin = copy.copy(self)
        twin.table, twin.totals = self.table.copy(), self.totals.model_copy(deep=True)
        twin._last_weighed = None
        return twin

    def log_odds(self, tokens: Tokens) -> float:
        """Under the trained prior. Learning these tokens next does not weigh them again."""
        return self._weigh(tokens)[1][0] + logit(self.totals.prior)

    def learn(
        self, tokens: Tokens, is_spam: bool, decay: float = 1.0, weight: float = 1.0, only: Mask | None = None
    ) -> Lesson:
        """Multiply earlier counts by `decay`, then add `weight` of a report. The prior stays as trained."""
        self.decay(decay)
        lesson = self.add(tokens, is_spam, weight, only=only)
        self.totals.learned += 1
        if self.totals.learned % _SWEEP_EVERY == 0 or self.size > MOST_ROWS:
            self.sweep()
        return lesson

    def add(
        self,
        tokens: Tokens,
        is_spam: bool,
        weight: float = 1.0,
        scores: list[float] | None = None,
        only: Mask | None = None,
    ) -> Lesson:
        """Count one message, with no decay and no sweep. `scores` is as in `Trainer`.

        With `only`, just those tokens are counted, and no row is added. They must be in the table.
        """
        totals, table, scheme, side = self.totals, self.table, self.scheme, side_of(is_spam)
        error = stretch_error = 0.0
        start = end = 0
        if scheme.learns_by_scoring:
            (rows, weighed), prior = self._weigh(tokens), logit(totals.prior)
            evidence, _, start, end = weighed
            error, stretch_error = scheme.errors(tokens, side, weighed, prior)
            if scores is not None:
                scores.append(prior + evidence)
        else:
            rows = table.rows_of(tokens.keys)
        if only is None:
            table.admit(tokens, rows)
            length = scheme.prepare(table, totals, tokens, rows)
        else:
            rows[~only] = -1
            length = scheme.prepare(table, totals, tokens.at(only.nonzero()[0]), rows[only])
        unit = weight / totals.scale
        count = unit / length
        stretch = (unit * stretch_error, start, end) if stretch_error else ()
        lesson = (unit, count, unit * error, totals.halvings, TOKENIZER_VERSION, SCHEME_VERSION, *stretch)
        self._count(tokens, rows, side, Amounts.of(lesson))
        return lesson

    def can_unlearn(self, lesson: Sequence[float]) -> bool:
        """Whether this release makes the tokens that the lesson was counted on."""
        return Amounts.of(lesson).tokenizer == TOKENIZER_VERSION

    def unlearn(
        self, tokens: Tokens, is_spam: bool, lesson: Sequence[float], only: Mask | None = None
    ) -> None:
        """Subtract what is left of a lesson. No count falls below zero."""
        if not self.can_unlearn(lesson):
            raise ConflictError("the report was learned by another version of the tokenizer")
        amounts = Amounts.of(lesson)
        left = math.ldexp(1.0, int(amounts.halvings) - self.totals.halvings)
        rows = self.table.rows_of(tokens.keys)
        if only is not None:
            rows[~only] = -1
        self._count(tokens, rows, side_of(is_spam), amounts.times(-left))

    def shares(self, tokens: Tokens) -> tuple[Floats, Floats]:
        """For each token, the share of the learned spam that held it; and the same for ham."""
        rows = self._weigh(tokens)[0]
        counts, is_known = self.table.counts.take(rows, axis=0), rows >= 0
        spam, ham = (counts[:, side] * is_known / (self.totals.messages[side] or 1) for side in (SPAM, HAM))
        return np.minimum(spam, 1), np.minimum(ham, 1)

    def decay(self, factor: float) -> None:
        """Multiply every count by `factor`."""
        if not 0 < factor <= 1:
            raise InvalidInputError("the decay factor must be above 0 and at most 1")
        if factor == 1:
            return
        totals, self._last_weighed = self.totals, None
        if totals.scale * factor >= LEAST_SCALE:
            totals.scale *= factor
            return
        # Only a power of two moves into the counts, so that they and old lessons stay exact.
        fraction, exponent = math.frexp(factor)
        totals.scale, more = math.frexp(totals.scale * fraction)
        exponent += more
        totals.halvings -= exponent
        totals.multiply(math.ldexp(1.0, exponent))
        self.table.counts[: self.table.used, : self.scheme.decaying_columns] *= math.ldexp(1.0, exponent)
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
        self.size, self._last_weighed = self.table.used, None
        counts = self.table.counts[: self.size]
        self.totals.tokens = [float(counts[:, SPAM].sum()), float(counts[:, HAM].sum())]

    def scorer(self) -> Scorer:
        """Valid until the next change."""
        return Scorer(self.settings, self.summary(), self.arrays())

    def summary(self) -> dict[str, Any]:
        """What a Scorer needs beside the arrays."""
        figures = self.scheme.figures(self.table, self.totals, self.size)
        return {"salt": self.table.salt, "prior": self.totals.prior, "figures": figures}

    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.table.index, self.table.keys, self.table.counts

    def take_changes(self) -> tuple[NDArray[Any], ...] | None:
        """For each array, the indexes changed since the last call, or None if all may have."""
        return self.table.take_changes()

    def _weigh(self, tokens: Tokens) -> tuple[Rows, Weighed]:
        if self._last_weighed is None or self._last_weighed[0] is not tokens:
            rows = np.empty(len(tokens.keys), np.int32)
            self._last_weighed = tokens, rows, self.scorer().weigh(tokens, rows)
        return self._last_weighed[1:]

    def _count(self, tokens: Tokens, rows: Rows, side: int, amounts: Amounts) -> None:
        self._last_weighed = None
        self.totals.messages[side] = changed(self.totals.messages[side], amounts.messages)
        self.size += self.scheme.count(self.table, self.totals, tokens, rows, side, amounts)
        self.table.note_change(rows)


def warm_up() -> None:
    """Compile or load the kernels of the tokenizer and the model, so that no request waits for one."""
    reading = Reading(text=b"warm up", links=b"//example.com")
    for settings in (ModelSettings(), ModelSettings.for_scheme("tfidf")):
        model = Model(settings)
        for tokens in (model.tokenizer.tokenize(reading), Tokens.from_names({"warm": 1})):
            lesson = model.learn(tokens, True)
            strongest_of(tokens, model.scorer().explain(tokens)[0], 1)
            model.unlearn(tokens, True, lesson)
