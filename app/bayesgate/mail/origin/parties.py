"""The domains behind a message and its links, and whether each is the one in From."""

from typing import Final

from bayesgate.mail.mime import header_names as names
from bayesgate.mail.mime.header_block import header
from bayesgate.mail.origin.addresses import address_in, domain_of, host_at, host_of, is_same
from bayesgate.mail.origin.evidence import emit, is_new, put, put_number
from bayesgate.mail.primitives import merged_step, step
from bayesgate.mail.primitives.scan import key
from bayesgate.mail.primitives.span import BLANK, NOT_BLANK, Span, find, has, skip, span_of
from bayesgate.mail.workspace import Workspace

MAX_VALUE: Final = 4096
MAX_NAME: Final = 256
SHORTEST_WORD: Final = 3
# A newsletter's later links repeat what its first ones said.
MAX_LINKS: Final = 32
MAX_SITES: Final = 8
MAX_SCHEME: Final = 8
MAX_WORD: Final = 12
MAX_COUNT: Final = 64


@step
def _add_party(space: Workspace, field: Span, host: Span, from_domain: Span) -> None:
    """The sender's own domain is named once, as `from-domain`, so that it is one piece of evidence."""
    domain = domain_of(space, host)
    if is_same(domain, from_domain):
        domain = span_of("same-as-from")
    elif len(domain):
        emit(space, field, span_of("not-from"))
    emit(space, field, domain if len(domain) else span_of("no-domain"))


@step
def _add_ends(space: Workspace, field: Span, host: Span, domain: Span) -> None:
    """`.co.uk` and `click.` for the host `click.mail.shop.co.uk`."""
    emit(space, field, domain[find(domain, 0, ".") :])
    if len(host) > len(domain) > 0:
        emit(space, field, host[: find(host, 0, ".") + 1])


@merged_step
def _add_signature(space: Workspace, value: Span, from_domain: Span) -> None:
    """Its list of signed headers is left out: that names recipients' and other servers' headers."""
    signer, at = value[:0], 0
    while at < len(value):
        end = find(value, at, ";")
        tag = value[skip(value, at, BLANK) : end]
        content = tag[skip(tag, skip(tag, 1, BLANK) + 1, BLANK) :]
        if has(tag, 0, r"d[^\w-]"):
            signer = host_at(content, 0)
        elif has(tag, 0, r"[acs][^\w-]"):  # the algorithm, the canonical form and the selector
            put(space, tag[:2])
            emit(space, span_of("signature"), content[: skip(content, 0, NOT_BLANK)])
        at = end + 1
    _add_party(space, span_of("signer"), signer, from_domain)


@merged_step
def _add_relays(space: Workspace, value: Span, from_domain: Span) -> None:
    """The hosts after `from` and `by`. The rest of the line has the recipient and the date."""
    at, is_by = 0, False
    while at < len(value) and not is_by:
        is_by, is_from = has(value, at, r"by[^\w-]"), has(value, at, r"from[^\w-]")
        at = skip(value, skip(value, at, NOT_BLANK), BLANK)
        if is_by | is_from:
            _add_party(space, span_of("relay-domain"), host_at(value, at), from_domain)


@step
def add_sender(space: Workspace, sender: Span, host: Span, from_domain: Span) -> None:
    emit(space, span_of("from-domain"), from_domain if len(from_domain) else span_of("no-domain"))
    _add_ends(space, span_of("from-domain"), host, from_domain)
    # A firm's name is in its domain, and a borrowed name is not. An encoded name is not judged.
    name, label = sender[: find(sender, 0, "<")], from_domain[: find(from_domain, 0, ".")]
    if len(name) >= min(len(sender), MAX_NAME) or find(name, 0, "=?") < len(name):
        return
    at, verdict = 0, name[:0]
    while at < len(name):
        word = name[at : skip(name, at, "[a-z]")]
        at += len(word) + 1
        if len(word) >= SHORTEST_WORD:
            verdict = span_of("not-in-domain")
            for place in range(len(label) - len(word) + 1):
                if is_same(word, label[place:][: len(word)]):
                    at, verdict = len(name), span_of("in-domain")
    emit(space, span_of("from-name"), verdict)


@step
def add_parties(space: Workspace, data: Span, address: Span, from_domain: Span) -> None:
    block = space.outer
    if block.counts[names.MESSAGE_ID]:
        value = header(block, data, names.MESSAGE_ID)[:MAX_VALUE]
        _add_party(space, span_of("message-id-domain"), host_at(value, find(value, 0, "@") + 1), from_domain)
    for kind in (names.REPLY_TO, names.SENDER):
        field = span_of("sender-domain") if kind == names.SENDER else span_of("reply-to-domain")
        other = address_in(header(block, data, kind))
        if len(other):
            _add_party(space, field, host_of(other), from_domain)
            if kind == names.REPLY_TO and not is_same(other, address):
                emit(space, field, span_of("other-address"))
    value = header(block, data, names.UNSUBSCRIBE)[:MAX_VALUE]
    at = find(value, 0, "//")
    host = host_at(value, at + 2 if at < len(value) else find(value, 0, "@") + 1)
    if len(host):
        _add_party(space, span_of("unsubscribe-domain"), host, from_domain)
    for index in range(block.count):
        found = block.headers[index]
        value = data[found.start : found.end][:MAX_VALUE]
        if found.kind == names.SIGNATURE:
            _add_signature(space, value, from_domain)
        elif found.kind == names.RECEIVED:
            _add_relays(space, value, from_domain)


@merged_step
def _add_site(space: Workspace, field: Span, authority: Span, from_domain: Span) -> None:
    host = host_of(authority)
    domain = domain_of(space, host)
    if len(domain):
        _add_ends(space, field, host, domain)
        emit(space, field, span_of("same-as-from") if is_same(domain, from_domain) else span_of("not-from"))
    elif has(host, len(host) - 1, "[0-9]"):
        emit(space, field, span_of("ip-address"))
    if find(authority, 0, "@") < len(authority):
        emit(space, field, span_of("user-name"))
    elif has(authority, len(host), ":"):
        emit(space, field, span_of("port"))


@step
def add_links(space: Workspace, links: Span, from_domain: Span) -> None:
    field = span_of("url")
    at = count = sites = 0
    while at < len(links) and count < MAX_COUNT:
        link = links[at : find(links, at, "\n")]
        at += len(link) + 1
        colon = skip(link[:MAX_SCHEME], 0, "[^:]")
        count += has(link, colon, "://")
        if has(link, colon, "://") and count <= MAX_LINKS and sites < MAX_SITES:
            end = find(link, colon + 3, "[/?]")
            if is_new(space, key(link[:end])):
                sites += 1
                emit(space, field, link[:colon])
                _add_site(space, field, link[colon + 3 : end], from_domain)
            # Its first folder or file name, if that is a word. What follows often names the recipient.
            path = link[end : skip(link, end + 1, "[a-z]")]
            if has(path, 0, "/[a-z]") & (len(path) <= MAX_WORD + 1) & has(link, end + len(path), "[/?\0]"):
                emit(space, field, path)
    while count & (count - 1):  # down to a power of two
        count &= count - 1
    if count:
        put(space, span_of("count>="))
        put_number(space, count)
        emit(space, field, field[:0])
