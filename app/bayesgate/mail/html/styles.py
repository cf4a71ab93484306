"""What is known of how an element looks, and how one source of style overrides another.

A *look* packs into one integer the little that decides whether text can be seen. A *style* is three: a mask
of the bits that it sets, a look, and a mask of the bits that it calls important. A colour that is not
understood is UNKNOWN, and never hides text.
"""

from typing import Final, TypeAlias

from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import (
    MISSING,
    hex_value,
    is_digit,
    key,
    look_up,
    read_name,
    skip_space,
    table_of,
)
from bayesgate.mail.primitives.span import Span

# A colour is 0xRRGGBB or one of these.
UNKNOWN: Final = 1 << 24
TRANSPARENT: Final = UNKNOWN + 1
INHERITED: Final = UNKNOWN + 2
WHITE: Final = 0xFFFFFF

# The basic colours, and those that pass for white.
NAMED: Final = table_of(
    {"white": WHITE, "black": 0, "red": 0xFF0000, "lime": 0x00FF00, "blue": 0x0000FF, "yellow": 0xFFFF00}
    | {"aqua": 0x00FFFF, "cyan": 0x00FFFF, "fuchsia": 0xFF00FF, "magenta": 0xFF00FF, "silver": 0xC0C0C0}
    | {"gray": 0x808080, "grey": 0x808080, "maroon": 0x800000, "green": 0x008000, "navy": 0x000080}
    | {"olive": 0x808000, "purple": 0x800080, "teal": 0x008080, "orange": 0xFFA500, "snow": 0xFFFAFA}
    | {"ivory": 0xFFFFF0, "whitesmoke": 0xF5F5F5, "ghostwhite": 0xF8F8FF, "floralwhite": 0xFFFAF0}
    | {"azure": 0xF0FFFF, "mintcream": 0xF5FFFA, "aliceblue": 0xF0F8FF, "seashell": 0xFFF5EE}
    | {"transparent": TRANSPARENT, "none": TRANSPARENT, "inherit": INHERITED, "currentcolor": INHERITED}
)
RGB, RGBA = key(b"rgb"), key(b"rgba")
# Numbers are read in hundredths.
ONE: Final = 100
# At or below this opacity nothing can be made out.
FAINT: Final = 5
# #eeeeee on white is 17 apart in each channel and unreadable; #dddddd is faint but used for small print.
NEAR: Final = 20


@step
def read_number(data: Span, at: int) -> tuple[int, int]:
    """A decimal number in hundredths, and where it ends; that is `at` if there is none."""
    sign = -1 if data[at] == chars.DASH else 1
    end = start = at + (sign < 0)
    number = 0
    while is_digit(data[end]):
        number = min(number * 10 + (data[end] - chars.ZERO) * ONE, 1 << 40)
        end += 1
    if data[end] == chars.DOT:
        scale = ONE
        end += 1
        while is_digit(data[end]):
            scale //= 10
            number += (data[end] - chars.ZERO) * scale
            end += 1
    return sign * number, end if end > start else at


@step
def _from_hex(digits: Span) -> int:
    colour = count = 0
    while count <= 8 and hex_value(digits[count]) != MISSING:
        colour = colour << 4 | hex_value(digits[count])
        count += 1
    if count == 3:
        return ((colour & 0xF00) << 8 | (colour & 0xF0) << 4 | colour & 0xF) * 0x11
    if (count == 4 and colour & 0xF == 0) or (count == 8 and colour & 0xFF == 0):
        return TRANSPARENT
    return colour if count == 6 else UNKNOWN


@step
def _from_channels(data: Span, at: int) -> int:
    colour = 0
    for channel in range(4):
        at = skip_space(data, at)
        start = skip_space(data, at + ((data[at] == chars.COMMA) | (data[at] == chars.SLASH)))
        number, at = read_number(data, start)
        if at == start:
            return colour if channel == 3 else UNKNOWN
        if data[at] == chars.PERCENT:
            number = number * (1 if channel == 3 else 255) // 100
            at += 1
        if channel == 3:
            return TRANSPARENT if number <= FAINT else colour if number >= ONE else UNKNOWN
        colour = colour << 8 | max(0, min(number // ONE, 255))
    return UNKNOWN


@step
def read_colour(value: Span) -> int:
    at = skip_space(value, 0)
    if value[at] != chars.HASH:
        name, end = read_name(value, at)
        if (name == RGB) | (name == RGBA):
            return _from_channels(value, end + 1)
        named = look_up(NAMED, name)
        if named != MISSING:
            return named
    return _from_hex(value[at + (value[at] == chars.HASH) :])


@step
def is_unreadable(ink: int, paper: int) -> bool:
    if ink == UNKNOWN or paper & UNKNOWN:
        return False
    red, green = abs((ink >> 16) - (paper >> 16)), abs((ink >> 8 & 255) - (paper >> 8 & 255))
    return ink == TRANSPARENT or (red <= NEAR) & (green <= NEAR) & (abs((ink & 255) - (paper & 255)) <= NEAR)


Style: TypeAlias = tuple[int, int, int]

COLOUR_BITS: Final = 25
INK: Final = (1 << COLOUR_BITS) - 1
PAPER: Final = INK << COLOUR_BITS
(
    TINY,  # type too small to read
    UNSEEN,  # visibility: hidden
    GONE,  # not displayed, which no descendant can undo
    FADED,
    DISPLACED,  # moved off the screen, scaled to nothing or masked
    OFFSET,  # the same, but only if it is POSITIONED
    POSITIONED,
    FLAT,  # no height, which hides only in a BOX that is CLIPPED
    NARROW,  # no width, likewise
    CLIPPED,
    BOX,  # it takes the size that it is given, as neither inline elements nor table cells do
    BLOCK,  # words do not run across it
    PICTURED,  # it has a background image
) = (1 << 2 * COLOUR_BITS + bit for bit in range(13))
HANDED_DOWN: Final = INK | PAPER | TINY | UNSEEN
HIDING: Final = TINY | UNSEEN | GONE | FADED | DISPLACED | OFFSET | FLAT | NARROW | CLIPPED
BLACK_ON_WHITE: Final = WHITE << COLOUR_BITS
UNKNOWN_COLOURS: Final = UNKNOWN | UNKNOWN << COLOUR_BITS
NO_STYLE: Final = (0, 0, 0)


@step
def overlay(style: Style, later: Style) -> Style:
    """The later style wins, except where only the earlier is important."""
    bits = later[0] & (later[2] | ~style[2])
    return style[0] | bits, style[1] & ~bits | later[1] & bits, style[2] | later[2]


@step
def revealing(style: Style) -> Style:
    """What is left of a style that may or may not apply: it can reveal text, and never hide it."""
    known = style[0] & ~(style[1] & HIDING)
    return known, UNKNOWN_COLOURS | style[1] & (PICTURED | BLOCK), style[2] & known


@step
def look_of_child(parent: int, style: Style) -> int:
    look = parent & HANDED_DOWN & ~style[0] | style[1] & style[0] | parent & GONE
    is_cut_off = look & CLIPPED and look & (FLAT | NARROW) and look & (BOX | POSITIONED)
    if look & (FADED | DISPLACED) or (look & OFFSET and look & POSITIONED) or is_cut_off:
        look |= GONE
    return look & ~PAPER | UNKNOWN << COLOUR_BITS if look & PICTURED else look


@step
def is_hidden(look: int) -> bool:
    return look & (GONE | TINY | UNSEEN) != 0 or is_unreadable(look & INK, look >> COLOUR_BITS & INK)
