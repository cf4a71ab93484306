"""Read the attributes of an HTML start tag: how the element looks, and what it links to."""

from typing import Final

from bayesgate.mail.html import styles
from bayesgate.mail.html.declarations import SPECK, declare, with_declarations
from bayesgate.mail.html.elements import AREA, BODY, BREAKS, FONT, IMG, TABULAR, A, present_look
from bayesgate.mail.html.entities import write_unescaped
from bayesgate.mail.html.styles import FLAT, GONE, INK, PICTURED, Style, look_of_child, overlay, read_number
from bayesgate.mail.html.stylesheet import selector_key, with_rule
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import look_up, read_name, read_value, table_of
from bayesgate.mail.primitives.span import BLANK, Span, copy, find, has, skip, span_of
from bayesgate.mail.workspace import MARK, Workspace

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
        bits = INK if is_ink else styles.PAPER
        return declare(style, bits, styles.colour_look(bits, value), 0)
    if attribute == BACKGROUND and len(value):
        return declare(style, PICTURED, PICTURED, 0)
    if attribute == SIZE and tag == FONT:
        return declare(style, styles.TINY, 0, 0)
    return declare(style, GONE, GONE, 0) if attribute == HIDDEN else style


@step
def _ruled_style(space: Workspace, tag_name: int, classes: Span, ident: Span) -> Style:
    style, rank = with_rule(space, styles.NO_STYLE, 0, selector_key(tag_name, 0, 0))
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


@step
def _add_target(space: Workspace, target: Span, is_image: bool) -> None:
    out = span_of(space.targets)[space.targets_size :]
    if is_image & has(target, 0, "data:"):  # a whole picture, which is slow to copy
        return
    link = out[: write_unescaped(target, out, True)]
    at, size = skip(link, 0, BLANK), 0  # a space may also be written as `&#32;`
    while at < len(link):  # a browser passes over tabs and line ends
        end = find(link, at, "[\t\n\r]")
        at, size = end + 1, size + copy(out[size:], link[at:end])
    link = out[:size]
    if has(link, 0, "http") | has(link, 0, "//") or not (is_image or has(link, 0, "[\0-#]")):
        out[len(link)] = MARK
        space.targets_size += len(link) + 1


@step
def read_start_tag(space: Workspace, html: Span, at: int, tag: int, tag_name: int) -> tuple[int, int, Span]:
    """Read on from the end of the tag's name. Gives its look, its end, and its `alt` or `media`."""
    box = styles.BOX if tag & (BREAKS | TABULAR) == BREAKS else 0
    # A link has the mail client's colour, not its parent's.
    style = (INK, styles.UNKNOWN, 0) if tag == A else (box, box, 0)
    inline = classes = ident = target = note = html[:0]
    at = skip(html, at, BLANK)
    while at < len(html) and not has(html, at, ">"):
        name, end = read_name(html, at)
        if end == at:
            at = skip(html, at + 1, BLANK)
            continue
        value, at = read_value(html, end, chars.GREATER)
        at = skip(html, at, BLANK)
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
    if len(target) and not look & GONE:
        _add_target(space, target, tag == IMG)
    return look, at + 1, note
