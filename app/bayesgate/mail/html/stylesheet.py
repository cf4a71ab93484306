"""Keep the rules of a message's stylesheets: those for a tag, a class, an id, or a tag with either.

A longer selector may or may not apply to an element, so it can reveal text but never hide it.
Rules inside @media and other at-rules are for some screens only, and are left out.
"""

from typing import Final

from bayesgate.mail.html.styles import (
    INK,
    PAPER,
    PICTURED,
    UNKNOWN_COLOURS,
    Style,
    overlay,
    skip_comments,
    with_declarations,
)
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import SLOT_SHIFT, find, find_either, mix, read_name, skip_space
from bayesgate.mail.primitives.span import Span
from bayesgate.mail.primitives.steps import step
from bayesgate.mail.workspace import RULE_SLOTS, Workspace

MAX_RULES: Final = RULE_SLOTS // 2
# Bounds the work on selectors that were made to collide.
MAX_PROBES: Final = 16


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
def with_rule(space: Workspace, style: Style, selector: int) -> Style:
    rule = space.rules[_slot(space, selector)]
    if rule.sheet == space.sheet and rule.selector == selector:
        return overlay(style, rule.known, rule.look)
    return style


@step
def _add_rule(space: Workspace, selector: Span, style: Style) -> None:
    tag = sign = name = names = 0
    at = skip_comments(selector, 0)
    while at < len(selector):
        byte = selector[at]
        is_sign = (byte == chars.DOT) | (byte == chars.HASH)
        word, end = read_name(selector, at + is_sign)
        if byte == chars.COLON:  # a state such as :hover
            end = read_name(selector, at + 1)[1]
            names += 2
        elif is_sign:
            names += sign != 0 or names == 0 or tag == 0 or selector[at - 1] <= chars.SPACE
            tag *= names == 1
            sign, name = byte, word
        else:
            tag, sign, name = word, 0, 0
            names += 1 if word else 2
        at = skip_space(selector, max(end, at + 1))
    known, look = style
    if names > 1:
        known &= INK | PAPER | ~look | PICTURED
        look = UNKNOWN_COLOURS | look & PICTURED
    key = selector_key(tag, sign, name)
    rule = space.rules[_slot(space, key)]
    if rule.sheet != space.sheet and space.rule_count < MAX_RULES:
        space.rule_count += 1
        rule.sheet, rule.selector, rule.known, rule.look = space.sheet, key, 0, 0
    if rule.selector == key:
        rule.known, rule.look = overlay((rule.known, rule.look), known, look)


@step
def _block_end(css: Span, at: int) -> int:
    """The brace that closes the one at `at`."""
    depth = 1
    while depth and at < len(css):
        at = find_either(css, at + 1, chars.OPEN_BRACE, chars.CLOSE_BRACE)
        depth += 1 if css[at] == chars.OPEN_BRACE else -1
    return at


@step
def read_stylesheet(space: Workspace, css: Span) -> None:
    at = skip_comments(css, 0)
    while at < len(css):
        if (css[at] == chars.LESS) | (css[at] == chars.DASH):  # old mail wraps its sheet in <!-- and -->
            end = at + (3 if css[at] == chars.LESS else 2)
        else:
            end = brace = find_either(css, at, chars.OPEN_BRACE, chars.SEMICOLON)
            if css[brace] == chars.OPEN_BRACE:
                end = _block_end(css, brace)
                style = with_declarations((0, 0), css[:0] if css[at] == chars.AT else css[brace + 1 : end])
                while style[0] and at < brace:
                    comma = find(css[:brace], at, chars.COMMA)
                    _add_rule(space, css[at:comma], style)
                    at = comma + 1
        at = skip_comments(css, end + 1)
