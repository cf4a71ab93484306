"""What is known of how an element looks, and how one source of style overrides another.

A *look* packs into one integer the little that decides whether text can be seen. A *style* is three: a mask
of the bits that it sets, a look, and a mask of the bits that it calls important. A colour that is not
understood is UNKNOWN, and never hides text.
"""

from typing import Final, TypeAlias

from bayesgate.mail.primitives import chars, inlined_step, step
from bayesgate.mail.primitives.scan import HEX_VALUES, MISSING, key, look_up, read_name, table_of
from bayesgate.mail.primitives.span import BLANK, Span, has, skip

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
    end = start = at + has(data, at, "-")
    number = 0
    while has(data, end, "[0-9]"):
        number = min(number * 10 + (data[end] - chars.ZERO) * ONE, 1 << 40)
        end += 1
    if has(data, end, "."):
        digits = data[end + 1 : skip(data, end + 1, "[0-9]")]
        number += (digits[0] & 0xF) * 10 + (digits[1] & 0xF)
        end += 1 + len(digits)
    return -number if start > at else number, end if end > start else at


@step
def _from_hex(digits: Span) -> int:
    colour = count = 0
    while count <= 8 and HEX_VALUES[digits[count]] != MISSING:
        colour = colour << 4 | HEX_VALUES[digits[count]]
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
        at = skip(data, at, BLANK)
        start = skip(data, at + has(data, at, "[,/]"), BLANK)
        number, at = read_number(data, start)
        if at == start:
            return colour if channel == 3 else UNKNOWN
        if has(data, at, "%"):
            number = number * (1 if channel == 3 else 255) // 100
            at += 1
        if channel == 3:
            return TRANSPARENT if number <= FAINT else colour if number >= ONE else UNKNOWN
        colour = colour << 8 | max(0, min(number // ONE, 255))
    return UNKNOWN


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


@inlined_step
def is_hidden(look: int) -> bool:
    ink, paper = look & INK, look >> COLOUR_BITS & INK
    red, green = abs((ink >> 16) - (paper >> 16)), abs((ink >> 8 & 255) - (paper >> 8 & 255))
    is_near = (red <= NEAR) & (green <= NEAR) & (abs((ink & 255) - (paper & 255)) <= NEAR)
    is_unreadable = (ink != UNKNOWN) & (paper < UNKNOWN) & (is_near | (ink == TRANSPARENT))
    return is_unreadable | (look & (GONE | TINY | UNSEEN) != 0)


@step
def colour_look(which: int, value: Span) -> int:
    """The look that this colour gives as INK or PAPER, or MISSING if it leaves the parent's."""
    at = skip(value, 0, BLANK)
    name, end = read_name(value, at)
    colour = _from_channels(value, end + 1) if (name == RGB) | (name == RGBA) else look_up(NAMED, name)
    if colour == MISSING:
        colour = _from_hex(value[at + has(value, at, "#") :])
    if colour == INHERITED or (which == PAPER and colour == TRANSPARENT):
        return MISSING
    return (colour | colour << COLOUR_BITS) & which
