"""The compiled entry points: from the bytes of a message to the four fields that describe its origin."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.origin import headers
from bayesgate.mail.origin.addresses import address_in, host_of
from bayesgate.mail.origin.authentication import FAILED, PASSED, add_authentication
from bayesgate.mail.origin.domains import domain_of, load_suffixes
from bayesgate.mail.origin.habits import add_habits
from bayesgate.mail.origin.headers import find_headers, first_value
from bayesgate.mail.origin.lines import start_lines, text
from bayesgate.mail.origin.links import add_links
from bayesgate.mail.origin.parties import add_parties
from bayesgate.mail.origin.workspace import Workspace
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import find_between, is_letter
from bayesgate.mail.primitives.span import Span, copy, span_of
from bayesgate.mail.primitives.steps import step

PASS, FAIL, RECEIVED, COMPOSED = map(text, ("pass", "fail", "received", "composed"))
NOTHING: Final = text("")


@step
def _add_field(space: Workspace, value: Span) -> None:
    out = span_of(space.out)[space.used :]
    out[0] = 0
    size = copy(out[1:], value)
    for at in range(1, size + 1):
        out[at] |= chars.LOWER * is_letter(out[at])
    space.used += 1 + size


@step
def _route(space: Workspace) -> Span:
    counts = space.counts
    if (
        counts[headers.DELIVERY]
        + counts[headers.RECEIVED]
        + counts[headers.RESULTS]
        + counts[headers.SIGNATURE]
    ):
        return span_of(RECEIVED)
    if counts[headers.FROM] and counts[headers.DATE] + counts[headers.MESSAGE_ID]:
        return span_of(COMPOSED)
    return span_of(NOTHING)


@compiled
def find_origin(raw: bytes, links: bytes, own_ids: bytes, spaces: NDArray[np.void]) -> int:
    """Write the fields to `out`, with a NUL byte between them, and give the size."""
    space = spaces[0]
    data = span_of(raw)
    find_headers(space, data)
    start_lines(space)
    counts = space.counts
    address = address_in(first_value(space, data, headers.FROM))
    if counts[headers.FROM] > 1 or find_between(address, 0, 0, chars.SPACE - 1) < len(address):
        address = address[:0]
    from_domain = domain_of(space, host_of(address))
    result = add_authentication(space, data, span_of(own_ids), from_domain)
    # A text with only a sender and a subject was not written by a mail program.
    if counts[headers.DATE] + counts[headers.MESSAGE_ID] + counts[headers.SIGNATURE] + counts[headers.TO]:
        add_parties(space, data, address, from_domain)
        add_habits(space, data, address)
        add_links(space, span_of(links), from_domain)
    _add_field(space, address)
    _add_field(space, span_of(PASS) if result == PASSED else span_of(FAIL) if result == FAILED else data[:0])
    _add_field(space, _route(space))
    return int(space.used)


@compiled
def fill_suffix_table(rules: bytes, spaces: NDArray[np.void]) -> None:
    load_suffixes(spaces[0], span_of(rules))
