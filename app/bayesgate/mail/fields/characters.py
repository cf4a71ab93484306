"""Sort the characters that the fields treat specially, and notice words that are s p a c e d out."""

from typing import Final

import numpy as np

from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import MISSING
from bayesgate.mail.primitives.span import BLOCK, Span, first, matches

# FOREIGN letters may pass for Latin ones. ORNATE ones are Latin, in a form that the tokenizer does not fold.
# STYLED ones it does fold. All from VISIBLE on leave ink.
BLANK, INVISIBLE, VISIBLE, FOREIGN, ORNATE, STYLED = range(6)
FOREIGN_BLOCKS: Final = (
    range(0x250, 0x2B0),  # phonetic
    range(0x370, 0x590),  # Greek, Cyrillic, Armenian
    range(0x13A0, 0x1400),  # Cherokee
    range(0x2C80, 0x2D00),  # Coptic
    range(0xA4D0, 0xA500),  # Lisu
    range(0xAB70, 0xABC0),  # small Cherokee
)
ORNATE_BLOCKS: Final = (
    range(0x1D00, 0x1D23),  # small capitals
    range(0xA730, 0xA732),
    range(0x1F150, 0x1F16A),  # white on black
    range(0x1F170, 0x1F18A),
)
_STYLED_BLOCKS: Final = (range(0x24B6, 0x24EA), range(0xFF21, 0xFF5B), range(0x1D400, 0x1D6A4))
# Preheaders are padded with hundreds of these. Other invisible characters are left to the tokenizer.
_BLANKS: Final = [0x85, 0xA0, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F, 0x205F, 0x2800, 0x3000]
_INVISIBLES: Final = [0xAD, 0x34F, 0x61C, 0x180E, *range(0x200B, 0x2010), *range(0x2060, 0x2065), 0xFEFF]
# Bits of a block of ten three-byte characters: the lead bytes, and the others.
LEADS: Final = int("001" * 10, 2)
FOLLOWERS: Final = int("110" * 10, 2)


def _edges_and_kinds() -> tuple[list[int], list[int]]:
    kinds = np.full(0x20000, VISIBLE, np.uint8)
    kinds[_BLANKS], kinds[_INVISIBLES] = BLANK, INVISIBLE
    for kind, blocks in ((FOREIGN, FOREIGN_BLOCKS), (ORNATE, ORNATE_BLOCKS), (STYLED, _STYLED_BLOCKS)):
        for block in blocks:
            kinds[block.start : block.stop] = kind
    edges = [0, *(np.flatnonzero(np.diff(kinds)) + 1).tolist()]
    return edges, kinds[edges].tolist()


# Where each run of code points of one kind starts, and that kind.
EDGES, KINDS = map(np.array, _edges_and_kinds())


@step
def kind_of(point: int) -> int:
    """For a code point outside ASCII, or MISSING."""
    low, count = 0, len(EDGES)
    while count > 1:
        half = count >> 1
        low += half * (EDGES[low + half] <= point)
        count -= half
    return INVISIBLE if point == MISSING else int(KINDS[low])


@step
def is_ideograph(data: Span, at: int) -> bool:
    """Whether a Chinese character or a kana starts at `at`. These scripts put no space between words."""
    lead = data[at]
    return ((lead >= 0xE4) & (lead <= 0xE9)) | (
        (lead == 0xE3) & (data[at + 1] >= 0x81) & (data[at + 1] <= 0x83)
    )


@step
def ideograph_run(data: Span, at: int) -> int:
    """The size of the run of valid Chinese characters at `at`, up to ten of them."""
    fitting = matches(data, at, 0xE4, 0xE9) & LEADS | matches(data, at, chars.HIGH, 0xBF) & FOLLOWERS
    return first(~fitting) // 3 * 3


# What stands between the letters of such a word, beside spaces.
SEPARATORS: Final = "._-*|/~+"
SHORTEST_WORD: Final = 4
LONGEST_PARTING: Final = 3  # of separators between two Chinese characters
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
def has_spaced_letters(text: Span) -> bool:
    for at in range(0, len(text), STRIDE):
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
