"""The tokens of a corpus's messages, in a given order. Learning is serial, so other processes work ahead.

They leave the tokens in shared memory, since reading them from a pipe costs as much as making them.
"""

import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import cycle
from typing import Any, Final

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bayesgate.tokens import Tokenizer, Tokens
from bayesgate.tokens.splitting import OCCURRENCES
from bayesgate.training.corpus import Corpus, Positions
from bayesgate.training.forked import Fork
from bayesgate.training.progress import Progress

# Where a message's tokens end in a slot, where its text ends, and whether the tokens are stems.
_Place = tuple[int, int, bool]

_BATCH: Final = 100
# Below this many messages, a fork costs more than it saves.
_WORTH_A_FORK: Final = 2_000
# Learning keeps no more of them busy.
_PROCESSES: Final = 2
_SLOTS_A_PROCESS: Final = 2
# Several times a usual batch. What does not fit goes through the pipe.
_SLOT_TOKENS: Final = 400_000
_CHARACTERS_A_TOKEN: Final = 6
# With two cores, the learning process must keep one to itself.
_NICENESS: Final = 10


def tokens_at(
    corpus: Corpus, positions: Positions, tokenizer: Tokenizer, progress: Progress
) -> Iterator[tuple[int, Tokens]]:
    """Each message's tokens are valid only until the next is asked for."""

    def batch_at(start: int) -> Iterator[Tokens]:
        return (
            tokenizer.tokenize_in_place(corpus.reading(at))
            for at in positions[start : start + _BATCH].tolist()
        )

    starts = range(0, len(positions), _BATCH)
    is_worth_it = corpus.jobs != 1 and len(positions) >= _WORTH_A_FORK
    batches = _made_ahead(batch_at, starts) if is_worth_it else map(batch_at, starts)
    for batch, start in zip(batches, starts, strict=True):
        chosen = positions[start : start + _BATCH].tolist()
        yield from zip(chosen, batch, strict=True)
        progress.advance(len(chosen))


def _shared(count: int, kind: DTypeLike) -> NDArray[Any]:
    return np.frombuffer(mmap.mmap(-1, count * np.dtype(kind).itemsize), kind)


class _Slot:
    """Room for one batch, in memory that a fork shares."""

    def __init__(self) -> None:
        self._keys = _shared(_SLOT_TOKENS, np.uint64)
        self._spans = _shared(_SLOT_TOKENS, (np.int32, OCCURRENCES + 1))
        self._text = _shared(_SLOT_TOKENS * _CHARACTERS_A_TOKEN, np.int32)

    def put(self, batch: Iterator[Tokens]) -> list[_Place | Tokens]:
        places: list[_Place | Tokens] = []
        row = character = 0
        for tokens in batch:
            keys, spans, text, are_stems = tokens.parts()
            end, text_end = row + len(keys), character + len(text)
            if isinstance(text, bytes) or end > len(self._keys) or text_end > len(self._text):
                places.append(tokens.copy())
                continue
            self._keys[row:end], self._spans[row:end], self._text[character:text_end] = keys, spans, text
            places.append((end, text_end, are_stems))
            row, character = end, text_end
        return places

    def take(self, places: list[_Place | Tokens]) -> Iterator[Tokens]:
        row = character = 0
        for place in places:
            if isinstance(place, Tokens):
                yield place
                continue
            end, text_end, are_stems = place
            yield Tokens(self._keys[row:end], self._spans[row:end], self._text[character:text_end], are_stems)
            row, character = end, text_end


def _made_ahead(batch_at: Callable[[int], Iterator[Tokens]], starts: range) -> Iterator[Iterator[Tokens]]:
    with ExitStack() as running:
        workers = []
        for share in range(_PROCESSES):
            slots = cycle([_Slot() for _ in range(_SLOTS_A_PROCESS)])
            if (fork := Fork()).is_child:
                os.nice(_NICENESS)
                fork.answer(map(_Slot.put, slots, map(batch_at, starts[share::_PROCESSES])), _SLOTS_A_PROCESS)
            workers.append((running.enter_context(closing(fork)), slots))
        for _, (fork, slots) in zip(starts, cycle(workers)):
            yield next(slots).take(fork.receive())
            fork.finish_one()
