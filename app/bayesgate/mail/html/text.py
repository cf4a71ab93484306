"""Turn HTML into the text that a reader sees, in one pass and with no tree."""

from typing import Final

from bayesgate.mail.fields.writing import HARD_BREAK
from bayesgate.mail.html.elements import (
    BODY,
    BR,
    BREAKS,
    IMG,
    RAW,
    ROOT,
    STYLE,
    TABLE,
    UNSHOWN,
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
from bayesgate.mail.html.styles import BLOCK, FLAT, GONE, NARROW, TINY, UNSEEN, is_hidden
from bayesgate.mail.html.stylesheet import read_stylesheet
from bayesgate.mail.primitives import chars, merged_step, step
from bayesgate.mail.primitives.scan import find, find_pair, is_letter, read_name, skip_space
from bayesgate.mail.primitives.span import Span, span_of
from bayesgate.mail.workspace import LINKS, MORE_LINKS, Workspace

# Stands before and after the description of an image. UTF-8 never has this byte.
ALT_MARK: Final = 0xFF
MAX_ALT: Final = 1024
NO_PICTURE: Final = GONE | UNSEEN | FLAT | NARROW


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
def _part_unseen(space: Workspace, gap: int) -> None:
    unseen = span_of(space.unseen)
    space.unseen_size += unseen[space.unseen_size - 1] > chars.SPACE
    if unseen[space.unseen_size - 1] != HARD_BREAK:
        unseen[space.unseen_size - 1] = gap


@step
def _write_unseen(space: Workspace, text: Span) -> None:
    space.unseen_size += write_unescaped(text, span_of(space.unseen)[space.unseen_size :], False)


@step
def _write_run(space: Workspace, run: Span, out: Span) -> int:
    """Write the text between two tags where it belongs, and give the number of bytes written to `out`."""
    look = present_look(space)
    is_blank = skip_space(run, 0) == len(run)
    if is_blank or not is_hidden(look):
        _part_unseen(space, chars.SPACE)
        if not is_blank:
            return write_unescaped(run, out, False)
    else:
        _write_unseen(space, run)
    # Text in the colour of the page still takes up room, and so parts the words around it.
    out[0] = chars.SPACE
    return 0 if look & GONE or (look & TINY and not is_blank) else 1


@step
def _write_alt(space: Workspace, alt: Span, look: int, out: Span) -> int:
    """A mail client shows this in place of an image that it does not load, if the image has any size."""
    if look & NO_PICTURE:
        _part_unseen(space, HARD_BREAK)
        _write_unseen(space, alt)
        _part_unseen(space, HARD_BREAK)
        return 0
    size = write_unescaped(alt, out[1 : len(out) - 1], False)
    out[0] = out[size + 1] = ALT_MARK
    return min(size + 2, len(out))


@merged_step
def _read_tag(space: Workspace, html: Span, at: int) -> tuple[int, int, int, Span]:
    """Take in the tag at `at`. Gives its end, the tag, its look, and an image's description."""
    is_end = html[at + 1] == chars.SLASH
    name, at = read_name(html, at + 1 + is_end)
    if (html[at] > chars.SPACE) & (html[at] != chars.GREATER) & (html[at] != chars.SLASH):
        name = name ^ read_name(html, at + 1)[0] ^ html[at]  # such as <o:p>, which is no <o>
    tag = tag_of(name)
    if is_end:
        look = present_look(space) & GONE
        if (tag != BODY) & (tag != ROOT):
            look |= close_element(space, tag, TABLE) & BLOCK
        return find(html, at, chars.GREATER) + 1, tag, look, html[:0]
    close_implied(space, tag)
    look, at, note = read_start_tag(space, html, at, tag, name)
    if tag & RAW:
        end = _raw_end(html, at, name)
        if tag == STYLE:
            read_stylesheet(space, html[at:end], note)
        if end == len(html) or look & BLOCK:  # some mail clients show it then
            _write_unseen(space, html[at:end])
        return end, tag, GONE, html[:0]
    look |= GONE * (tag & UNSHOWN != 0)
    if not tag & VOID:
        open_element(space, tag, look)
    return at, tag, look, note[skip_space(note, 0) : MAX_ALT if tag == IMG else 0]


@merged_step
def _render(space: Workspace, html: Span, out: Span) -> tuple[int, bool]:
    """Gives the size of the text, and whether a style rule came after some of it."""
    start_document(space)
    at = used = last_break = space.unseen_size = space.selector_count = 0
    rules_before_text = -1
    while at < len(html):
        markup = at if html[at] == chars.LESS and is_letter(html[at + 1]) else _next_markup(html, at)
        if markup > at:
            size = _write_run(space, html[at:markup], out[used:])
            # Lone spaces between tags are most of the runs; one is enough.
            used += size if size != 1 or (out[used] > chars.SPACE) | (out[used - 1] > chars.SPACE) else 0
            if (size > 1 or space.unseen_size > 0) and rules_before_text < 0:
                rules_before_text = space.selector_count
        if not (is_letter(html[markup + 1]) | (html[markup + 1] == chars.SLASH)):
            at = _comment_end(html, markup)
            continue
        at, tag, look, alt = _read_tag(space, html, markup)
        space.images += (tag == IMG) & (look & NO_PICTURE == 0)
        if len(alt):
            used += _write_alt(space, alt, look, out[used:])
        if tag & BREAKS or look & BLOCK:
            _part_unseen(space, HARD_BREAK)
            if not look & GONE:
                used += out[used - 1] > chars.SPACE
                out[used - 1] = chars.LF if tag == BR and used != last_break else HARD_BREAK
                last_break = used
                at = skip_space(html, at)
    return used, 0 <= rules_before_text < space.selector_count


@step
def split_text(space: Workspace, html: Span) -> tuple[Span, Span]:
    """The text that a reader sees, and the text that is thought hidden. Also adds the links."""
    space.sheet += 1
    space.rule_count = size = 0
    out = span_of(space.visible)
    links, more = space.fields[LINKS], space.fields[MORE_LINKS]
    before = links.used, links.value_start, links.is_full, more.used, more.value_start, more.is_full
    images = space.images
    # A stylesheet also governs the text above it, which then takes a second pass.
    for _ in range(2):
        space.images = images
        links.used, links.value_start, links.is_full, more.used, more.value_start, more.is_full = before
        size, has_late_rules = _render(space, html, out)
        if not has_late_rules:
            break
    return out[:size], span_of(space.unseen)[: space.unseen_size]
