"""The domains behind a message and its links, and whether each is the one in From."""

from typing import Final

from bayesgate.mail.origin import headers
from bayesgate.mail.origin.addresses import (
    address_in,
    domain_of,
    host_at,
    host_of,
    is_same,
    subdomain_of,
    suffix_of,
)
from bayesgate.mail.origin.headers import first_value, value_at
from bayesgate.mail.origin.workspace import (
    Workspace,
    emit,
    emit_lower,
    is_new,
    put,
    put_byte,
    put_lower,
    put_number,
    text,
)
from bayesgate.mail.primitives import chars, merged_step, step
from bayesgate.mail.primitives.scan import (
    find,
    find_between,
    find_either,
    find_pair,
    is_digit,
    is_letter,
    key,
    read_name,
    skip_space,
)
from bayesgate.mail.primitives.span import Span, span_of

FROM, MESSAGE_ID, REPLY_TO = map(text, ("from-domain", "message-id-domain", "reply-to-domain"))
SENDER, UNSUBSCRIBE, RELAY = map(text, ("sender-domain", "unsubscribe-domain", "relay-domain"))
SIGNER, SIGNATURE = map(text, ("signer", "signature"))
AGREES, DIFFERS = map(text, ("same-as-from", "not-from"))
NAME, IN_DOMAIN, NOT_IN_DOMAIN = map(text, ("from-name", "in-domain", "not-in-domain"))
NO_DOMAIN, OTHER_ADDRESS = map(text, ("no-domain", "other-address"))
BY, FROM_CLAUSE = key(b"by"), key(b"from")
DOMAIN_TAG, ALGORITHM_TAG, FORM_TAG, SELECTOR_TAG = map(key, (b"d", b"a", b"c", b"s"))
MAX_VALUE: Final = 4096
MAX_NAME: Final = 256
SHORTEST_WORD: Final = 3


@step
def add_party(space: Workspace, field: Span, host: Span, from_domain: Span) -> None:
    """The sender's own domain is named once, as `from-domain`, so that it is one piece of evidence."""
    domain = domain_of(space, host)
    if len(domain) == 0:
        emit_lower(space, field, span_of(NO_DOMAIN))
    elif is_same(domain, from_domain):
        emit_lower(space, field, span_of(AGREES))
    else:
        emit_lower(space, field, span_of(DIFFERS))
        emit_lower(space, field, domain)


@merged_step
def _add_signature(space: Workspace, value: Span, from_domain: Span) -> None:
    """Its list of signed headers is left out: that names recipients' and other servers' headers."""
    signer = value[:0]
    at = 0
    while at < len(value):
        start = skip_space(value, at)
        tag, end = read_name(value, start)
        at = find(value, end, chars.SEMICOLON) + 1
        content = value[skip_space(value, skip_space(value, end) + 1) : at - 1]
        if tag == DOMAIN_TAG:
            signer = host_at(content, 0)
        elif (tag == ALGORITHM_TAG) | (tag == FORM_TAG) | (tag == SELECTOR_TAG):
            put_lower(space, value[start : end + 1])
            emit_lower(space, span_of(SIGNATURE), content[: find_between(content, 0, 0, chars.SPACE)])
    add_party(space, span_of(SIGNER), signer, from_domain)


@merged_step
def _add_relays(space: Workspace, value: Span, from_domain: Span) -> None:
    """The hosts after `from` and `by`. The rest of the line has the recipient and the date."""
    at = 0
    while at < len(value):
        word, end = read_name(value, at)
        at = skip_space(value, find_between(value, end, 0, chars.SPACE))
        if (word == BY) | (word == FROM_CLAUSE):
            add_party(space, span_of(RELAY), host_at(value, at), from_domain)
        if word == BY:
            break


@merged_step
def _add_display_name(space: Workspace, sender: Span, from_domain: Span) -> None:
    """A firm's name is in its domain, and a borrowed name is not. An encoded name is not judged."""
    end = find(sender, 0, chars.LESS)
    if end == len(sender) or find_pair(sender, 0, chars.EQUALS, chars.QUESTION) < end:
        return
    label = from_domain[: find(from_domain, 0, chars.DOT)]
    has_words = is_found = False
    start = 0
    for at in range(end + 1):
        if not is_letter(sender[at]):
            word = sender[start:at]
            start = at + 1
            if len(word) >= SHORTEST_WORD:
                has_words = True
                for place in range(len(label) - len(word) + 1):
                    is_found |= is_same(word, label[place : place + len(word)])
    if has_words:
        emit_lower(space, span_of(NAME), span_of(IN_DOMAIN) if is_found else span_of(NOT_IN_DOMAIN))


@step
def _unsubscribe_host(value: Span) -> Span:
    at = find_pair(value, 0, chars.SLASH, chars.SLASH)
    return host_at(value, at + 2 if at < len(value) else find(value, 0, chars.AT) + 1)


