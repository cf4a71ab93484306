"""Tell cheaply whether a field may hold a word that is s p a c e d out."""

from typing import Final

import numpy as np

from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.span import BLOCK, Span, first, matches
from bayesgate.mail.primitives.steps import step

# What stands between the letters of such a word, beside spaces.
SEPARATORS: Final = "._-*|/~+"
SHORTEST_WORD: Final = 4
# Blocks overlap by such a word and the byte on each side of it.
STRIDE: Final = BLOCK - 2 * SHORTEST_WORD
STARTS: Final = ((1 << STRIDE) - 1) << 1
IS_SEPARATOR: Final = np.array([chr(byte) in f" {SEPARATORS}" for byte in range(256)])


@step
def _may_be_word(text: Span, at: int) -> bool:
    """Whether the four lone letters from `at` on have the same separator, and neither repeat nor count up."""
    separator = text[at + 1]
    is_even = IS_SEPARATOR[separator] & (text[at + 3] == separator) & (text[at + 5] == separator)
    step_one, step_two = text[at + 2] - text[at], text[at + 4] - text[at + 2]
    return bool(is_even) and not (step_one == step_two and 0 <= step_one <= 1)


@step
def _may_be_chinese_word(text: Span, at: int) -> bool:
    """The same for Chinese characters, each of which takes four bytes with its separator."""
    separator = text[at + 3]
    return bool(IS_SEPARATOR[separator]) & (text[at + 7] == separator) & (text[at + 11] == separator)


@step
def has_spaced_letters(text: Span) -> bool:
    for at in range(0, len(text), STRIDE):
        leads = matches(text, at, 0xE4, 0xE9)
        starts = leads & leads >> 4 & leads >> 8
        while starts:
            if _may_be_chinese_word(text, at + first(starts)):
                return True
            starts &= starts - 1
        letters = matches(text, at, chars.A, chars.Z) | matches(
            text, at, chars.A - chars.LOWER, chars.Z - chars.LOWER
        )
        lone = letters & ~(letters << 1) & ~(letters >> 1)
        starts = lone & lone >> 2 & lone >> 4 & lone >> 6 & (STARTS | (at == 0))
        while starts:
            if _may_be_word(text, at + first(starts)):
                return True
            starts &= starts - 1
    return False
