"""The tokens of a corpus's messages, in a given order. Learning is serial, so other processes work ahead."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Final

from bayesgate.tokens import Tokenizer, Tokens
from bayesgate.training.corpus import Corpus, Positions
from bayesgate.training.forked import Fork
from bayesgate.training.progress import Progress

_BATCH: Final = 20
# Below this many messages, a fork costs more than it saves.
_WORTH_A_FORK: Final = 2_000
# Learning keeps no more of them busy.
_PROCESSES: Final = 2


def tokens_at(
    corpus: Corpus, positions: Positions, tokenizer: Tokenizer, progress: Progress
) -> Iterator[tuple[int, Tokens]]:
    starts = range(0, len(positions), _BATCH)

    def batch_at(start: int) -> list[tuple[int, Tokens]]:
        return [
            (at, tokenizer.tokenize(corpus.reading(at))) for at in positions[start : start + _BATCH].tolist()
        ]

    count = 0 if corpus.jobs == 1 or len(positions) < _WORTH_A_FORK else _PROCESSES
    with ExitStack() as running:
        forks = []
        for share in range(count):
            if (fork := Fork()).is_child:
                fork.answer(map(batch_at, starts[share::count]))
            forks.append(running.enter_context(closing(fork)))
        for number, start in enumerate(starts):
            batch = forks[number % count].receive() if forks else batch_at(start)
            yield from batch
            progress.advance(len(batch))
