"""The shape of a message's links: where they lead, and the first words of their paths."""

from typing import Final

from bayesgate.mail.origin.addresses import host_of
from bayesgate.mail.origin.domains import domain_of, is_same, subdomain_of, suffix_of
from bayesgate.mail.origin.lines import emit, emit_lower, is_new, put, put_byte, put_number, text
from bayesgate.mail.origin.parties import AGREES, DIFFERS
from bayesgate.mail.origin.workspace import Workspace
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import find, find_either, is_digit, is_letter, key
from bayesgate.mail.primitives.span import Span, span_of
from bayesgate.mail.primitives.steps import step

FIELD, IP_ADDRESS, USER_NAME, PORT = map(text, ("url", "ip-address", "user-name", "port"))
AT_LEAST: Final = text("count>=")
# A newsletter's later links repeat what its first ones said.
MAX_LINKS: Final = 32
MAX_SITES: Final = 8
MAX_SCHEME: Final = 8
MAX_WORD: Final = 12
MAX_COUNT: Final = 64


@step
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
