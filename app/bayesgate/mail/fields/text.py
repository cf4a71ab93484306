"""Add the text of a body to a reading: its words to a field, and its URLs to the links."""

from typing import Final

import numpy as np

from bayesgate.mail.fields.links import HTTP, HTTPS, add_link
from bayesgate.mail.fields.writing import add_gap, append
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import find_between, is_digit, is_letter, key
from bayesgate.mail.primitives.span import BLOCK, Span, copy, first, matches, span_of
from bayesgate.mail.primitives.steps import step
from bayesgate.mail.workspace import HIDDEN_END, MAX_END, TEXT, TEXT_END, Field, Workspace

WWW: Final = key(b"www")
ENDS_SENTENCE: Final = np.array([byte in b".,;:!?')]" for byte in range(256)])


@step
def _next_url(text: Span, at: int) -> int:
    """Where the next http://, https:// or www. starts."""
    start = at
    while at < len(text):
        hits = matches(text, at, chars.COLON, chars.COLON) & matches(text, at + 1, chars.SLASH, chars.SLASH)
        letters = matches(text, at, chars.W, chars.W) | matches(text, at, chars.UPPER_W, chars.UPPER_W)
        hits |= letters & matches(text, at + 1, chars.DOT, chars.DOT)
        if hits == 0:
            at += BLOCK
            continue
        at += first(hits)
        if text[at] == chars.COLON:
            begin = at - 5 if text[at - 1] | chars.LOWER == chars.S else at - 4
            scheme = key(text[begin:at])
            is_url = ((scheme == HTTP) | (scheme == HTTPS)) & (text[at + 2] == chars.SLASH)
            is_url &= text[at + 3] > chars.SPACE
        else:
            begin = at - 2
            is_url = key(text[begin : at + 1]) == WWW and not is_letter(text[begin - 1])
            is_url &= (text[begin - 1] != chars.AT) & (is_letter(text[at + 2]) | is_digit(text[at + 2]))
        if is_url and begin >= start:
            return begin
        at += 1
    return len(text)


@step
def _url_end(text: Span, at: int) -> int:
    """A URL runs to the first byte that it cannot hold, less the punctuation of the sentence around it."""
    while True:
        stops = ~matches(text, at, chars.HASH, chars.TILDE) & ~matches(text, at, chars.BANG, chars.BANG)
        stops |= matches(text, at, chars.LESS, chars.LESS) | matches(text, at, chars.GREATER, chars.GREATER)
        at += first(stops)
        if first(stops) < BLOCK:
            break
    while ENDS_SENTENCE[text[at - 1]]:
        at -= 1
    return at


@step
def _add_words(space: Workspace, field: Field, text: Span, is_seen: bool) -> int:
    """Gives how much of the text there was room for."""
    at = 0
    while at < len(text) and field.used < field.limit:
        start = _next_url(text, at)
        at += append(field, text[at:start], chars.LF)
        if at < start or start == len(text):
            break
        at = _url_end(text, start)
        if is_seen:
            add_link(space, text[start:at])
        add_gap(field, chars.SPACE)
    return at


@step
def set_supplement(field: Field, is_supplement: bool) -> None:
    """Start or end a stretch that is no part of the identity."""
    if field.in_supplement != is_supplement and not field.is_full:
        data = span_of(field.data)
        field.used -= (data[field.used - 1] == chars.SPACE) | (data[field.used - 1] == chars.LF)
        data[field.used] = chars.FORM_FEED
        field.used += 1
        field.in_supplement = is_supplement


@step
def ending(field: Field) -> Span:
    """The last MAX_END bytes, from the start of a character."""
    data = span_of(field.data)[: field.used]
    at = max(field.used - MAX_END, 0)
    return data[min(find_between(data, at, 0, chars.HIGH - 1), find_between(data, at, 0xC0, 0xFF)) :]


@step
def add_text(space: Workspace, which: int, text: Span) -> None:
    """Add to TEXT or HIDDEN. The end of what does not fit is kept, lest padding push spam out."""
    field = space.fields[which]
    at = 0 if field.is_full else _add_words(space, field, text, which == TEXT)
    if field.is_full or field.used >= field.limit:
        set_supplement(field, True)
        field.is_full = True
        field = space.fields[TEXT_END if which == TEXT else HIDDEN_END]
        if field.used > 2 * MAX_END:
            field.used = copy(span_of(field.data), ending(field))
        add_gap(field, chars.LF)
        _add_words(space, field, text[max(at, len(text) - 2 * MAX_END) :], which == TEXT)
