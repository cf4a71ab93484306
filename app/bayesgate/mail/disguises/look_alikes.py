"""Turn letters that only pass for Latin ones into those. Honest Russian or Greek is left as it is."""

import re
import unicodedata
from functools import cache
from typing import Final

from bayesgate.mail.fields.characters import FOREIGN_BLOCKS, ORNATE_BLOCKS


def _character_set(blocks: tuple[range, ...]) -> str:
    return "".join(f"{chr(block.start)}-{chr(block.stop - 1)}" for block in blocks)


# Unicode's list lacks these, which text generators use, or gives them only by way of a third letter.
EXTRAS: Final = dict(zip("εєηωχғǫꞯκϰкⲕꮶмꮇ", "eenwxfqqkkkkkmm", strict=True))
ODD: Final = _character_set(FOREIGN_BLOCKS + ORNATE_BLOCKS) + "".join(EXTRAS)
# A word with an odd letter in it.
ODD_WORD: Final = re.compile(f"(?<![A-Za-z])[A-Za-z]*+[{ODD}][A-Za-z{ODD}]*")
LATIN_LETTER: Final = re.compile(f"[A-Za-zɐ-ʯ{_character_set(ORNATE_BLOCKS)}]")
# As in TNFα and κB. Omicron is no such symbol.
SCIENTIFIC: Final = re.compile("[A-Z]*[α-ξπ-ω][A-Z]*")
ORNATE_NAME: Final = re.compile(r"(?:LATIN LETTER SMALL CAPITAL|NEGATIVE \w+ LATIN CAPITAL LETTER) ([A-Z])")


def _by_name(letter: str) -> str | None:
    named = ORNATE_NAME.fullmatch(unicodedata.name(letter, "")) if len(letter) == 1 else None
    return named[1].lower() if named else None


@cache
def _latin(letter: str) -> str:
    """The ASCII letter that it passes for, or else itself."""
    if known := letter if letter.isascii() else EXTRAS.get(letter) or _by_name(letter):
        return known
    # Slow to import, and few messages need it.
    from confusable_homoglyphs import confusables  # type: ignore[import-untyped]

    found = confusables.is_confusable(letter)
    alike: list[str] = [each["c"] for each in found[0]["homoglyphs"]] if found else []
    for other in alike:
        if len(other) == 1 and other.isascii() and other.isalpha():
            return "I" if other == "l" and letter.isupper() else other
    return next(filter(None, map(_by_name, alike)), letter)  # some pass for a small capital


def fold_look_alikes(text: str) -> str:
    """A word is folded only if that makes all of it ASCII.

    It must also be half Latin already, unless words with some Latin outnumber the plainly foreign ones.
    """
    plain = {word: "".join(map(_latin, word)) for word in set(ODD_WORD.findall(text))}
    foreign = sum(not folded.isascii() for folded in plain.values())
    latin = {
        word: len(LATIN_LETTER.findall(word))
        for word, folded in plain.items()
        if folded.isascii() and not SCIENTIFIC.fullmatch(word)
    }
    is_disguised = sum(map(bool, latin.values())) > foreign
    chosen = {word: plain[word] for word, count in latin.items() if is_disguised or 2 * count >= len(word)}
    return ODD_WORD.sub(lambda word: chosen.get(word[0], word[0]), text) if chosen else text
