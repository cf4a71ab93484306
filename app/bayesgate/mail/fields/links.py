"""Add links to a reading. One that only leads through another site also gives, or becomes, its target."""

from typing import Final

from bayesgate.mail.fields.writing import append, start_value
from bayesgate.mail.mime.transfer import unescape
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import MISSING, find, find_pair, key, look_up, read_name, table_of
from bayesgate.mail.primitives.span import Span, copy, span_of
from bayesgate.mail.primitives.steps import step
from bayesgate.mail.workspace import LINKS, MAX_LIST, MORE_LINKS, PUNYCODE, TEXT, Field, Workspace

# A link's host and the start of its path say what it is. Once the field is half full, the host must do.
MAX_LINK: Final = 256
MAX_LATE_LINK: Final = 64
# How much of a link is searched for another, and how many links deep.
MAX_WRAPPER: Final = 1024
MAX_WRAPPERS: Final = 3
HTTP, HTTPS, XN = key(b"http"), key(b"https"), key(b"xn")
# `://` as it is written inside another link, and the escape that this shows.
ESCAPES: Final = table_of({"%3a%2f": chars.PERCENT, "%3a//": chars.PERCENT, "-3a__": chars.DASH, "://": 0})
# The first or second name in the hosts of services that rewrite every link in a site's mail. They say
# nothing about the sender. Any other wrapper is kept, or `?url=` would hide a spammer's own host.
REWRITERS: Final = table_of(dict.fromkeys(["safelinks", "urldefense", "linkprotect", "secure-web"], 1))


@step
def _host_start(link: Span) -> int:
    return find(link[:8], 0, chars.SLASH) + 2


@step
def _is_rewritten(link: Span) -> bool:
    name, end = read_name(link, _host_start(link))
    second = read_name(link, end + 1)[0] if link[end] == chars.DOT else name
    return max(look_up(REWRITERS, name), look_up(REWRITERS, second)) != MISSING


@step
def _decode_target(rest: Span, escape: int, out: Span) -> int:
    """`rest` runs from the start of the target to the end of its wrapper."""
    if escape == 0:
        end = find_pair(rest, 0, chars.UNDERSCORE, chars.SEMICOLON)
        return copy(out, rest[: end - 1 if end < len(rest) else find(rest, 0, chars.AMPERSAND)])
    size = copy(out, rest[: find(rest, 0, chars.AMPERSAND)])
    if escape == chars.DASH:  # Proofpoint's code, in which an underscore is a slash
        for at in range(size):
            out[at] = chars.SLASH if out[at] == chars.UNDERSCORE else out[at]
    return unescape(out[:size], out, escape)


@step
def _target(link: Span, out: Span) -> Span:
    """The first link inside this one, decoded into `out`, where the link itself may be. Empty if none."""
    at = find_pair(link, 8, chars.T, chars.P)
    while at < len(link):
        end = at + 2 + (link[at + 2] == chars.S)
        if key(link[at - 2 : at + 2]) == HTTP:
            for size in (3, 5, 6):
                escape = look_up(ESCAPES, key(link[end : end + size]))
                if escape != MISSING:
                    return out[: _decode_target(link[at - 2 :], escape, out)]
        at = find_pair(link, end, chars.T, chars.P)
    return out[:0]


@step
def _write_link(field: Field, link: Span) -> None:
    start_value(field, chars.LF, MAX_LINK if field.used < MAX_LIST // 2 else MAX_LATE_LINK, MAX_LIST)
    append(field, link, chars.SPACE)
    host = link[: find(link, _host_start(link), chars.SLASH)]
    dashes = find_pair(host, 0, chars.DASH, chars.DASH)
    field.suspicions |= PUNYCODE * (dashes < len(host) and key(host[dashes - 2 : dashes]) == XN)


@step
def add_link(space: Workspace, link: Span) -> None:
    which = MORE_LINKS if space.fields[TEXT].in_supplement else LINKS
    link = link[:MAX_WRAPPER]
    for _ in range(MAX_WRAPPERS):
        is_rewritten = _is_rewritten(link)
        # Decoding may overwrite the link, so one that is kept is written first.
        if not is_rewritten:
            _write_link(space.fields[which], link)
            which = MORE_LINKS
        target = _target(link, span_of(space.target))
        if len(target) == 0:
            if is_rewritten:
                _write_link(space.fields[which], link)
            return
        link = target
    _write_link(space.fields[which], link)
