"""Build a model from labelled messages in one pass.

The caller mixes the classes and drops repeats. Memory follows the vocabulary, except that `tfidf`
also keeps each message's row numbers, since no message can be weighed until the IDF is known.
"""

import math
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.labels import HAM, SPAM
from bayesgate.model import textbook
from bayesgate.model.index import Rows
from bayesgate.model.learning import learn_all, running_prior
from bayesgate.model.model import Model
from bayesgate.model.settings import MOST_ROWS, ModelSettings
from bayesgate.model.table import MESSAGES, Mask
from bayesgate.model.weighing import space_for
from bayesgate.tokens import TokenBatch, Tokens
from bayesgate.tuning import SCHEME, SchemeTuning

Examples = Iterable[tuple[Tokens, bool]]

# Some milliseconds of work, whose tokens still fit the processor's cache.
_BATCH: Final = 128
_BATCHES_AHEAD: Final = 8  # threads that wait for each other at every batch get put on one core


def train(settings: ModelSettings, examples: Examples) -> Model:
    trainer = Trainer(settings)
    trainer.learn(examples)
    return trainer.finish()


class Trainer:
    def __init__(self, settings: ModelSettings, tuning: SchemeTuning = SCHEME) -> None:
        """Another `tuning` is for studies: no table records it."""
        # In the default scheme, each example's log odds from before it was learned.
        self.scores: list[float] = []
        self._model = Model(settings, tuning)
        self._counts_presence = settings.scheme in ("adaptive", "bernoulli")
        self._containing = np.zeros(0)  # else, for each row, the messages that hold its token
        self._waiting: list[tuple[Rows, NDArray[np.int32], int]] = []  # rows, occurrences and class

    def learn(self, examples: Examples) -> None:
        rest = iter(examples)
        batches = (zip(*batch, strict=True) for batch in iter(lambda: list(islice(rest, _BATCH)), []))
        self.learn_all(
            (TokenBatch.of(messages), np.array(are_spam, np.bool_)) for messages, are_spam in batches
        )

    def learn_all(self, batches: Iterable[tuple[TokenBatch, Mask]]) -> None:
        """Each message depends on the one before, so a thread learns while this one makes the next batch."""
        with ThreadPoolExecutor(1) as learner:
            pending = deque[Future[None]]()
            for batch in batches:
                pending.append(learner.submit(self._learn_batch, *batch))
                if len(pending) > _BATCHES_AHEAD:
                    pending.popleft().result()
            for each in pending:
                each.result()

    def finish(self, *, goes_on: bool = False) -> Model:
        """The model of all that was learned. Only with `goes_on` can more be learned afterwards."""
        model = self._model.copy() if goes_on else self._model
        settings, counts = model.settings, model.table.counts[: model.table.used]
        spam, ham = model.messages
        containing = (
            counts[:, SPAM] + counts[:, HAM] if self._counts_presence else self._containing[: len(counts)]
        )
        kept = (containing >= settings.min_df) & (containing <= settings.max_df * (spam + ham))
        kept &= model.table.highest(containing * kept, min(settings.max_features or MOST_ROWS, MOST_ROWS))
        if settings.scheme == "tfidf":
            model.totals.unseen_idf = math.log(1 + len(self._waiting)) + 1
            counts[:, textbook.IDF] = (model.totals.unseen_idf - np.log(1 + containing)) * kept
            for rows, occurrences, side in self._waiting:
                values = textbook.values_of(settings, counts, rows, occurrences)
                counts[:, side][rows] += values * (1 / textbook.length_of(settings, values))
        model.keep(kept)
        # With one class missing, the share says nothing about the site's mail.
        model.totals.prior = spam / (spam + ham) if spam and ham and not settings.balance_classes else 0.5
        return model

    def _learn_batch(self, batch: TokenBatch, are_spam: Mask) -> None:
        model, table, tokens = self._model, self._model.table, batch.tokens
        if model.settings.scheme != "adaptive":
            self._count_batch(batch, np.where(are_spam, SPAM, HAM))
        elif model.settings.strongest is None:
            table.reserve(len(tokens))
            space, taken = space_for(len(tokens), len(batch)), np.empty(len(tokens), np.int32)
            learn_all(
                tokens.keys, batch.lengths(), are_spam, model.view(), model.tunings, table.used, space, taken
            )
            self.scores += space[0][:, 0].tolist()
            table.name_rows(tokens, taken)
        else:
            for own, is_spam in zip(batch, are_spam.tolist(), strict=True):
                model.totals.prior = running_prior(table.sums)
                self.scores.append(model.log_odds(own))
                model.add(own, is_spam)
        model.size = table.used
        if self._counts_presence and model.size > MOST_ROWS:
            model.sweep()

    def _count_batch(self, batch: TokenBatch, sides: NDArray[np.intp]) -> None:
        table, tokens = self._model.table, batch.tokens
        table.admit(tokens, rows := table.rows_of(tokens.keys))
        table.sums[MESSAGES] += np.bincount(sides, minlength=2)
        if not self._counts_presence:
            self._containing.resize(len(table.keys), refcheck=False)
            np.add.at(self._containing, rows, 1.0)
        if self._model.settings.scheme == "tfidf":
            parts = (np.split(each, batch.ends[:-1]) for each in (rows, tokens.occurrences.copy()))
            self._waiting += zip(*parts, sides.tolist(), strict=True)
        else:
            cells = 2 * rows + sides.repeat(batch.lengths())
            np.add.at(table.counts.ravel(), cells, 1.0 if self._counts_presence else tokens.occurrences * 1.0)
