"""Turn HTML into the text that a reader sees, in one pass and with no tree."""

from typing import Final

from bayesgate.mail.fields import VISIBLE, appearance
from bayesgate.mail.html.elements import (
    BODY,
    BR,
    BREAKS,
    KNOWN,
    RAW,
    ROOT,
    STYLE,
    TABLE,
    VOID,
    close_element,
    close_implied,
    open_element,
    present_look,
    start_document,
    tag_of,
)
from bayesgate.mail.html.entities import write_unescaped
from bayesgate.mail.html.start_tag import read_start_tag
from bayesgate.mail.html.styles import GONE, TINY, is_hidden
from bayesgate.mail.html.stylesheet import read_stylesheet
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import find, find_pair, is_letter, key, read_name, skip_space
from bayesgate.mail.primitives.span import Span, span_of
from bayesgate.mail.primitives.steps import step
from bayesgate.mail.primitives.utf8 import read_character
from bayesgate.mail.workspace import LINKS, Workspace

DOCTYPE: Final = key(b"<!doctype")
# How far into text of no declared type to look for signs of HTML.
SNIFFED_BYTES: Final = 2048


@step
def _has_ink(text: Span) -> bool:
    at = skip_space(text, 0)
    while text[at] >= chars.HIGH:
        point, size = read_character(text, at)
        if appearance(point) == VISIBLE:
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


@step
def _comment_end(html: Span, at: int) -> int:
    """The end of the comment or declaration at `at`. A comment that is never closed hides all the rest."""
    end = find(html, at, chars.GREATER)
    if (html[at + 1] == chars.BANG) & (html[at + 2] == chars.DASH) & (html[at + 3] == chars.DASH):
        while end < len(html):
            last = end - 1 - (html[end - 1] == chars.BANG)
            if (html[last] == chars.DASH) & (html[last - 1] == chars.DASH):
                break
            end = find(html, end + 1, chars.GREATER)
    return end + 1


@step
def _raw_end(html: Span, at: int, tag_name: int) -> int:
    while True:
        at = find_pair(html, at, chars.LESS, chars.SLASH)
        if at == len(html) or read_name(html, at + 2)[0] == tag_name:
            return at
        at += 2


@step
def _next_markup(html: Span, at: int) -> int:
    """A `<` before anything else, as in "a < b", is text."""
    while True:
        at = find(html, at, chars.LESS)
        byte = html[at + 1]
        if (
            (at == len(html))
            | is_letter(byte)
            | (byte == chars.SLASH)
            | (byte == chars.BANG)
            | (byte == chars.QUESTION)
        ):
            return at
        at += 1


@step
def _part_unseen(space: Workspace) -> None:
    unseen = span_of(space.unseen)
    if unseen[space.unseen_size - 1] > chars.SPACE:
        unseen[space.unseen_size] = chars.SPACE
        space.unseen_size += 1


@step
def _write_run(space: Workspace, run: Span, out: Span) -> int:
    """Write the text between two tags if it can be seen, and give the number of bytes written."""
    look = present_look(space)
    is_blank = skip_space(run, 0) == len(run)
    if is_blank or not is_hidden(look):
        _part_unseen(space)
        if not is_blank:
            return write_unescaped(run, out, False)
    else:
        space.unseen_size += write_unescaped(run, span_of(space.unseen)[space.unseen_size :], False)
    # Text in the colour of the page still takes up room, and so parts the words around it.
    out[0] = chars.SPACE
    return 0 if look & GONE or (look & TINY and not is_blank) else 1


@step
def _read_tag(space: Workspace, html: Span, at: int) -> tuple[int, bool]:
    """Take in the tag at `at`. Gives its end, and whether it parts words."""
    is_end = html[at + 1] == chars.SLASH
    name, at = read_name(html, at + 1 + is_end)
    if (html[at] > chars.SPACE) & (html[at] != chars.GREATER) & (html[at] != chars.SLASH):
        name = name ^ read_name(html, at + 1)[0] ^ html[at]  # such as <o:p>, which is no <o>
    tag = tag_of(name)
    if tag & BREAKS:
        _part_unseen(space)
    if is_end:
        look = present_look(space)
        if (tag != BODY) & (tag != ROOT):
            close_element(space, tag, TABLE)
        return find(html, at, chars.GREATER) + 1, tag & BREAKS != 0 and not look & GONE
    close_implied(space, tag)
    look, at = read_start_tag(space, html, at, tag, name)
    if tag & RAW:
        end = _raw_end(html, at, name)
        if tag == STYLE:
            read_stylesheet(space, html[at:end])
        return end, False
    if not tag & VOID:
        open_element(space, tag, look)
    return at, tag & BREAKS != 0 and not look & GONE


@step
def _render(space: Workspace, html: Span, out: Span) -> tuple[int, bool]:
    """Gives the size of the text, and whether a style rule came after some of it."""
    start_document(space)
    at = used = space.unseen_size = 0
    rules_before_text = -1
    while at < len(html):
        markup = at if html[at] == chars.LESS and is_letter(html[at + 1]) else _next_markup(html, at)
        if markup > at:
            size = _write_run(space, html[at:markup], out[used:])
            # Lone spaces between tags are most of the runs; one is enough.
            used += size if size != 1 or (out[used] > chars.SPACE) | (out[used - 1] > chars.SPACE) else 0
            if size > 1 and rules_before_text < 0:
                rules_before_text = space.rule_count
        if is_letter(html[markup + 1]) | (html[markup + 1] == chars.SLASH):
            at, breaks = _read_tag(space, html, markup)
            if breaks:
                used += out[used - 1] > chars.SPACE
                out[used - 1] = chars.LF
        else:
            at = _comment_end(html, markup)
    return used, 0 <= rules_before_text < space.rule_count


@step
def split_text(space: Workspace, html: Span) -> tuple[Span, Span]:
    """The text that a reader sees, and the text that is thought hidden. Also adds the links."""
    space.sheet += 1
    space.rule_count = size = 0
    out = span_of(space.visible)
    links = space.fields[LINKS]
    before = links.used, links.value_start, links.is_full
    # A stylesheet also governs the text above it, which then takes a second pass.
    for _ in range(2):
        links.used, links.value_start, links.is_full = before
        size, has_late_rules = _render(space, html, out)
        if not has_late_rules:
            break
    return out[:size], span_of(space.unseen)[: space.unseen_size]
