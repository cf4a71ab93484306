"""The tokens of a corpus's messages, in a given order. Learning is serial, so other processes work ahead.

They leave the tokens in shared memory, since reading them from a pipe costs as much as making them.
"""

import mmap
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import cycle
from typing import Final

from bayesgate.tokens import Tokenizer, Tokens
from bayesgate.training.corpus import Corpus, Positions
from bayesgate.training.forked import Fork
from bayesgate.training.progress import Progress

Batch = list[tuple[int, Tokens]]

_BATCH: Final = 50
# Below this many messages, a fork costs more than it saves.
_WORTH_A_FORK: Final = 2_000
# Learning keeps no more of them busy.
_PROCESSES: Final = 2
_SLOTS_A_PROCESS: Final = 2
# Several times a usual batch. What does not fit goes through the pipe.
_SLOT_BYTES: Final = 16 << 20
_ALIGNMENT: Final = 8


def tokens_at(
    corpus: Corpus, positions: Positions, tokenizer: Tokenizer, progress: Progress
) -> Iterator[tuple[int, Tokens]]:
    """Each message's tokens are valid only until the next is asked for."""

    def batch_at(start: int) -> Batch:
        return [
            (at, tokenizer.tokenize(corpus.reading(at))) for at in positions[start : start + _BATCH].tolist()
        ]

    starts = range(0, len(positions), _BATCH)
    is_worth_it = corpus.jobs != 1 and len(positions) >= _WORTH_A_FORK
    for batch in _made_ahead(batch_at, starts) if is_worth_it else map(batch_at, starts):
        yield from batch
        progress.advance(len(batch))


def _made_ahead(batch_at: Callable[[int], Batch], starts: range) -> Iterator[Batch]:
    with ExitStack() as running:
        workers = []
        for share in range(_PROCESSES):
            slots = cycle([memoryview(mmap.mmap(-1, _SLOT_BYTES)) for _ in range(_SLOTS_A_PROCESS)])
            if (fork := Fork()).is_child:
                fork.answer(map(_put, map(batch_at, starts[share::_PROCESSES]), slots), _SLOTS_A_PROCESS)
            workers.append((running.enter_context(closing(fork)), slots))
        for _, (fork, slots) in zip(starts, cycle(workers)):
            (pickled, places), slot = fork.receive(), next(slots)
            yield pickle.loads(pickled, buffers=[slot[start:end] for start, end in places])
            fork.finish_one()


def _put(batch: Batch, slot: memoryview) -> tuple[bytes, list[tuple[int, int]]]:
    """The batch without its arrays, and where in the slot each of those lies."""
    places: list[tuple[int, int]] = []

    def is_left_in_the_pickle(buffer: pickle.PickleBuffer) -> bool:
        content, used = buffer.raw(), places[-1][1] if places else 0
        start = used + -used % _ALIGNMENT
        if (end := start + len(content)) > len(slot):
            return True
        slot[start:end] = content
        places.append((start, end))
        return False

    return pickle.dumps(batch, pickle.HIGHEST_PROTOCOL, buffer_callback=is_left_in_the_pickle), places
