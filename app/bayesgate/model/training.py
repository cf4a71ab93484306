"""Build a model from labelled messages in one pass.

The caller mixes the classes and drops repeats. Memory follows the vocabulary, except that `tfidf`
also keeps each message's row numbers, since no message can be weighed until the IDF is known.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.labels import HAM, SPAM, side_of
from bayesgate.model.adaptive import learn_batch, running_prior
from bayesgate.model.model import Model
from bayesgate.model.settings import MOST_ROWS, ModelSettings
from bayesgate.model.textbook import Counted, TfIdf
from bayesgate.model.weights import FIRST_TOTAL
from bayesgate.tokens import Tokens
from bayesgate.tuning import SCHEME, SchemeTuning

Examples = Iterable[tuple[Tokens, bool]]

# Some milliseconds of work, whose tokens still fit the processor's cache.
_BATCH: Final = 128


def train(settings: ModelSettings, examples: Examples) -> Model:
    trainer = Trainer(settings)
    trainer.learn(examples)
    return trainer.finish()


class Trainer:
    def __init__(self, settings: ModelSettings, tuning: SchemeTuning = SCHEME) -> None:
        """Another `tuning` is for studies: no table records it."""
        # Each example's log odds from before it was learned, if the scheme learns by scoring.
        self.scores: list[float] = []
        self._model = Model(settings)
        self._model.scheme.tuning = tuning
        self._containing = np.zeros(0)  # for each row, the messages that hold its token
        self._waiting: list[Counted] = []

    def learn(self, examples: Examples) -> None:
        """The tokens are used after later ones are asked for, so they must not be made in place."""
        if not self._model.scheme.counts_presence:
            self._count_occurrences(examples)
        elif self._model.settings.scheme == "adaptive" and self._model.settings.strongest is None:
            self._learn_in_batches(examples)
        else:
            self._count_presence(examples)

    def finish(self, *, goes_on: bool = False) -> Model:
        """The model of all that was learned. Only with `goes_on` can more be learned afterwards."""
        model = self._model.copy() if goes_on else self._model
        settings, scheme, counts = model.settings, model.scheme, model.table.counts[: model.table.used]
        spam, ham = model.messages
        containing = (
            counts[:, SPAM] + counts[:, HAM] if scheme.counts_presence else self._containing[: len(counts)]
        )
        kept = (containing >= settings.min_df) & (containing <= settings.max_df * (spam + ham))
        kept &= model.highest(containing * kept, min(settings.max_features or MOST_ROWS, MOST_ROWS))
        if isinstance(scheme, TfIdf):
            scheme.count_corpus(model.table, model.totals, self._waiting, containing, kept)
        model.keep(kept)
        # With one class missing, the share says nothing about the site's mail.
        model.totals.prior = spam / (spam + ham) if spam and ham and not settings.balance_classes else 0.5
        return model

    def _learn_in_batches(self, examples: Examples) -> None:
        """Each message depends on the one before, so a thread learns while this one makes the next batch."""
        model, table, rest = self._model, self._model.table, iter(examples)
        batch = list(islice(rest, _BATCH))
        with ThreadPoolExecutor(1) as learner:
            while batch:
                keys = np.concatenate([tokens.keys for tokens, _ in batch])
                ends = np.cumsum([len(tokens.keys) for tokens, _ in batch])
                sides = np.array([side_of(is_spam) for _, is_spam in batch])
                table.reserve(len(keys))
                view, scores = model.scorer().view, np.empty(len(batch))
                places, places_ends = np.empty(len(keys), np.intp), np.empty_like(ends)
                learning = learner.submit(
                    learn_batch, keys, ends, sides, view, table.used, scores, places, places_ends
                )
                learned, batch = batch, list(islice(rest, _BATCH))
                learning.result()
                self._name_rows(learned, places, places_ends.tolist())
                self.scores += scores.tolist()
                model.totals.set_counts(view.figures[FIRST_TOTAL:].tolist())
                if model.size > MOST_ROWS:
                    model.sweep()

    def _name_rows(self, batch: Examples, places: NDArray[np.intp], ends: list[int]) -> None:
        table = self._model.table
        for (tokens, _), start, end in zip(batch, [0, *ends], ends, strict=False):
            if start < end:
                table.names += tokens.lines_at(places[start:end])
        self._model.size = table.used = table.used + ends[-1]

    def _count_presence(self, examples: Examples) -> None:
        model = self._model
        for tokens, is_spam in examples:
            model.totals.prior = running_prior(*model.messages)
            model.add(tokens, is_spam, scores=self.scores)
            if model.size > MOST_ROWS:
                model.sweep()

    def _count_occurrences(self, examples: Examples) -> None:
        model, table = self._model, self._model.table
        for tokens, is_spam in examples:
            rows, side = table.rows_of(tokens.keys), side_of(is_spam)
            table.admit(tokens, rows)
            if len(self._containing) < table.used:
                self._containing = np.pad(self._containing, (0, len(table.keys) - len(self._containing)))
            self._containing[rows] += 1
            model.totals.messages[side] += 1
            if isinstance(model.scheme, TfIdf):
                self._waiting.append((rows, tokens.occurrences.copy(), side))
            else:
                table.counts[:, side][rows] += tokens.occurrences
