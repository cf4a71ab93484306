"""Turn UTF-8 into plain lower-case characters, each tagged with the part it plays in a word.

Full-width and styled letters become plain ones, invisible characters and stray combining marks
vanish, and a letter followed by its accent becomes the accented letter.
"""

import functools
import re
import unicodedata
from typing import Any, Final

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from bayesgate.mail.fields.characters import LONGEST_PARTING, SEPARATORS
from bayesgate.mail.primitives import step
from bayesgate.mail.primitives.span import Span

# A folded character is `kind << KIND_SHIFT | code point`.
KIND_SHIFT: Final = 24
CODE_MASK: Final = (1 << KIND_SHIFT) - 1
GAP: Final = 0
JOINER: Final = 1  # part of a word only between two letters: don't, example.com
SYMBOL: Final = 2  # a token by itself
IDEOGRAPH: Final = 3  # of a script that does not put spaces between its words
LETTER: Final = 4
# These kinds are resolved by `fold` and never leave it.
_INVISIBLE: Final = 5
_ACCENT: Final = 6
_SEVERAL: Final = 7  # in place of the code point, an offset into the expansions

SPARE_ROOM: Final = 32  # left by `fold` for the longest expansion and the gaps

_SEPARATORS: Final = tuple(SEPARATORS.encode())
_LOOKALIKES: Final = {"’": "'", "‐": "-", "‑": "-", "İ": "i", "ς": "σ"}
_KIND_OF_CATEGORY: Final = {"Sc": SYMBOL, "So": SYMBOL, "Cf": _INVISIBLE, "Me": _INVISIBLE} | dict.fromkeys(
    ("Lu", "Ll", "Lt", "Lm", "Lo", "Mn", "Mc", "Nd", "Nl", "No"), LETTER
)
_THAI_LAO_AND_KANA: Final = "[\u0e00-\u0eff\u3005-\u3007\u3040-\u30ff]"  # their letters count as ideographs
# These overrule the category, and the later the earlier.
_MEMBERS: Final = {
    IDEOGRAPH: "[\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3]",  # Han and Hangul
    # The marks that any script may use. A script's own vowel signs are letters.
    _ACCENT: "[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\u3099\u309a"
    "\ufe00-\ufe0f\ufe20-\ufe2f]",
    # Blank, although Unicode classes them as letters, marks or symbols.
    _INVISIBLE: "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180d\u180f\u3164\uffa0]",
    JOINER: "[.'_-]",
    SYMBOL: "[!%]",
    GAP: "[\u2800\ufffc\ufffd]",
}
# Past the table lie rare ideographs, up to _HAN_END, and then nothing that can be read.
_TABLE_END: Final = 0x20000
_HAN_END: Final = 0x40000
_HAN: Final = IDEOGRAPH << KIND_SHIFT
_PRIVATE_START: Final = 0xF0000

Text = NDArray[np.int32]


def _tagged(every: str) -> list[int]:
    """Each character with its kind, or a space if it is not assigned."""
    categories = map(unicodedata.category, every)
    kinds = [-1 if name in ("Cn", "Co", "Cs") else _KIND_OF_CATEGORY.get(name, GAP) for name in categories]
    for code in map(ord, re.findall(_THAI_LAO_AND_KANA, every)):
        kinds[code] = IDEOGRAPH if kinds[code] == LETTER else kinds[code]
    for kind, members in _MEMBERS.items():
        for code in map(ord, re.findall(members, every)):
            kinds[code] = kind
    return [ord(" ") if kind < 0 else kind << KIND_SHIFT | code for code, kind in enumerate(kinds)]


@functools.cache
def _tables() -> tuple[Text, Text, NDArray[np.int64]]:
    """Folded characters by code point; runs of them, ended by 0; and letter << 42 | accent << 21 | both."""
    every = "".join(map(chr, range(_TABLE_END)))
    characters, expansions, compositions = _tagged(every), list[int](), []
    for code, character in enumerate(every):
        if not (parts := unicodedata.decomposition(character).split()) and character.lower() == character:
            continue
        if len(parts) == 2 and not parts[0].startswith("<"):
            compositions.append(int(parts[0], 16) << 42 | int(parts[1], 16) << 21 | code)
        plain = unicodedata.normalize("NFKC", character).lower()
        folded = [characters[at] if at < _TABLE_END else _HAN | at for at in map(ord, plain)]
        if len(folded) == 1:
            characters[code] = folded[0]
        # Spelling out a sign such as ™ would glue its letters to the word before it.
        elif unicodedata.category(character).startswith("L"):
            characters[code] = _SEVERAL << KIND_SHIFT | len(expansions)
            expansions += [*(each for each in folded if each >> KIND_SHIFT <= LETTER), 0]
    for character, plain in _LOOKALIKES.items():
        characters[ord(character)] = characters[ord(plain)]
    return np.array(characters, np.int32), np.array(expansions, np.int32), np.array(sorted(compositions))


@overload(_tables)  # type: ignore[untyped-decorator]
def _tables_as_constants() -> Any:
    """They are kept with the machine code, which spares every start the making of them."""
    characters, expansions, compositions = _tables()
    return lambda: (characters, expansions, compositions)


@step
def fold(text: Span, folded: Text, length: int, is_parted: bool) -> int:
    """Add to `folded` from `length` on, as far as it has room, and return the new length. Two gaps follow it.

    If the text `is_parted`, separators between two ideographs are dropped.
    """
    characters, expansions, compositions = _tables()
    room, size, at = len(folded) - SPARE_ROOM, len(text), 0
    while at < size and length < room:
        code = text[at]
        at += 1
        if code < 0x80:
            folded[np.uint64(length)] = characters[np.uint64(code)]
            length += 1
            continue
        following = 1 if code < 0xE0 else 2 if code < 0xF0 else 3
        if at + following > size:
            break
        code &= 0x3F >> following
        for _ in range(following):
            code = code << 6 | text[at] & 0x3F
            at += 1
        if code < _TABLE_END:
            character = np.int64(characters[np.uint64(code)])
        elif code < _HAN_END:
            character = np.int64(_HAN | code)
        else:
            character = np.int64(_INVISIBLE << KIND_SHIFT if code < _PRIVATE_START else 0x20)
        kind = character >> KIND_SHIFT
        if is_parted and kind == IDEOGRAPH:
            start = length
            while start > max(length - LONGEST_PARTING, 1) and folded[start - 1] & CODE_MASK in _SEPARATORS:
                start -= 1
            length = start if start and folded[start - 1] >> KIND_SHIFT == IDEOGRAPH else length
        if kind <= LETTER:
            folded[np.uint64(length)] = character
            length += 1
        elif kind == _SEVERAL:
            offset = character & CODE_MASK
            while expansions[offset]:
                folded[length] = expansions[offset]
                length += 1
                offset += 1
        elif kind == _ACCENT and length:
            wanted = np.int64(folded[length - 1] & CODE_MASK) << 21 | character & CODE_MASK
            low, high = 0, len(compositions) - 1
            while low < high:
                middle = (low + high) >> 1
                if compositions[middle] >> 21 < wanted:
                    low = middle + 1
                else:
                    high = middle
            if compositions[low] >> 21 == wanted:
                accented = characters[compositions[low] & 0x1FFFFF]
                if accented >> KIND_SHIFT <= LETTER:
                    folded[length - 1] = accented
    folded[length] = folded[length + 1] = 0x20
    return length
