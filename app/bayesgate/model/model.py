"""A count table that learns, unlearns and decays.

The same calls always give the same counts, bit for bit, also with a dump and load in between.
A model is not thread-safe: one thread changes it, and others score from a mirror or a copy.
"""

import copy
import math
from collections.abc import Sequence
from typing import Final

import numpy as np

from bayesgate.errors import ConflictError, InvalidInputError
from bayesgate.labels import HAM, SPAM, side_of
from bayesgate.mail.reading import Reading
from bayesgate.model import textbook
from bayesgate.model.index import Rows
from bayesgate.model.learning import Amounts, Lesson, count, errors_of, find_unopposed
from bayesgate.model.scorer import Scorer, Summary, strongest_of
from bayesgate.model.settings import MOST_ROWS, SCHEME_VERSION, ModelSettings
from bayesgate.model.table import MESSAGES, TOKENS, Arrays, Floats, Mask, Table
from bayesgate.model.table_head import LEAST_SCALE, Totals
from bayesgate.model.weights import View, tunings_for
from bayesgate.odds import logit
from bayesgate.tokens import TOKENIZER_VERSION, Tokenizer, Tokens
from bayesgate.tokens.keys import keys_of
from bayesgate.tokens.sketch import sketch_of
from bayesgate.tuning import SCHEME, SchemeTuning

_SWEEP_EVERY: Final = 10_000
# A token is spent when its counts have decayed to this part of one sighting.
_SPENT: Final = 1e-3
_VERSIONS: Final = TOKENIZER_VERSION, SCHEME_VERSION
_NO_VALUES: Final = np.empty(0)


