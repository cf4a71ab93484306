"""Tell whether text of no declared type is HTML."""

from typing import Final

from bayesgate.mail.fields.characters import VISIBLE, kind_of
from bayesgate.mail.html.elements import BR, KNOWN, tag_of
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import find, key, read_name, skip_space
from bayesgate.mail.primitives.span import Span
from bayesgate.mail.primitives.steps import step
from bayesgate.mail.primitives.utf8 import read_character

DOCTYPE: Final = key(b"<!doctype")
# How far into text of no declared type to look for signs of HTML.
SNIFFED_BYTES: Final = 2048


@step
def _has_ink(text: Span) -> bool:
    at = skip_space(text, 0)
    while text[at] >= chars.HIGH:
        point, size = read_character(text, at)
        if kind_of(point) >= VISIBLE:
            break
        at = skip_space(text, at + size)
    return at < len(text)


@step
def looks_like_html(text: Span) -> bool:
    """It starts with a tag, or soon has an end tag or a <br>. An address in angle brackets is neither."""
    start = skip_space(text, 0)
    text = text[start : start + SNIFFED_BYTES]
    at = find(text, 0, chars.LESS)
    is_first = at < len(text) and not _has_ink(text[:at])
    if is_first and (
        key(text[at : at + 9]) == DOCTYPE or (text[at + 1] == chars.BANG) & (text[at + 2] == chars.DASH)
    ):
        return True
    while at < len(text):
        is_end = text[at + 1] == chars.SLASH
        name, end = read_name(text, at + 1 + is_end)
        tag = tag_of(name)
        is_whole = (text[end] == chars.GREATER) | (text[end] == chars.SLASH) | (text[end] <= chars.SPACE)
        if tag & KNOWN and is_whole and (is_first or is_end or tag == BR):
            return True
        is_first = False
        at = find(text, end, chars.LESS)
    return False
