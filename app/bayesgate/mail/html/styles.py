"""Read from CSS declarations the little that decides whether text can be seen.

A *look* packs that into one integer. A *style* is a pair: a mask of the bits that it sets, and a look.
"""

from typing import Final, TypeAlias

from bayesgate.mail.html.colours import (
    FAINT,
    INHERITED,
    ONE,
    RGB,
    TRANSPARENT,
    UNKNOWN,
    WHITE,
    is_unreadable,
    read_colour,
    read_number,
)
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import (
    MISSING,
    find,
    find_pair,
    key,
    look_up,
    read_name,
    skip_space,
    table_of,
)
from bayesgate.mail.primitives.span import Span
from bayesgate.mail.primitives.steps import step

Style: TypeAlias = tuple[int, int]

COLOUR_BITS: Final = 26
INK: Final = (1 << COLOUR_BITS) - 1
PAPER: Final = INK << COLOUR_BITS
TINY, UNSEEN, GONE, NO_DISPLAY, FADED, OFF_SCREEN, FLAT, NARROW, CLIPPED, PICTURED = (
    1 << 2 * COLOUR_BITS + bit for bit in range(10)
)
# GONE is worked out from the flags after it, and no descendant can undo it.
HANDED_DOWN: Final = INK | PAPER | TINY | UNSEEN | GONE
BLACK_ON_WHITE: Final = WHITE << COLOUR_BITS
UNKNOWN_COLOURS: Final = UNKNOWN | UNKNOWN << COLOUR_BITS

# Each property leads to the bits that it governs.
FONT_SHORTHAND: Final = TINY | 1
PROPERTIES: Final = table_of(
    {"color": INK, "background": PAPER, "background-color": PAPER, "background-image": PICTURED}
    | {"font-size": TINY, "font": FONT_SHORTHAND, "visibility": UNSEEN, "display": NO_DISPLAY}
    | {"opacity": FADED, "overflow": CLIPPED, "height": FLAT, "max-height": FLAT}
    | {"width": NARROW, "max-width": NARROW}
    | dict.fromkeys(["left", "top", "right", "text-indent", "margin-left", "margin-top"], OFF_SCREEN)
)
NONE, HIDDEN, COLLAPSE, INHERIT, EM, REM = map(
    key, (b"none", b"hidden", b"collapse", b"inherit", b"em", b"rem")
)
PIXELS_PER_EM: Final = 16
# In hundredths of a pixel: type or a box under the first is a speck; layouts do not shift by the second.
SPECK: Final = 2 * ONE
FAR: Final = 500 * ONE


@step
def overlay(style: Style, known: int, look: int) -> Style:
    return style[0] | known, style[1] & ~known | look & known


@step
def with_colour(style: Style, which: int, value: Span) -> Style:
    """Set INK or PAPER."""
    colour = read_colour(value)
    if colour == INHERITED or (which == PAPER and colour == TRANSPARENT):
        return style[0] & ~which, style[1]
    return overlay(style, which, colour | colour << COLOUR_BITS)


@step
def _read_length(value: Span) -> tuple[int, bool, bool]:
    """A length in hundredths of a pixel, whether there is one, and whether it scales the parent's."""
    number, end = read_number(value, 0)
    unit = read_name(value, end)[0]
    if value[end] == chars.PERCENT:
        return number * PIXELS_PER_EM // 100, end > 0, True
    return number * PIXELS_PER_EM if (unit == EM) | (unit == REM) else number, end > 0, unit == EM


@step
def _declare(style: Style, bits: int, value: Span) -> Style:
    if (bits == INK) | (bits == PAPER):
        # Besides rgb(), a bracket means an image or a gradient.
        if bits == PAPER and find(value, 0, chars.OPEN_PAREN) < len(value) and key(value[:3]) != RGB:
            return overlay(style, PICTURED, PICTURED)
        return with_colour(style, bits, value)
    word = read_name(value, 0)[0]
    length, is_length, is_relative = _read_length(value)
    if bits & TINY:
        is_set = is_length and length < SPECK
        if word == INHERIT or (is_relative and not is_set):
            return style[0] & ~TINY, style[1]
        bits = TINY
    elif (bits == NO_DISPLAY) | (bits == PICTURED):
        is_set = (word == NONE) == (bits == NO_DISPLAY)
    elif (bits == UNSEEN) | (bits == CLIPPED):
        is_set = (word == HIDDEN) | (word == COLLAPSE)
    elif bits == FADED:
        is_set = is_length and length <= FAINT
    else:
        is_set = is_length and (length <= -FAR if bits == OFF_SCREEN else length < SPECK)
        if not is_set:  # several properties share the bit, and any one of them is enough
            return style
    return overlay(style, bits, bits * is_set)


@step
def skip_comments(css: Span, at: int) -> int:
    at = skip_space(css, at)
    while (css[at] == chars.SLASH) & (css[at + 1] == chars.STAR):
        at = skip_space(css, find_pair(css, at + 2, chars.STAR, chars.SLASH) + 2)
    return at


@step
def with_declarations(style: Style, css: Span) -> Style:
    at = 0
    while at < len(css):
        name, at = read_name(css, skip_comments(css, at))
        bits = look_up(PROPERTIES, name)
        if bits != MISSING:
            at = skip_comments(css, at)
        end = find(css, at, chars.SEMICOLON)
        if bits != MISSING and css[at] == chars.COLON:
            style = _declare(style, bits, css[skip_comments(css[:end], at + 1) : end])
        at = end + 1
    return style


@step
def look_of_child(parent: int, style: Style) -> int:
    look = parent & HANDED_DOWN & ~style[0] | style[1] & style[0]
    if look & (NO_DISPLAY | FADED | OFF_SCREEN) or (look & CLIPPED and look & (FLAT | NARROW)):
        look |= GONE
    return look & ~PAPER | UNKNOWN << COLOUR_BITS if look & PICTURED else look


@step
def is_hidden(look: int) -> bool:
    return look & (GONE | TINY | UNSEEN) != 0 or is_unreadable(look & INK, look >> COLOUR_BITS & INK)
