"""Keep the rules of a message's stylesheets: those for a tag, a class, an id, or a tag with either.

The reader is taken to be at a desktop screen. A rule with a longer selector, or for some screens only, may
or may not apply. It can reveal text but never hide it.
"""

from typing import Final

from bayesgate.mail.html.declarations import skip_comments, with_declarations
from bayesgate.mail.html.styles import NO_STYLE, ONE, Style, overlay, read_number, revealing
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import MISSING, SLOT_SHIFT, key, look_up, read_name, table_of
from bayesgate.mail.primitives.span import BLANK, Span, find, has, mix, skip
from bayesgate.mail.workspace import RULE_SLOTS, Workspace

NEVER, PERHAPS, ALWAYS, AT_MOST, AT_LEAST, NOT = range(6)
WORDS: Final = table_of(
    {"print speech tv handheld dark": NEVER, "all screen only and": ALWAYS, "not": NOT}
    | {"max-width max-device-width": AT_MOST, "min-width min-device-width": AT_LEAST}
)
SCREEN_WIDTH: Final = 1000 * ONE


@step
def _query_holds(query: Span) -> int:
    holds, is_negated = ALWAYS, False
    at = 0
    while at < len(query):
        name, end = read_name(query, at)
        word = look_up(WORDS, name) if end > at else ALWAYS
        if (word == AT_MOST) | (word == AT_LEAST):
            width = read_number(query, skip(query, skip(query, end, BLANK) + 1, BLANK))[0]
            word = PERHAPS if (width >= SCREEN_WIDTH) == (word == AT_MOST) else NEVER
        is_negated |= word == NOT
        holds = min(holds, PERHAPS if word == MISSING else word)
        at = end + 1
    return ALWAYS - holds if is_negated else holds


@step
def _holds_on_screen(queries: Span) -> int:
    """NEVER, PERHAPS or ALWAYS, for the likeliest query of a list. An empty list always holds."""
    holds = at = 0
    while at <= len(queries):
        end = find(queries, at, ",")
        holds = max(holds, _query_holds(queries[at:end]))
        at = end + 1
    return holds


MAX_RULES: Final = RULE_SLOTS // 2
# Bounds the work on selectors that were made to collide.
MAX_PROBES: Final = 16
# The rule with the higher rank wins. A rank counts ids, then classes, then tags, then the rule's place.
ID_RANK, CLASS_RANK, TAG_RANK = 1 << 40, 1 << 32, 1 << 24
MEDIA, SUPPORTS, LAYER = key(b"media"), key(b"supports"), key(b"layer")


@step
def selector_key(tag: int, sign: int, name: int) -> int:
    """`sign` is the dot or the hash. Each of the three is 0 where the selector has none."""
    return mix(mix(mix(tag, sign), name), 0)


@step
def _slot(space: Workspace, selector: int) -> int:
    """A slot is free unless it bears the number of the present document, so none need clearing."""
    slot = selector >> SLOT_SHIFT & RULE_SLOTS - 1
    for _ in range(MAX_PROBES):
        if space.rules[slot].sheet != space.sheet or space.rules[slot].selector == selector:
            break
        slot = slot + 1 & RULE_SLOTS - 1
    return slot


@step
def with_rule(space: Workspace, style: Style, rank: int, selector: int) -> tuple[Style, int]:
    """Combine a style of this rank with the selector's rule, if it has one. Also gives the higher rank."""
    rule = space.rules[_slot(space, selector)]
    if rule.sheet != space.sheet or rule.selector != selector:
        return style, rank
    ruled = rule.known, rule.look, rule.important
    return (overlay(style, ruled), rule.rank) if rule.rank > rank else (overlay(ruled, style), rank)


@step
def _add_rule(space: Workspace, selector: Span, style: Style) -> None:
    """File it under the last part of its selector."""
    tag = sign = name = names = 0
    space.selector_count += 1
    rank = space.selector_count
    at = skip_comments(selector, 0)
    while at < len(selector):
        byte = selector[at]
        is_sign = has(selector, at, "[.#]")
        word, end = read_name(selector, at + is_sign)
        if is_sign:
            names += sign != 0 or names == 0 or tag == 0 or has(selector, at - 1, BLANK)
            tag *= names == 1
            sign, name = byte, word
            rank += CLASS_RANK if byte == chars.DOT else ID_RANK
        elif word:
            tag, sign, name = word, 0, 0
            names += 1
            rank += TAG_RANK
        else:
            names += 2
            # States, attributes and siblings mostly single out one mail client, so they are not obeyed far.
            style = style[0], style[1], style[2] * (byte == chars.GREATER)
            if byte == chars.COLON:
                end = read_name(selector, at + 1)[1]
            else:
                tag = sign = name = 0
        at = skip(selector, max(end, at + 1), BLANK)
    selector_id = selector_key(tag, sign, name)
    style, rank = with_rule(space, revealing(style) if names > 1 else style, rank, selector_id)
    rule = space.rules[_slot(space, selector_id)]
    if rule.sheet != space.sheet and space.rule_count < MAX_RULES:
        space.rule_count += 1
        rule.sheet, rule.selector = space.sheet, selector_id
    if rule.selector == selector_id:
        rule.known, rule.look, rule.important = style
        rule.rank = rank


@step
def _block_end(css: Span, at: int) -> int:
    """The brace that closes the one at `at`."""
    depth = 1
    while depth and at < len(css):
        at = find(css, at + 1, "[{}]")
        depth += 1 if has(css, at, "{") else -1
    return at


@step
def _at_rule_holds(prelude: Span) -> int:
    name, end = read_name(prelude, 1)
    if name == MEDIA:
        return _holds_on_screen(prelude[end:])
    return PERHAPS if (name == SUPPORTS) | (name == LAYER) else NEVER


@step
def read_stylesheet(space: Workspace, css: Span, media: Span) -> None:
    holds = _holds_on_screen(media)
    # Open at-rules, counted from the outermost that may not hold.
    doubts = 0
    at = skip_comments(css, 0)
    while at < len(css) and holds != NEVER:
        end = brace = at
        if has(css, at, "[<-]"):  # old mail wraps its sheet in <!-- and -->
            end = at + 2 + has(css, at, "<")
        elif has(css, at, "}"):
            doubts = max(doubts - 1, 0)
        else:
            end = brace = find(css, at, "[{;]")
        if has(css, brace, "{") and has(css, at, "@"):
            inner = _at_rule_holds(css[at:brace])
            end = _block_end(css, brace) if inner == NEVER else brace
            doubts += inner == PERHAPS or (inner == ALWAYS and doubts > 0)
        elif has(css, brace, "{"):
            end = _block_end(css, brace)
            style = with_declarations(NO_STYLE, css[brace + 1 : end])
            style = revealing(style) if doubts or holds == PERHAPS else style
            while style[0] and at < brace:
                comma = find(css[:brace], at, ",")
                _add_rule(space, css[at:comma], style)
                at = comma + 1
        at = skip_comments(css, end + 1)
