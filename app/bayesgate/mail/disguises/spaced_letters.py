"""Join the letters of words that are s p a c e d out. Rows of grades, sizes or initials are left."""

import re
import unicodedata
from collections import Counter
from string import ascii_letters
from typing import Final

from bayesgate.mail.fields.characters import SEPARATORS, SHORTEST_WORD
from bayesgate.mail.fields.writing import WIDEST_GAP

LETTER: Final = "[A-Za-zⒶ-ⓩＡ-Ｚａ-ｚ\U0001d400-\U0001d6a3]"
GAP: Final = f"[ {re.escape(SEPARATORS)}]{{1,7}}"
# Lone letters with gaps between them. An apostrophe makes a letter part of a word, as in "it's".
ROW: Final = re.compile(
    rf"{LETTER}(?<![A-Za-z0-9À-ɏ].)(?<![A-Za-z]['’].)(?:{GAP}{LETTER}(?![A-Za-z0-9À-ɏ]|['’][a-z]))"
    f"{{{SHORTEST_WORD - 1},}}"
)
# In an outline each plain letter is `a`, each separator a space, and a character that may be a wide letter
# starts with WIDE. That rules out most lines faster than ROW does.
WIDE: Final = b"\xff"
_WIDE_LEADS: Final = b"\xe2\xef\xf0"
OUTLINE: Final = bytes.maketrans(
    f"{ascii_letters}{SEPARATORS}".encode() + _WIDE_LEADS,
    b"a" * len(ascii_letters) + b" " * len(SEPARATORS) + WIDE * len(_WIDE_LEADS),
)
# From the sign of a row to the end of its line.
SIGNS: Final = (re.compile(rb" a {1,7}a {1,7}a.*"), re.compile(WIDE + rb".*"))
GAPS: Final = re.compile(f"({GAP})")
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
    parts = GAPS.split(row[0])
    gaps = parts[1::2]
    inner = Counter(gaps).most_common(1)[0][0]
    joined = "".join(part for part in parts if part != inner)
    is_dotted = "." in inner and row.string.startswith(".", row.end())
    shortest = LONGEST_ABBREVIATION + 1 if is_dotted else SHORTEST_WORD
    words = GAPS.split(joined)[::2]
    # Two words may each be a letter shorter: B U Y  N O W.
    lengths = [len(word) for word in words if len(word) >= shortest - 1 and _is_word(word)]
    return joined if sum(lengths) >= shortest and len(inner) < WIDEST_GAP else row[0]


def join_spaced_letters(text: str) -> str:
    """The text must still have its runs of spaces."""
    data = text.encode()
    outline, pieces, done = data.translate(OUTLINE), list[bytes](), 0
    for end in sorted({found.end() for sign in SIGNS for found in sign.finditer(outline)}):
        start = data.rfind(b"\n", 0, end) + 1
        line = data[start:end].decode()
        for _ in SEPARATORS:  # each word of a row may have a separator of its own
            line, before = ROW.sub(_join, line), line
            if line == before:
                break
        pieces += data[done:start], line.encode()
        done = end
    return b"".join([*pieces, data[done:]]).decode()
