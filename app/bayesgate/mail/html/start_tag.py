"""Read the attributes of an HTML start tag: how the element looks, and what it links to."""

from typing import Final

from bayesgate.mail.fields import HTTP, MAX_LINK, add_link
from bayesgate.mail.html.colours import UNKNOWN
from bayesgate.mail.html.elements import AREA, BODY, FONT, IMG, A, present_look
from bayesgate.mail.html.entities import write_unescaped
from bayesgate.mail.html.styles import (
    GONE,
    INK,
    NO_DISPLAY,
    PAPER,
    PICTURED,
    TINY,
    Style,
    look_of_child,
    overlay,
    with_colour,
    with_declarations,
)
from bayesgate.mail.html.stylesheet import selector_key, with_rule
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.parameters import read_value
from bayesgate.mail.primitives.scan import key, look_up, read_name, skip_space, table_of
from bayesgate.mail.primitives.span import Span, span_of
from bayesgate.mail.primitives.steps import step
from bayesgate.mail.workspace import LINKS, Workspace

STYLE, CLASS, ID, HREF, SRC, BGCOLOR, BACKGROUND, COLOR, TEXT, SIZE, HIDDEN = range(11)
ATTRIBUTES: Final = table_of(
    {"style": STYLE, "class": CLASS, "id": ID, "href": HREF, "src": SRC, "bgcolor": BGCOLOR}
    | {"background": BACKGROUND, "color": COLOR, "text": TEXT, "size": SIZE, "hidden": HIDDEN}
)


@step
def _with_attribute(style: Style, tag: int, attribute: int, value: Span) -> Style:
    """The presentational attributes of old HTML."""
    is_ink = (attribute == COLOR and tag == FONT) or (attribute == TEXT and tag == BODY)
    if (is_ink or attribute == BGCOLOR) and len(value):
        return with_colour(style, INK if is_ink else PAPER, value)
    if attribute == BACKGROUND and len(value):
        return overlay(style, PICTURED, PICTURED)
    if attribute == SIZE and tag == FONT:
        return overlay(style, TINY, 0)
    return overlay(style, NO_DISPLAY, NO_DISPLAY) if attribute == HIDDEN else style


@step
def _with_rules(space: Workspace, style: Style, tag_name: int, sign: int, names: Span) -> Style:
    """Apply the rules for each class or id in `names`."""
    at = 0
    while at < len(names):
        name, end = read_name(names, at)
        if end > at:
            style = with_rule(space, style, selector_key(0, sign, name))
            style = with_rule(space, style, selector_key(tag_name, sign, name))
        at = end + 1
    return style


@step
def _add_target(space: Workspace, target: Span, is_image: bool) -> None:
    out = span_of(space.spare)[:MAX_LINK]
    start = skip_space(target, 0)
    target = out[: write_unescaped(target[start : start + 6 * MAX_LINK], out, True)]
    is_remote = key(target[:4]) == HTTP or (target[0] == chars.SLASH) & (target[1] == chars.SLASH)
    if is_remote or not (is_image or target[0] <= chars.HASH):
        add_link(space, target)


@step
def read_start_tag(space: Workspace, html: Span, at: int, tag: int, tag_name: int) -> tuple[int, int]:
    """Read on from the end of the tag's name. Gives the element's look and the end of the tag."""
    # A link has the mail client's colour, not its parent's.
    style = (INK, UNKNOWN) if tag == A else (0, 0)
    inline = classes = ident = target = html[:0]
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
        elif attribute >= BGCOLOR:
            style = _with_attribute(style, tag, attribute, value)
    if space.rule_count:
        style = with_rule(space, style, selector_key(tag_name, 0, 0))
        style = _with_rules(space, style, tag_name, chars.DOT, classes)
        style = _with_rules(space, style, tag_name, chars.HASH, ident)
    look = look_of_child(present_look(space), with_declarations(style, inline))
    if len(target) and not look & GONE and not space.fields[LINKS].is_full:
        _add_target(space, target, tag == IMG)
    return look, at + 1
