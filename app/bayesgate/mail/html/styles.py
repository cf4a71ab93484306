"""What is known of how an element looks, and how one source of style overrides another.

A *look* packs into one integer the little that decides whether text can be seen. A *style* is three: a mask
of the bits that it sets, a look, and a mask of the bits that it calls important.
"""

from typing import Final, TypeAlias

from bayesgate.mail.html.colours import UNKNOWN, WHITE, is_unreadable
from bayesgate.mail.primitives.steps import step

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
