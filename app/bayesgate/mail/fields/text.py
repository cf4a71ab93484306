"""Add the text of a body to a reading: its words to a field, and its URLs to the links.

A link that only leads through another site also gives, or becomes, its target.
"""

from typing import Final

import numpy as np

from bayesgate.mail.fields.writing import add_gap, append, start_value
from bayesgate.mail.mime.transfer import unescape
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import (
    MISSING,
    find,
    find_between,
    find_pair,
    is_digit,
    is_letter,
    key,
    look_up,
    read_name,
    table_of,
)
from bayesgate.mail.primitives.span import BLOCK, Span, copy, first, matches, span_of
from bayesgate.mail.workspace import (
    HIDDEN_END,
    LINKS,
    MAX_END,
    MAX_LIST,
    MORE_LINKS,
    PUNYCODE,
    TEXT,
    TEXT_END,
    Field,
    Workspace,
)

# A link's host and the start of its path say what it is. Once the field is half full, the host must do.
MAX_LINK: Final = 256
MAX_LATE_LINK: Final = 64
# How much of a link is searched for another, and how many links deep.
MAX_WRAPPER: Final = 1024
MAX_WRAPPERS: Final = 3
HTTP, HTTPS, XN = key(b"http"), key(b"https"), key(b"xn")
# `://` as it is written inside another link, and the escape that this shows.
ESCAPES: Final = table_of({"%3a%2f": chars.PERCENT, "%3a//": chars.PERCENT, "-3a__": chars.DASH, "://": 0})
# The first or second name in the hosts of services that rewrite every link in a site's mail. They say
# nothing about the sender. Any other wrapper is kept, or `?url=` would hide a spammer's own host.
REWRITERS: Final = table_of(dict.fromkeys(["safelinks", "urldefense", "linkprotect", "secure-web"], 1))


@step
def _host_start(link: Span) -> int:
    return find(link[:8], 0, chars.SLASH) + 2


@step
def _is_rewritten(link: Span) -> bool:
    name, end = read_name(link, _host_start(link))
    second = read_name(link, end + 1)[0] if link[end] == chars.DOT else name
    return max(look_up(REWRITERS, name), look_up(REWRITERS, second)) != MISSING


@step
def _decode_target(rest: Span, escape: int, out: Span) -> int:
    """`rest` runs from the start of the target to the end of its wrapper."""
    if escape == 0:
        end = find_pair(rest, 0, chars.UNDERSCORE, chars.SEMICOLON)
        return copy(out, rest[: end - 1 if end < len(rest) else find(rest, 0, chars.AMPERSAND)])
    size = copy(out, rest[: find(rest, 0, chars.AMPERSAND)])
    if escape == chars.DASH:  # Proofpoint's code, in which an underscore is a slash
        for at in range(size):
            out[at] = chars.SLASH if out[at] == chars.UNDERSCORE else out[at]
    return unescape(out[:size], out, escape)


@step
def _target(link: Span, out: Span) -> Span:
    """The first link inside this one, decoded into `out`, where the link itself may be. Empty if none."""
    at = find_pair(link, 8, chars.T, chars.P)
    while at < len(link):
        end = at + 2 + (link[at + 2] == chars.S)
        if key(link[at - 2 : at + 2]) == HTTP:
            for size in (3, 5, 6):
                escape = look_up(ESCAPES, key(link[end : end + size]))
                if escape != MISSING:
                    return out[: _decode_target(link[at - 2 :], escape, out)]
        at = find_pair(link, end, chars.T, chars.P)
    return out[:0]


@step
def _write_link(field: Field, link: Span) -> None:
    start_value(field, chars.LF, MAX_LINK if field.used < MAX_LIST // 2 else MAX_LATE_LINK, MAX_LIST)
    append(field, link, chars.SPACE)
    host = link[: find(link, _host_start(link), chars.SLASH)]
    dashes = find_pair(host, 0, chars.DASH, chars.DASH)
    field.suspicions |= PUNYCODE * (dashes < len(host) and key(host[dashes - 2 : dashes]) == XN)


@step
def add_link(space: Workspace, link: Span) -> None:
    which = MORE_LINKS if space.fields[TEXT].in_supplement else LINKS
    link = link[:MAX_WRAPPER]
    for _ in range(MAX_WRAPPERS):
        is_rewritten = _is_rewritten(link)
        # Decoding may overwrite the link, so one that is kept is written first.
        if not is_rewritten:
            _write_link(space.fields[which], link)
            which = MORE_LINKS
        target = _target(link, span_of(space.target))
        if len(target) == 0:
            if is_rewritten:
                _write_link(space.fields[which], link)
            return
        link = target
    _write_link(space.fields[which], link)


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