@step
def add_sender(space: Workspace, sender: Span, address: Span, from_domain: Span) -> None:
    emit_lower(space, span_of(FROM), from_domain if len(from_domain) else span_of(NO_DOMAIN))
    emit_lower(space, span_of(FROM), suffix_of(from_domain))
    emit_lower(space, span_of(FROM), subdomain_of(host_of(address), from_domain))
    _add_display_name(space, sender[:MAX_NAME], from_domain)


@step
def add_parties(space: Workspace, data: Span, address: Span, from_domain: Span) -> None:
    if space.counts[headers.MESSAGE_ID]:
        value = first_value(space, data, headers.MESSAGE_ID)[:MAX_VALUE]
        add_party(space, span_of(MESSAGE_ID), host_at(value, find(value, 0, chars.AT) + 1), from_domain)
    other = address_in(first_value(space, data, headers.REPLY_TO))
    if len(other):
        add_party(space, span_of(REPLY_TO), host_of(other), from_domain)
        if not is_same(other, address):
            emit_lower(space, span_of(REPLY_TO), span_of(OTHER_ADDRESS))
    other = address_in(first_value(space, data, headers.SENDER))
    if len(other):
        add_party(space, span_of(SENDER), host_of(other), from_domain)
    host = _unsubscribe_host(first_value(space, data, headers.UNSUBSCRIBE)[:MAX_VALUE])
    if len(host):
        add_party(space, span_of(UNSUBSCRIBE), host, from_domain)
    for index in range(space.header_count):
        if space.headers[index].kind == headers.SIGNATURE:
            _add_signature(space, value_at(space, data, index)[:MAX_VALUE], from_domain)
        elif space.headers[index].kind == headers.RECEIVED:
            _add_relays(space, value_at(space, data, index)[:MAX_VALUE], from_domain)


FIELD, IP_ADDRESS, USER_NAME, PORT = map(text, ("url", "ip-address", "user-name", "port"))
AT_LEAST: Final = text("count>=")
# A newsletter's later links repeat what its first ones said.
MAX_LINKS: Final = 32
MAX_SITES: Final = 8
MAX_SCHEME: Final = 8
MAX_WORD: Final = 12
MAX_COUNT: Final = 64


@merged_step
def _add_site(space: Workspace, scheme: Span, authority: Span, from_domain: Span) -> None:
    field = span_of(FIELD)
    host = host_of(authority)
    domain = domain_of(space, host)
    emit_lower(space, field, scheme)
    if len(domain):
        emit_lower(space, field, suffix_of(domain))
        emit_lower(space, field, subdomain_of(host, domain))
        emit_lower(space, field, span_of(AGREES) if is_same(domain, from_domain) else span_of(DIFFERS))
    elif is_digit(host[len(host) - 1]):
        emit_lower(space, field, span_of(IP_ADDRESS))
    if find(authority, 0, chars.AT) < len(authority):
        emit_lower(space, field, span_of(USER_NAME))
    elif authority[len(host)] == chars.COLON:
        emit_lower(space, field, span_of(PORT))


@step
def _add_path(space: Workspace, path: Span) -> None:
    """Its first folder or file name, if that is a word. What follows often names the recipient."""
    end = 1
    while is_letter(path[end]):
        end += 1
    follower = path[end]
    is_whole = (end == len(path)) | (follower == chars.SLASH) | (follower == chars.QUESTION)
    if path[0] == chars.SLASH and 1 < end <= MAX_WORD + 1 and is_whole:
        put_byte(space, chars.SLASH)
        emit_lower(space, span_of(FIELD), path[1:end])


@step
def _add_count(space: Workspace, count: int) -> None:
    """Rounded down to a power of two."""
    while count & (count - 1):
        count &= count - 1
    put(space, span_of(AT_LEAST))
    put_number(space, count)
    emit(space, span_of(FIELD))


@step
def add_links(space: Workspace, links: Span, from_domain: Span) -> None:
    at = count = sites = 0
    while at < len(links) and count < MAX_COUNT:
        link = links[at : find(links, at, chars.LF)]
        at += len(link) + 1
        colon = find(link[:MAX_SCHEME], 0, chars.COLON)
        if (link[colon] != chars.COLON) | (link[colon + 1] != chars.SLASH) | (link[colon + 2] != chars.SLASH):
            continue
        count += 1
        if count > MAX_LINKS or sites == MAX_SITES:
            continue
        end = find_either(link, colon + 3, chars.SLASH, chars.QUESTION)
        if is_new(space, key(link[:end])):
            sites += 1
            _add_site(space, link[:colon], link[colon + 3 : end], from_domain)
        _add_path(space, link[end:])
    if count:
        _add_count(space, count)
