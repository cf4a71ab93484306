"""The kernel that finds what the headers and links of a message say of its origin."""

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.mime import header_names as names
from bayesgate.mail.mime.header_block import header
from bayesgate.mail.origin.addresses import address_in, domain_of, host_at, host_of, is_plain, load_suffixes
from bayesgate.mail.origin.authentication import add_authentication
from bayesgate.mail.origin.evidence import start_lines
from bayesgate.mail.origin.habits import add_habits
from bayesgate.mail.origin.parties import add_links, add_parties, add_sender
from bayesgate.mail.primitives.span import copy, find, has, skip, span_of
from bayesgate.mail.workspace import MAX_ORIGIN_FIELD


@compiled
def find_origin(raw: bytes, links: bytes, own_ids: bytes, rules: bytes, spaces: NDArray[np.void]) -> int:
    """For the message just split, write the evidence and some fields to `origin`, and give the size."""
    space, data = spaces[0], span_of(raw)
    block, counts = space.outer, space.outer.counts
    if not space.has_suffixes:
        load_suffixes(space, span_of(rules))
    start_lines(space)
    sender = header(block, data, names.FROM)
    address = address_in(sender)
    if counts[names.FROM] > 1 or skip(address, 0, "[ -\xff]") < len(address):
        address = address[:0]
    host = host_of(address)
    from_domain = domain_of(space, host)
    result = add_authentication(space, data, span_of(own_ids), from_domain, is_plain(sender, address))
    written = counts[names.DATE] + counts[names.MESSAGE_ID]
    # A text with only a sender and a subject was not written by a mail program.
    is_mail = written + counts[names.TO] + counts[names.SIGNATURE] + counts[names.UNSUBSCRIBE] > 0
    if is_mail:
        credited = from_domain[:0]
        if not has(result, 0, "fail"):  # a forgery shares no evidence with the domain that it names
            credited = from_domain
            add_sender(space, sender, host, from_domain)
        add_parties(space, data, address, credited)
        add_habits(space, data, sender, address)
        add_links(space, span_of(links), credited)
    hops = counts[names.ARRIVAL] + counts[names.RECEIVED] + counts[names.DELIVERY]
    route = span_of("composed") if counts[names.FROM] * written else data[:0]
    to, references = header(block, data, names.TO), header(block, data, names.REFERENCES)
    if find(to, 0, "@") == len(to):
        to = header(block, data, names.CC)
    out, used = span_of(space.origin), space.origin_size
    for field in (
        address,
        result,
        span_of("received") if hops + counts[names.RESULTS] + counts[names.SIGNATURE] else route,
        span_of("mail") if is_mail else data[:0],
        from_domain,
        to,
        domain_of(space, host_at(to, find(to, 0, "@") + 1)),
        header(block, data, names.IN_REPLY_TO),
        references[len(references) - MAX_ORIGIN_FIELD :],
        header(block, data, names.AUTOMATIC),
    ):
        out[used] = 0
        used += 1 + copy(out[used + 1 :], field[: find(field[:MAX_ORIGIN_FIELD], 0, "\0")])
    return int(used)
