"""Know HTML's tags, and keep the stack of open elements roughly as a browser does, at constant cost a tag."""

from typing import Final

from bayesgate.mail.fields.writing import read_gap
from bayesgate.mail.html.styles import BLACK_ON_WHITE
from bayesgate.mail.primitives import inlined_step, step
from bayesgate.mail.primitives.scan import MISSING, SLOT_SHIFT, look_up, read_name, table_of
from bayesgate.mail.primitives.span import NOT_BLANK, Span, find, has
from bayesgate.mail.workspace import MAX_HTML_DEPTH, TAG_IDS, Workspace

# A tag is its id, with these flags above it.
ID: Final = TAG_IDS - 1
BREAKS: Final = TAG_IDS  # words do not run across it
VOID: Final = TAG_IDS << 1  # has no content and no end tag
RAW: Final = TAG_IDS << 2  # its content is neither markup nor shown
KNOWN: Final = TAG_IDS << 3
TABULAR: Final = TAG_IDS << 4  # it grows to fit its content
UNSHOWN: Final = TAG_IDS << 5  # its content is markup that a browser does not show

_FLAGS: Final = {
    name: flags
    for flags, names in {
        BREAKS: "address article aside blockquote body button caption center dd div dl dt fieldset "
        "figcaption figure footer form h1 h2 h3 h4 h5 h6 header html li main marquee nav ol option p pre "
        "section select textarea ul",
        BREAKS | TABULAR: "table tbody td tfoot thead tr",
        BREAKS | VOID: "br hr input",
        VOID: "area base col embed head img link meta param source wbr",
        RAW: "script style title",
        UNSHOWN: "iframe noembed noframes template",
        0: "a b big code em font i s small span strong sub sup u xml",
    }.items()
    for name in names.split()
}
_TAGS: Final = {name: number | flags | KNOWN for number, (name, flags) in enumerate(_FLAGS.items())}
TAGS: Final = table_of(_TAGS | {"th": _TAGS["td"], "dt": _TAGS["dd"]})
A, AREA, BODY, BR, FONT, IMG = (_TAGS[name] for name in ("a", "area", "body", "br", "font", "img"))
DD, DL, LI, OL, OPTION, UL = (_TAGS[name] for name in ("dd", "dl", "li", "ol", "option", "ul"))
P, ROOT, STYLE, TABLE, TD, TR = (_TAGS[name] for name in ("p", "html", "style", "table", "td", "tr"))
# Unknown tags share the upper half of the ids.
FIRST_UNKNOWN: Final = TAG_IDS // 2


@step
def tag_of(name: int) -> int:
    tag = look_up(TAGS, name)
    return FIRST_UNKNOWN | name >> SLOT_SHIFT & ID if tag == MISSING else tag


@step
def start_document(space: Workspace) -> None:
    """Element 0 is the page. `innermost` gives each id's place on the stack, or 0 if none is open."""
    for tag in range(TAG_IDS):
        space.innermost[tag] = 0
    space.elements[0].look = BLACK_ON_WHITE
    space.open_count = 0


@step
def present_look(space: Workspace) -> int:
    return int(space.elements[space.open_count].look)


@inlined_step
def close_element(space: Workspace, tag: int, barrier: int) -> int:
    """Close the innermost such element and all inside it, unless a table or `barrier` was opened since.

    Gives its look, or 0 if none was closed.
    """
    place = space.innermost[tag & ID]
    if place and place >= space.innermost[TABLE & ID] and place >= space.innermost[barrier & ID]:
        while space.open_count >= place:
            element = space.elements[space.open_count]
            space.innermost[element.tag & ID] = element.previous
            space.open_count -= 1
        return int(space.elements[place].look)
    return 0


@step
def close_implied(space: Workspace, tag: int) -> None:
    """Close what the start of this tag ends: HTML lets paragraphs, cells and items go without end tags."""
    if tag & BREAKS and not tag & VOID:
        close_element(space, P, TABLE)
    if tag == TR:
        close_element(space, TD, TABLE)
    if (tag == TR) | (tag == TD) | (tag == A) | (tag == OPTION) | (tag == LI) | (tag == DD):
        list_tag = UL if space.innermost[UL & ID] > space.innermost[OL & ID] else OL
        close_element(space, tag, list_tag if tag == LI else DL if tag == DD else TABLE)


@step
def open_element(space: Workspace, tag: int, look: int) -> None:
    """Past the greatest depth the new element takes the innermost one's place."""
    if space.open_count == MAX_HTML_DEPTH - 1:
        replaced = space.elements[space.open_count]
        space.innermost[replaced.tag & ID] = replaced.previous
    else:
        space.open_count += 1
    element = space.elements[space.open_count]
    element.tag, element.look, element.previous = tag, look, space.innermost[tag & ID]
    space.innermost[tag & ID] = space.open_count


# How far into text of no declared type to look for signs of HTML.
SNIFFED_BYTES: Final = 2048


@step
def looks_like_html(text: Span) -> bool:
    """It starts with a tag, or soon has an end tag or a <br>. An address in angle brackets is neither."""
    text = text[find(text, 0, NOT_BLANK) :][:SNIFFED_BYTES]
    start = read_gap(text, 0)[0]
    if has(text, start, "<!doctype") | has(text, start, "<!-"):
        return True
    at = find(text, start, "<")
    while at < len(text):
        is_end = has(text, at + 1, "/")
        name, end = read_name(text, at + 1 + is_end)
        tag = tag_of(name)
        if tag & KNOWN and has(text, end, "[\0- />]") & ((at == start) | is_end | (tag == BR)):
            return True
        at = find(text, end, "<")
    return False
