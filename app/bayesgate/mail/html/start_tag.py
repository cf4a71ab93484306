"""Read the attributes of an HTML start tag: how the element looks, and what it links to."""

from typing import Final

from bayesgate.mail.fields.text import HTTP, MAX_WRAPPER, add_link
from bayesgate.mail.html.declarations import SPECK, colour_look, declare, with_declarations
from bayesgate.mail.html.elements import AREA, BODY, BREAKS, FONT, IMG, TABULAR, A, present_look
from bayesgate.mail.html.entities import write_unescaped
from bayesgate.mail.html.styles import (
    BOX,
    FLAT,
    GONE,
    INK,
    NO_STYLE,
    PAPER,
    PICTURED,
    TINY,
    UNKNOWN,
    Style,
    look_of_child,
    overlay,
    read_number,
)
from bayesgate.mail.html.stylesheet import selector_key, with_rule
from bayesgate.mail.primitives import chars, merged_step, step
from bayesgate.mail.primitives.scan import key, look_up, read_name, read_value, skip_space, table_of
from bayesgate.mail.primitives.span import Span, span_of
from bayesgate.mail.workspace import LINKS, Workspace

STYLE, CLASS, ID, HREF, SRC, ALT, MEDIA, BGCOLOR, BACKGROUND, COLOR, TEXT, SIZE, HIDDEN, EXTENT = range(14)
ATTRIBUTES: Final = table_of(
    {"style": STYLE, "class": CLASS, "id": ID, "href": HREF, "src": SRC, "alt": ALT, "media": MEDIA}
    | {"bgcolor": BGCOLOR, "background": BACKGROUND, "color": COLOR, "text": TEXT, "size": SIZE}
    | {"hidden": HIDDEN, "width": EXTENT, "height": EXTENT}
)


@step
def _with_attribute(style: Style, tag: int, attribute: int, value: Span) -> Style:
    """The presentational attributes of old HTML."""
    if attribute == EXTENT:
        size, end = read_number(value, 0)
        return declare(style, FLAT, FLAT, 0) if end > 0 and size < SPECK else style
    is_ink = (attribute == COLOR and tag == FONT) or (attribute == TEXT and tag == BODY)
    if (is_ink or attribute == BGCOLOR) and len(value):
        bits = INK if is_ink else PAPER
        return declare(style, bits, colour_look(bits, value), 0)
    if attribute == BACKGROUND and len(value):
        return declare(style, PICTURED, PICTURED, 0)
    if attribute == SIZE and tag == FONT:
        return declare(style, TINY, 0, 0)
    return declare(style, GONE, GONE, 0) if attribute == HIDDEN else style


@step
def _ruled_style(space: Workspace, tag_name: int, classes: Span, ident: Span) -> Style:
    style, rank = with_rule(space, NO_STYLE, 0, selector_key(tag_name, 0, 0))
    for turn in range(2):
        sign, names = (chars.HASH, ident) if turn else (chars.DOT, classes)
        at = 0
        while at < len(names):
            name, end = read_name(names, at)
            if end > at:
                style, rank = with_rule(space, style, rank, selector_key(0, sign, name))
                style, rank = with_rule(space, style, rank, selector_key(tag_name, sign, name))
            at = end + 1
    return style


@merged_step
def _add_target(space: Workspace, target: Span, is_image: bool) -> None:
    out = span_of(space.spare)[:MAX_WRAPPER]
    start = skip_space(target, 0)
    target = out[: write_unescaped(target[start : start + 2 * MAX_WRAPPER], out, True)]
    is_remote = key(target[:4]) == HTTP or (target[0] == chars.SLASH) & (target[1] == chars.SLASH)
    if is_remote or not (is_image or target[0] <= chars.HASH):
        add_link(space, target)


@step
def read_start_tag(space: Workspace, html: Span, at: int, tag: int, tag_name: int) -> tuple[int, int, Span]:
    """Read on from the end of the tag's name. Gives its look, its end, and its `alt` or `media`."""
    box = BOX if tag & (BREAKS | TABULAR) == BREAKS else 0
    # A link has the mail client's colour, not its parent's.
    style = (INK, UNKNOWN, 0) if tag == A else (box, box, 0)
    inline = classes = ident = target = note = html[:0]
    at = skip_space(html, at)
    while at < len(html) and html[at] != chars.GREATER:
        name, end = read_name(html, at)
        if end == at:
            at = skip_space(html, at + 1)
            continue
        value, at = read_value(html, end, chars.GREATER)
        at = skip_space(html, at)
        attribute = look_up(ATTRIBUTES, name)
        if attribute == STYLE and len(inline) == 0:
            inline = value
        elif attribute == CLASS:
            classes = value
        elif attribute == ID:
            ident = value
        elif (attribute == HREF and (tag == A) | (tag == AREA)) or (attribute == SRC and tag == IMG):
            target = target if len(target) else value
        elif attribute == (ALT if tag == IMG else MEDIA):
            note = value
        elif attribute >= BGCOLOR and (attribute != EXTENT or tag == IMG):
            style = _with_attribute(style, tag, attribute, value)
    if space.rule_count:
        style = overlay(style, _ruled_style(space, tag_name, classes, ident))
    look = look_of_child(present_look(space), with_declarations(style, inline))
    if len(target) and not look & GONE and not space.fields[LINKS].is_full:
        _add_target(space, target, tag == IMG)
    return look, at + 1, note
