"""Sort the characters that the fields treat specially, and notice words that are s p a c e d out."""

from typing import Final

import numpy as np

from bayesgate.mail.primitives import inlined_step, step
from bayesgate.mail.primitives.scan import MISSING, read_character
from bayesgate.mail.primitives.span import BLOCK, Span, first, has, matches

# FOREIGN letters may pass for Latin ones. ORNATE ones are Latin, in a form that the tokenizer does not fold.
# STYLED ones it does fold. All from VISIBLE on leave ink.
SPACING, INVISIBLE, VISIBLE, FOREIGN, ORNATE, STYLED = range(6)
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

# The kind of each code point outside ASCII. The last place is for MISSING, and the one before for all higher.
KINDS: Final = np.full(0x20000, VISIBLE, np.uint8)
KINDS[_BLANKS], KINDS[[*_INVISIBLES, MISSING]] = SPACING, INVISIBLE
for _kind, _blocks in ((FOREIGN, FOREIGN_BLOCKS), (ORNATE, ORNATE_BLOCKS), (STYLED, _STYLED_BLOCKS)):
    KINDS[[point for block in _blocks for point in block]] = _kind


@inlined_step
def read_kind(data: Span, at: int) -> tuple[int, int]:
    """The kind and the size of the character that starts with a high byte at `at`."""
    point, size = read_character(data, at)
    return int(KINDS[min(point, len(KINDS) - 2)]), size


@step
def is_ideograph(data: Span, at: int) -> bool:
    """Whether a Chinese character or a kana starts at `at`. These scripts put no space between words."""
    return has(data, at, "[\xe4-\xe9]") | has(data, at, "\xe3[\x81-\x83]")


@inlined_step
def ideograph_run(data: Span, at: int) -> int:
    """The size of the run of valid Chinese characters at `at`, up to ten of them."""
    fitting = matches(data, at, "[\xe4-\xe9]") & LEADS | matches(data, at, "[\x80-\xbf]") & FOLLOWERS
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
def has_spaced_letters(text: Span) -> bool:
    """Whether four lone letters have the same separator, and neither repeat nor count up."""
    for at in range(0, len(text), STRIDE):
        letters = matches(text, at, "[a-z]")
        lone = letters & ~(letters << 1) & ~(letters >> 1)
        starts = lone & lone >> 2 & lone >> 4 & lone >> 6 & (STARTS | (at == 0))
        while starts:
            row = text[at + first(starts) :]
            is_series = 0 <= row[2] - row[0] == row[4] - row[2] <= 1
            if IS_SEPARATOR[row[1]] and row[1] == row[3] == row[5] and not is_series:
                return True
            starts &= starts - 1
    return False