class Model:
    def __init__(self, settings: ModelSettings, tuning: SchemeTuning = SCHEME) -> None:
        self.settings, self.tunings = settings, tunings_for(settings, tuning)
        self.tokenizer = Tokenizer(settings.tokens)
        self.table = Table(len(settings.columns))
        self.totals = Totals()
        self.size = 0
        self._last_weighed: tuple[Tokens, Floats, Rows] | None = None  # until the counts change

    @property
    def messages(self) -> tuple[float, float]:
        """How many spam and ham the table holds, after decay."""
        spam, ham = self.table.sums[MESSAGES].tolist()
        return spam * self.totals.scale, ham * self.totals.scale

    def copy(self) -> "Model":
        twin = copy.copy(self)
        twin.table, twin.totals, twin._last_weighed = self.table.copy(), self.totals.model_copy(), None
        return twin

    def log_odds(self, tokens: Tokens) -> float:
        """Under the trained prior. Learning these tokens next does not weigh them again."""
        return self._weigh(tokens)[0].item(0) + logit(self.totals.prior)

    def learn(
        self, tokens: Tokens, is_spam: bool, decay: float = 1.0, weight: float = 1.0, only: Mask | None = None
    ) -> Lesson:
        """Multiply earlier counts by `decay`, then add `weight` of a report. The prior stays as trained."""
        self.decay(decay)
        lesson = self.add(tokens, is_spam, weight, only)
        self.totals.learned += 1
        if self.totals.learned % _SWEEP_EVERY == 0 or self.size > MOST_ROWS:
            self.sweep()
        return lesson

    def add(self, tokens: Tokens, is_spam: bool, weight: float = 1.0, only: Mask | None = None) -> Lesson:
        """Count one message, with no decay and no sweep.

        With `only`, just those tokens are counted, and no row is added. They must be in the table.
        """
        totals, table, scheme, side = self.totals, self.table, self.settings.scheme, side_of(is_spam)
        unit, error, length, stretch = weight / totals.scale, 0.0, 1.0, list[float]()
        if scheme == "adaptive":
            weighed, rows = self._weigh(tokens)
            error, more = errors_of(tokens.keys, self.tunings, side, logit(totals.prior), weighed)
            if more:
                stretch = [unit * more, int(weighed.item(2)), int(weighed.item(3))]
        else:
            rows = table.rows_of(tokens.keys)
        if only is None:
            table.admit(tokens, rows)
        else:
            rows[~only] = -1
        if scheme == "tfidf":
            counts, own = table.counts, rows[rows >= 0]
            counts[own[counts[own, SPAM] + counts[own, HAM] == 0], textbook.IDF] = totals.unseen_idf
            length = textbook.length_of(self.settings, self._values(tokens, rows)[rows >= 0])
        lesson = unit, unit / length, unit * error, totals.halvings, *_VERSIONS, *stretch
        self._count(tokens, rows, side, lesson, 1.0)
        return lesson

    def can_unlearn(self, lesson: Sequence[float]) -> bool:
        """Whether this release makes the tokens that the lesson was counted on."""
        return Amounts(*lesson).tokenizer == TOKENIZER_VERSION

    def unlearn(
        self, tokens: Tokens, is_spam: bool, lesson: Sequence[float], only: Mask | None = None
    ) -> None:
        """Subtract what is left of a lesson. No count falls below zero."""
        if not self.can_unlearn(lesson):
            raise ConflictError("the report was learned by another version of the tokenizer")
        left = math.ldexp(1.0, int(Amounts(*lesson).halvings) - self.totals.halvings)
        rows = self.table.rows_of(tokens.keys)
        if only is not None:
            rows[~only] = -1
        self._count(tokens, rows, side_of(is_spam), lesson, -left)

    def unopposed(self, tokens: Tokens, is_spam: bool, times: float) -> Mask:
        """The tokens that the table has, unless they are over `times` as common in the other class."""
        chosen = np.empty(len(tokens), np.bool_)
        find_unopposed(self._weigh(tokens)[1], self.view(), side_of(is_spam), float(times), chosen)
        return chosen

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
        self.multiply(math.ldexp(1.0, exponent))
        self.sweep()

    def multiply(self, factor: float) -> None:
        """Multiply the stored counts and sums."""
        self.table.sums *= factor
        self.table.counts[: self.table.used, : self.settings.decaying_columns] *= factor
        self.table.note_all_changed()

    def sweep(self) -> None:
        """Drop spent tokens and, from a table past its cap, those with the least counts."""
        counts = self.table.counts[: self.table.used]
        sightings = (counts[:, SPAM] + counts[:, HAM]) * self.totals.scale
        chosen = sightings > _SPENT
        if np.count_nonzero(chosen) > MOST_ROWS:
            chosen = self.table.highest(sightings, MOST_ROWS * 9 // 10)
        self.keep(chosen)

    def keep(self, chosen: Mask) -> None:
        """Drop all rows but the chosen, and bring the totals into line."""
        self.table.keep(chosen & self.table.occupied())
        self.size, self._last_weighed = self.table.used, None
        counts = self.table.counts[: self.size]
        self.table.sums[TOKENS] = counts[:, SPAM].sum(), counts[:, HAM].sum()

    def scorer(self) -> Scorer:
        """Valid until the next change."""
        return Scorer(self.settings, self.summary(), self.arrays(), self.tunings)

    def view(self) -> View:
        return self.table.index, self.table.counts, self.table.sums, self.totals.scale

    def summary(self) -> Summary:
        table, totals, figures = self.table, self.totals, (0.0, 0.0, 0.0)
        if self.settings.scheme != "adaptive":
            figures = textbook.figures_of(self.settings, table, totals.scale, self.size)
        return table.salt, table.sums, totals.scale, totals.prior, figures

    def arrays(self) -> Arrays:
        return self.table.slots, self.table.keys, self.table.counts

    def _weigh(self, tokens: Tokens) -> tuple[Floats, Rows]:
        if self._last_weighed is None or self._last_weighed[0] is not tokens:
            self._last_weighed = tokens, *self.scorer().weigh(tokens.alone())[:2]
        return self._last_weighed[1:]

    def _values(self, tokens: Tokens, rows: Rows) -> Floats:
        if self.settings.scheme == "adaptive":
            return _NO_VALUES
        return textbook.values_of(self.settings, self.table.counts, rows, tokens.occurrences)

    def _count(self, tokens: Tokens, rows: Rows, side: int, lesson: Sequence[float], times: float) -> None:
        self._last_weighed, amounts = None, tuple(map(float, Amounts(*lesson)))
        self.size += count(tokens.keys, rows, self._values(tokens, rows), self.view(), side, amounts, times)
        self.table.note_change(rows)


def warm_up() -> None:
    """Compile or load the kernels of the tokenizer and the model, so that no request waits for one."""
    reading = Reading(text=b"warm up")
    for settings in (ModelSettings(), ModelSettings.for_scheme("tfidf")):
        model = Model(settings)
        tokens = model.tokenizer.tokenize(reading)
        model.learn(tokens, True)
        model.unopposed(tokens, True, 1)
        strongest_of(tokens, model.scorer().explain(tokens)[0], 1)
    model.tokenizer.pack_keys(reading)
    keys_of(b"")
    sketch_of(b"", 1)
