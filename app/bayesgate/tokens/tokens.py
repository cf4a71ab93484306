"""The distinct tokens of one message. Their names are spelled out only when someone asks."""

from collections.abc import Mapping
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import write_character
from bayesgate.mail.primitives.span import copy, span_of
from bayesgate.tokens.folding import CODE_MASK
from bayesgate.tokens.keys import HIDDEN_PREFIX, SALT, is_hidden, keys_of
from bayesgate.tokens.splitting import OCCURRENCES, merge_repeats
from bayesgate.tokens.stems import stems

_MOST_NAMES: Final = 32_768  # half of the slots that merging has
_PREFIX: Final = np.frombuffer(HIDDEN_PREFIX, np.uint8)


class Tokens:
    """`keys` are distinct and in first-seen order: the fields, the body, the origin, the hidden text."""

    __slots__ = ("_are_stems", "_spans", "_text", "keys")

    def __init__(
        self,
        keys: NDArray[np.uint64],
        spans: NDArray[np.int32],
        text: NDArray[np.int32] | bytes,
        are_stems: bool = False,
    ) -> None:
        self.keys = keys
        self._spans = spans
        self._text = text  # folded text; or lines of names, and then a span starts with a line's number
        self._are_stems = are_stems  # the keys are of the stems of what the text spells

    @classmethod
    def from_names(cls, occurrences: Mapping[str, int]) -> "Tokens":
        lines = "\n".join([*occurrences, ""]).encode()
        return cls.from_lines(lines, np.fromiter(occurrences.values(), np.int32))

    @classmethod
    def from_lines(cls, lines: bytes, occurrences: NDArray[np.int32]) -> "Tokens":
        """Names that are the same are merged."""
        spans = np.empty((len(occurrences), OCCURRENCES + 1), np.int32)
        spans[:, 0], spans[:, OCCURRENCES] = np.arange(len(spans)), occurrences
        return cls(*_merged(keys_of(lines), spans), lines)

    def stemmed(self) -> "Tokens":
        if isinstance(self._text, bytes):
            return Tokens.from_lines(stems.stem_lines(self.lines()), self.occurrences)
        while True:
            keys, unknown = stems.stem_keys(self.keys, self._spans, self._text)
            if not len(unknown):
                return Tokens(*_merged(keys, self._spans.copy()), self._text, are_stems=True)
            stems.remember(self.lines_at(unknown))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def occurrences(self) -> NDArray[np.int32]:
        return self._spans[:, OCCURRENCES]

    def copy(self) -> "Tokens":
        text = self._text if isinstance(self._text, bytes) else self._text.copy()
        return Tokens(self.keys.copy(), self._spans.copy(), text, self._are_stems)

    def at(self, places: NDArray[np.intp]) -> "Tokens":
        return Tokens(self.keys[places], self._spans[places], self._text, self._are_stems)

    def names(self) -> list[str]:
        return self.lines().decode().split("\n")[:-1]

    def lines(self) -> bytes:
        """The names in UTF-8, each ended by a line feed."""
        return self.lines_at(np.arange(len(self.keys)))

    def lines_at(self, places: NDArray[np.intp]) -> bytes:
        if isinstance(self._text, bytes):
            names = self._text.splitlines(keepends=True)
            return b"".join(map(names.__getitem__, self._spans[places, 0].tolist()))
        lines = np.empty(32 * len(places) + 512, np.uint8)
        while (size := _spell(self._text, self.keys, self._spans, places, lines)) < 0:
            lines = np.empty(4 * len(lines), np.uint8)
        return stems.stem_lines(lines[:size].tobytes()) if self._are_stems else lines[:size].tobytes()


def _merged(
    keys: NDArray[np.uint64], spans: NDArray[np.int32]
) -> tuple[NDArray[np.uint64], NDArray[np.int32]]:
    count = merge_repeats(keys, spans, ((len(keys), _MOST_NAMES),), SALT, True)
    return keys[:count], spans[:count]


@compiled
def _spell(
    text: NDArray[np.int32],
    keys: NDArray[np.uint64],
    spans: NDArray[np.int32],
    places: NDArray[np.intp],
    lines: NDArray[np.uint8],
) -> int:
    """Write the name at each place in UTF-8 on a line; return how many bytes, or -1 for too little room."""
    out, size = span_of(lines), 0
    for place in places:
        row = np.uint64(place)
        for column in (0, 2):
            if spans[row, column] < spans[row, column + 1]:
                if is_hidden(keys[row]):
                    size += copy(out[size:], span_of(_PREFIX))
                for at in range(spans[row, column], spans[row, column + 1]):
                    size = write_character(out, size, text[np.uint64(at)] & CODE_MASK)
                out[size] = chars.LF if column else chars.SPACE
                size += out[size - 1] != chars.COLON
    return size if size < len(out) else -1
