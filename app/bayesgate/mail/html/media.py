"""Tell whether a media query holds on a desktop screen, which is where the reader is taken to be."""

from typing import Final

from bayesgate.mail.html.colours import ONE, read_number
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import MISSING, find, look_up, read_name, skip_space, table_of
from bayesgate.mail.primitives.span import Span
from bayesgate.mail.primitives.steps import step

NEVER, PERHAPS, ALWAYS, AT_MOST, AT_LEAST, NOT = range(6)
WORDS: Final = table_of(
    dict.fromkeys(["print", "speech", "tv", "handheld", "dark"], NEVER)
    | dict.fromkeys(["all", "screen", "only", "and"], ALWAYS)
    | dict.fromkeys(["max-width", "max-device-width"], AT_MOST)
    | dict.fromkeys(["min-width", "min-device-width"], AT_LEAST)
    | {"not": NOT}
)
SCREEN_WIDTH: Final = 1000 * ONE


@step
def _one_query(query: Span) -> int:
    holds, is_negated = ALWAYS, False
    at = 0
    while at < len(query):
        name, end = read_name(query, at)
        word = look_up(WORDS, name) if end > at else ALWAYS
        if (word == AT_MOST) | (word == AT_LEAST):
            width = read_number(query, skip_space(query, skip_space(query, end) + 1))[0]
            word = PERHAPS if (width >= SCREEN_WIDTH) == (word == AT_MOST) else NEVER
        is_negated |= word == NOT
        holds = min(holds, PERHAPS if word == MISSING else word)
        at = end + 1
    return ALWAYS - holds if is_negated else holds


@step
def holds_on_screen(queries: Span) -> int:
    """NEVER, PERHAPS or ALWAYS. An empty list always holds."""
    holds = at = 0
    while at <= len(queries):
        end = find(queries, at, chars.COMMA)
        holds = max(holds, _one_query(queries[at:end]))
        at = end + 1
    return holds
