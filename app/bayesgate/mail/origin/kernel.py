"""The compiled entry points: from the bytes of a message to what its headers say of its origin."""

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.origin import headers
from bayesgate.mail.origin.addresses import address_in, domain_of, host_at, host_of, load_suffixes
from bayesgate.mail.origin.authentication import FAILED, PASSED, add_authentication
from bayesgate.mail.origin.habits import add_habits
from bayesgate.mail.origin.headers import first_value
from bayesgate.mail.origin.parties import add_links, add_parties, add_sender
from bayesgate.mail.origin.workspace import MAX_FIELD, Workspace, start_lines, text
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import find, find_between
from bayesgate.mail.primitives.span import Span, copy, span_of

PASS, FAIL, RECEIVED, COMPOSED, MAIL = map(text, ("pass", "fail", "received", "composed", "mail"))


@step
def _add_field(space: Workspace, value: Span) -> None:
    out = span_of(space.out)[space.used :]
    out[0] = 0
    space.used += 1 + copy(out[1:], value[: min(find(value, 0, 0), MAX_FIELD)])


@step
def _route(space: Workspace) -> Span:
    counts = space.counts
    by_servers = counts[headers.DELIVERY] + counts[headers.RECEIVED] + counts[headers.RESULTS]
    if by_servers + counts[headers.SIGNATURE]:
        return span_of(RECEIVED)
    is_composed = counts[headers.FROM] > 0 and counts[headers.DATE] + counts[headers.MESSAGE_ID] > 0
    return span_of(COMPOSED)[: len(COMPOSED) * is_composed]


@compiled
def find_origin(raw: bytes, links: bytes, own_ids: bytes, spaces: NDArray[np.void]) -> int:
    """For the message that was just split, write the evidence and some fields to `out`, and give the size."""
    space, data = spaces[0].origin[0], span_of(raw)
    start_lines(space)
    counts = space.counts
    address = address_in(first_value(space, data, headers.FROM))
    if counts[headers.FROM] > 1 or find_between(address, 0, 0, chars.SPACE - 1) < len(address):
        address = address[:0]
    from_domain = domain_of(space, host_of(address))
    result = add_authentication(space, data, span_of(own_ids), from_domain)
    # A text with only a sender and a subject was not written by a mail program.
    usual = counts[headers.DATE] + counts[headers.MESSAGE_ID] + counts[headers.TO]
    is_mail = usual + counts[headers.SIGNATURE] + counts[headers.UNSUBSCRIBE] > 0
    if is_mail:
        # A forgery shares no evidence with the domain that it names.
        credited = from_domain[: 0 if result == FAILED else len(from_domain)]
        if result != FAILED:
            add_sender(space, first_value(space, data, headers.FROM), address, from_domain)
        add_parties(space, data, address, credited)
        add_habits(space, data, address)
        add_links(space, span_of(links), credited)
    to = first_value(space, data, headers.TO)
    if find(to, 0, chars.AT) == len(to):
        to = first_value(space, data, headers.CC)
    references = first_value(space, data, headers.REFERENCES)
    for field in (
        address,
        span_of(PASS) if result == PASSED else span_of(FAIL) if result == FAILED else data[:0],
        _route(space),
        span_of(MAIL) if is_mail else data[:0],
        from_domain,
        to,
        domain_of(space, host_at(to, find(to, 0, chars.AT) + 1)),
        first_value(space, data, headers.IN_REPLY_TO),
        references[len(references) - MAX_FIELD :],
        first_value(space, data, headers.AUTOMATIC),
    ):
        _add_field(space, field)
    return int(space.used)


@compiled
def fill_suffix_table(rules: bytes, spaces: NDArray[np.void]) -> None:
    load_suffixes(spaces[0].origin[0], span_of(rules))
