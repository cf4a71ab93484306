"""Train on a whole corpus, and get a held-out result from the same pass.

When the older messages have been learned, the process forks. The child ends its training there and
scores the newest messages, while the parent goes on to learn them. So each message is learned once,
and under every scheme the result is that of `evaluate`.
"""

import json
import os
import traceback
from collections.abc import Iterator
from typing import Any

from bayesgate.errors import UnavailableError
from bayesgate.model import Model, ModelSettings, train
from bayesgate.tokens import Tokens
from bayesgate.training import order
from bayesgate.training.corpus import Corpus
from bayesgate.training.evaluation import Evaluation, examples_at
from bayesgate.training.progress import Progress


def train_corpus(
    corpus: Corpus, settings: ModelSettings, threshold: float, progress: Progress
) -> tuple[Model, dict[str, Any]]:
    """The model and its provenance, whose `evaluation` is None if a class is too small to hold any out."""
    corpus.require_both_classes()
    progress.begin("Learning", len(corpus.is_spam))
    model, figures = _train_and_try(corpus, settings, threshold, progress)
    return model, {
        "trained": corpus.classes(),
        "sources": corpus.inputs.names,
        "input": corpus.summary(),
        "date_range": corpus.date_range(),
        "evaluation": figures,
    }


def _train_and_try(
    corpus: Corpus, settings: ModelSettings, threshold: float, progress: Progress
) -> tuple[Model, dict[str, Any] | None]:
    older, newer = order.split_by_time(corpus, order.HELD_OUT_SHARE)
    if not all(corpus.classes(newer).values()):
        return train(settings, examples_at(corpus, order.interleaved(corpus), settings, progress)), None
    twin = _Twin()

    def examples() -> Iterator[tuple[Tokens, bool]]:
        yield from examples_at(corpus, older, settings, progress)
        twin.fork()
        if not twin.is_me:
            yield from examples_at(corpus, newer, settings, progress)

    with twin:
        model = train(settings, examples())
        if twin.is_me:
            evaluation = Evaluation(corpus, threshold, Progress())
            evaluation.held_out(model, older, newer)
            twin.answer(evaluation.figures())
    return model, twin.wait()


class _Twin:
    """A copy of this process, which gives one answer and never gets past the `with` block."""

    def __init__(self) -> None:
        self._pid: int | None = None
        self._reading, self._writing = os.pipe()

    @property
    def is_me(self) -> bool:
        return self._pid == 0

    def fork(self) -> None:
        self._pid = os.fork()

    def answer(self, figures: dict[str, Any]) -> None:
        with open(self._writing, "w") as pipe:
            json.dump(figures, pipe)

    def wait(self) -> dict[str, Any]:
        assert self._pid
        with open(self._reading) as pipe:
            answer = pipe.read()
        if os.waitpid(self._pid, 0)[1]:
            raise UnavailableError("the process that scores the held-out messages failed or was killed")
        return dict(json.loads(answer))

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if self.is_me:
            if isinstance(error, Exception):
                traceback.print_exception(error)
            os._exit(error is not None)
        os.close(self._writing)
