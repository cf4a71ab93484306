"""Join the letters of words that are s p a c e d out. Rows of grades, sizes or initials are left."""

import re
import unicodedata
from collections import Counter
from string import ascii_letters
from typing import Final

from bayesgate.mail.fields.characters import SEPARATORS, SHORTEST_WORD
from bayesgate.mail.fields.writing import WIDEST_GAP

LETTER: Final = "[A-Za-zⒶ-ⓩＡ-Ｚａ-ｚ\U0001d400-\U0001d6a3]"
SEPARATOR: Final = f"[ {re.escape(SEPARATORS)}]"
GAPS: Final = re.compile(f"({SEPARATOR}{{1,7}})")
# An apostrophe makes a letter part of a word, as in "it's".
LONE_LETTER: Final = f"{LETTER}(?![A-Za-z0-9À-ɏ]|['’][a-z])"
# Lone letters with gaps between them, less the first letter: to stop at every letter would be slow.
ROW: Final = re.compile(
    f"{SEPARATOR}(?<![A-Za-z0-9À-ɏ]..)(?<={LETTER}.)(?<![A-Za-z]['’]..){SEPARATOR}{{0,6}}{LONE_LETTER}"
    f"(?:{SEPARATOR}{{1,7}}{LONE_LETTER}){{{SHORTEST_WORD - 2},}}"
)
PRONOUNCEABLE: Final = re.compile("(?![^aeiouyscpt][^aeiouy]{2}|.*[^aeiouy]{6})(?=.*[aeiouy]).*[^aeiouy].*")
GRADES: Final = set("abcdefg")
# With a dot after each, this many letters are an abbreviation: A.S.A.P.
LONGEST_ABBREVIATION: Final = 5


def _is_word(letters: str) -> bool:
    word = unicodedata.normalize("NFKC", letters).lower()
    is_varied = len(set(word)) > 2 and not set(word) <= GRADES
    return is_varied and word not in ascii_letters and bool(PRONOUNCEABLE.fullmatch(word))


def _join(row: re.Match[str]) -> str:
    """The commonest gap is the one between letters. Any other is between words."""
    parts = GAPS.split(row.string[row.start() - 1] + row[0])
    gaps = parts[1::2]
    inner = Counter(gaps).most_common(1)[0][0]
    joined = "".join(part for part in parts if part != inner)
    is_dotted = "." in inner and row.string.startswith(".", row.end())
    shortest = LONGEST_ABBREVIATION + 1 if is_dotted else SHORTEST_WORD
    words = GAPS.split(joined)[::2]
    # Two words may each be a letter shorter: B U Y  N O W.
    lengths = [len(word) for word in words if len(word) >= shortest - 1 and _is_word(word)]
    return joined[1:] if sum(lengths) >= shortest and len(inner) < WIDEST_GAP else row[0]


def join_spaced_letters(text: str) -> str:
    """The text must still have its runs of spaces."""
    for _ in SEPARATORS:  # each word of a row may have a separator of its own
        text, before = ROW.sub(_join, text), text
        if text == before:
            break
    return text
