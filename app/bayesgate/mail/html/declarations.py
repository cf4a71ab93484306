"""Read CSS declarations into a style. These are guesses, and a wrong one must be harmless."""

from typing import Final

from bayesgate.mail.html import styles
from bayesgate.mail.html.styles import FAINT, INK, ONE, PAPER, PICTURED, TINY, Style, overlay, read_number
from bayesgate.mail.primitives import chars, merged_step, step
from bayesgate.mail.primitives.scan import MISSING, key, look_up, read_name, table_of
from bayesgate.mail.primitives.span import BLANK, Span, find, has, skip

# A property leads to the bits that it governs. These three bits, which no flag uses, say how it is read.
KEYWORD, FUNCTION, SHORTHAND = 1, 2, 4
MANNER: Final = KEYWORD | FUNCTION | SHORTHAND
DISPLAY: Final = styles.GONE | styles.BLOCK | styles.BOX
PROPERTIES: Final = table_of(
    {
        "color": INK,
        "background background-color": PAPER,
        "background-image": PICTURED,
        "font-size": TINY,
        "font": TINY | SHORTHAND,
        "opacity scale": styles.FADED,
        "height max-height": styles.FLAT,
        "width max-width": styles.NARROW,
        "left top right": styles.OFFSET,
        "text-indent margin-left margin-top": styles.DISPLACED,
        "clip": styles.OFFSET | FUNCTION,
        "transform -webkit-transform clip-path filter": styles.DISPLACED | FUNCTION,
        "display": DISPLAY | KEYWORD,
        "visibility content-visibility": styles.UNSEEN | KEYWORD,
        "overflow overflow-x overflow-y": styles.CLIPPED | KEYWORD,
        "position": styles.POSITIONED | KEYWORD,
    }
)
# Within one list of declarations, any property that sets one of these is enough.
SHARED: Final = styles.FLAT | styles.NARROW | styles.OFFSET | styles.DISPLACED | styles.CLIPPED
# A keyword leads to the bits that it sets, of which each property takes its own.
KEYWORDS: Final = table_of(
    {"none": styles.GONE, "hidden": styles.UNSEEN | styles.CLIPPED, "collapse": styles.UNSEEN}
    | {"clip auto scroll": styles.CLIPPED, "absolute relative fixed": styles.POSITIONED}
    | {"block flex grid list-item flow-root": styles.BLOCK | styles.BOX}
    | {"table table-row table-cell": styles.BLOCK, "inline-block inline-flex": styles.BOX}
)
PIXELS: Final = table_of({"em rem pc": 16, "ex ch vw vh vmin vmax": 8, "mm": 4, "cm": 38, "in": 96})
SHRINKS, SHIFTS, INSETS, CROPS = range(4)
FUNCTIONS: Final = table_of(
    {"scale scalex scaley scale3d opacity circle": SHRINKS, "translate translatex translatey": SHIFTS}
    | {"inset": INSETS, "rect": CROPS}
)
NONE, INHERIT, EM = key(b"none"), key(b"inherit"), key(b"em")
# In hundredths of a pixel: type or a box under the first is a speck; layouts do not shift by the second.
SPECK: Final = 2 * ONE
FAR: Final = 500 * ONE
LIGHTEST_WEIGHT: Final = 100 * ONE


@step
def _function_hides(function: int, value: Span) -> bool:
    """`value` starts at the arguments."""
    start = skip(value, 0, BLANK)
    number, at = read_number(value, start)
    if at == start:
        return False
    if function == CROPS:  # top, then right
        return read_number(value, skip(value, at + 1, "[^0-9]"))[0] < SPECK
    if function == INSETS:
        return number >= 50 * ONE and has(value, at, "%")
    return abs(number) <= FAINT if function == SHRINKS else function == SHIFTS and number <= -FAR


@step
def _font_size(value: Span) -> Span:
    """From the size on, in a `font` whose style and weight may come first."""
    at = 0
    while at < len(value):
        number, end = read_number(value, at)
        if end > at and (number < LIGHTEST_WEIGHT or value[end] > chars.SPACE):
            break
        at = skip(value, find(value, at, " "), BLANK)
    return value[at:] if at < len(value) else value


@step
def _length_look(bits: int, value: Span) -> int:
    length, end = read_number(value, 0)
    unit = read_name(value, end)[0]
    is_percent = has(value, end, "%")
    if bits == styles.FADED:
        return bits * (end > 0 and length <= FAINT * (100 if is_percent else 1))
    length = length * 16 // 100 if is_percent and bits == TINY else length * max(look_up(PIXELS, unit), 1)
    if bits & (styles.OFFSET | styles.DISPLACED):
        return bits * (length <= -FAR)
    if end > 0 and length < SPECK:
        return bits
    return MISSING if bits == TINY and is_percent | (unit == EM) | (unit == INHERIT) else 0


@merged_step
def _meaning(bits: int, value: Span) -> tuple[int, int]:
    """The bits that a declaration governs, and their look, which is MISSING if they are inherited."""
    if (bits == INK) | (bits == PAPER):
        # Besides rgb(), a bracket means an image or a gradient.
        if bits == PAPER and find(value, 0, "(") < len(value) and not has(value, 0, "rgb"):
            return PICTURED, PICTURED
        return bits, styles.colour_look(bits, value)
    word, end = read_name(value, 0)
    if bits == PICTURED:
        return bits, bits * (word != NONE)
    manner, bits = bits & MANNER, bits & ~MANNER
    if manner == KEYWORD:
        return bits, bits & max(look_up(KEYWORDS, word), 0)
    if manner == FUNCTION:
        return bits, bits * _function_hides(look_up(FUNCTIONS, word), value[end + 1 :])
    return bits, _length_look(bits, _font_size(value) if manner == SHORTHAND else value)


@step
def declare(style: Style, bits: int, look: int, important: int) -> Style:
    """`important` is `bits` or 0."""
    if look == MISSING:
        return style[0] & ~(bits & (important | ~style[2])), style[1], style[2]
    return overlay(style, (bits, look, important))


@step
def skip_comments(css: Span, at: int) -> int:
    at = skip(css, at, BLANK)
    while has(css, at, "/*"):
        at = skip(css, find(css, at + 2, "*/") + 2, BLANK)
    return at


@step
def with_declarations(style: Style, css: Span) -> Style:
    at = shared = 0
    while at < len(css):
        name, at = read_name(css, skip_comments(css, at))
        bits = look_up(PROPERTIES, name)
        if bits != MISSING:
            at = skip_comments(css, at)
            if has(css, at, ":"):
                end = find(css, at, "[;!]")
                bits, look = _meaning(bits, css[skip_comments(css[:end], at + 1) : end])
                shared |= max(look, 0) & SHARED
                style = declare(style, bits, look | shared, bits * has(css, end, "!"))
                at = end
        at = at + 1 if has(css, at, ";") else find(css, at, ";") + 1
    return style
