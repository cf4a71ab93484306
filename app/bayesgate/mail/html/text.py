"""The kernel that turns HTML into the text that a reader sees, in one pass and with no tree."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail import workspace as ws
from bayesgate.mail.fields.writing import HARD_BREAK
from bayesgate.mail.html import elements
from bayesgate.mail.html.elements import BODY, BR, BREAKS, IMG, RAW, ROOT, STYLE, TABLE, UNSHOWN, VOID
from bayesgate.mail.html.entities import write_unescaped
from bayesgate.mail.html.start_tag import read_start_tag
from bayesgate.mail.html.styles import BLOCK, FLAT, GONE, NARROW, TINY, UNSEEN, is_hidden
from bayesgate.mail.html.stylesheet import read_stylesheet
from bayesgate.mail.primitives import chars, inlined_step, merged_step, step
from bayesgate.mail.primitives.scan import read_name
from bayesgate.mail.primitives.span import BLANK, NOT_BLANK, Span, copy, find, has, skip, span_of
from bayesgate.mail.workspace import MARK, Workspace

NO_PICTURE: Final = GONE | UNSEEN | FLAT | NARROW


@step
def _comment_end(html: Span, at: int) -> int:
    """The end of the comment or declaration at `at`. A comment that is never closed hides all the rest."""
    end = find(html, at, ">")
    if has(html, at, "<!--"):
        while end < len(html) and not has(html, end - 2 - has(html, end - 1, "!"), "--"):
            end = find(html, end + 1, ">")
    return end + 1


@step
def _part_unseen(space: Workspace, gap: int) -> None:
    unseen = span_of(space.unseen)
    last = unseen[space.unseen_size - 1]
    space.unseen_size += last > chars.SPACE
    unseen[space.unseen_size - 1] = last if last == HARD_BREAK else gap


@step
def _write_unseen(space: Workspace, text: Span) -> None:
    space.unseen_size += write_unescaped(text, span_of(space.unseen)[space.unseen_size :], False)


@inlined_step
def _write_run(space: Workspace, run: Span, out: Span) -> int:
    """Write the text between two tags where it belongs, and give the number of bytes written to `out`."""
    look = elements.present_look(space)
    is_blank = find(run, 0, NOT_BLANK) == len(run)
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
    out[0] = out[size + 1] = MARK
    return min(size + 2, len(out))


@merged_step
def _read_tag(space: Workspace, html: Span, at: int) -> tuple[int, int, int, Span]:
    """Take in the tag at `at`. Gives its end, the tag, its look, and an image's description."""
    is_end = has(html, at + 1, "/")
    name, at = read_name(html, at + 1 + is_end)
    if has(html, at, "[^\0- />]"):
        name = name ^ read_name(html, at + 1)[0] ^ html[at]  # such as <o:p>, which is no <o>
    tag = elements.tag_of(name)
    if is_end:
        look = elements.present_look(space) & GONE
        if (tag != BODY) & (tag != ROOT):
            look |= elements.close_element(space, tag, TABLE) & BLOCK
        return find(html, at, ">") + 1, tag, look, html[:0]
    elements.close_implied(space, tag)
    look, at, note = read_start_tag(space, html, at, tag, name)
    if tag & RAW:
        end = find(html, at, "</")
        while end < len(html) and read_name(html, end + 2)[0] != name:
            end = find(html, end + 2, "</")
        if tag == STYLE:
            read_stylesheet(space, html[at:end], note)
        if end == len(html) or look & BLOCK:  # some mail clients show it then
            _write_unseen(space, html[at:end])
        return end, tag, GONE, html[:0]
    look |= GONE * (tag & UNSHOWN != 0)
    if not tag & VOID:
        elements.open_element(space, tag, look)
    return at, tag, look, note[skip(note, 0, BLANK) : len(note) if tag == IMG else 0]


@merged_step
def _render(space: Workspace, html: Span, out: Span) -> tuple[int, int, bool]:
    """Gives the size of the text, the number of images, and whether a style rule came after some of it."""
    elements.start_document(space)
    at = used = images = last_break = space.targets_size = space.unseen_size = space.selector_count = 0
    rules_before_text = -1
    while at < len(html):
        # A `<` before anything else, as in "a < b", is text.
        markup = at if has(html, at, "<[a-z/]") else find(html, at, "<[a-z/!?]")
        if markup > at:
            size = _write_run(space, html[at:markup], out[used:])
            # Lone spaces between tags are most of the runs; one is enough.
            used += size if size != 1 or (out[used] > chars.SPACE) | (out[used - 1] > chars.SPACE) else 0
            if (size > 1 or space.unseen_size > 0) and rules_before_text < 0:
                rules_before_text = space.selector_count
        if not has(html, markup + 1, "[a-z/]"):
            at = _comment_end(html, markup)
            continue
        at, tag, look, alt = _read_tag(space, html, markup)
        images += (tag == IMG) & (look & NO_PICTURE == 0)
        if len(alt):
            used += _write_alt(space, alt, look, out[used:])
        if tag & BREAKS or look & BLOCK:
            _part_unseen(space, HARD_BREAK)
            if not look & GONE:
                used += out[used - 1] > chars.SPACE
                out[used - 1] = chars.LF if tag == BR and used != last_break else HARD_BREAK
                last_break = used
                at = find(html, at, NOT_BLANK)
    return min(used, len(out)), images, 0 <= rules_before_text < space.selector_count


@compiled
def render_html(spaces: NDArray[np.void]) -> int:
    """Put the text of each piece of HTML in its place, and its links and hidden text in the two before it.

    Gives the number of images shown.
    """
    space = spaces[0]
    pool, used, total = span_of(space.pool), ws.RENDERED_START, 0
    for index in range(space.piece_count):
        piece = space.pieces[index]
        html = pool[piece.start : piece.end]
        if piece.field < ws.CALENDAR or not (piece.field == ws.HTML or elements.looks_like_html(html)):
            continue
        space.sheet += 1
        space.rule_count = size = images = 0
        # A stylesheet also governs the text above it, which then takes a second pass.
        for _ in range(2):
            size, images, has_late_rules = _render(space, html, pool[used:][: ws.MAX_BODY])
            if not has_late_rules:
                break
        total += images
        links, hidden = space.pieces[index - 2], space.pieces[index - 1]
        piece.shape, piece.start = ws.RENDERED, used
        piece.end = hidden.start = used + size
        used = piece.end + copy(pool[piece.end :], span_of(space.unseen)[: space.unseen_size])
        hidden.end = links.start = used
        links.end = used = used + copy(pool[used:], span_of(space.targets)[: space.targets_size])
    return int(total)
