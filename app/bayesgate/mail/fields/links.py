"""Add a link to a reading. One that only leads through another site also gives, or becomes, its target."""

from typing import Final

from bayesgate.mail.fields.writing import append, start_value
from bayesgate.mail.mime.transfer import unescape
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import MISSING, look_up, read_name, table_of
from bayesgate.mail.primitives.span import Span, copy, find, has, skip_back, span_of
from bayesgate.mail.workspace import MAX_LIST, MAX_WRAPPER, MORE_LINKS, PUNYCODE, Field, Workspace

# A link's host and the start of its path say what it is. Once the field is half full, the host must do.
MAX_LINK: Final = 256
MAX_LATE_LINK: Final = 64
MAX_WRAPPERS: Final = 3
# The first or second name in the hosts of services that rewrite every link in a site's mail. They say
# nothing about the sender. Any other wrapper is kept, or `?url=` would hide a spammer's own host.
REWRITERS: Final = table_of({"safelinks urldefense linkprotect secure-web": 1})


@step
def _find_target(link: Span, reach: int) -> tuple[Span, int]:
    """From the first link that starts within reach on, and the escape in which its `://` is written."""
    near = link[:reach]
    at = find(near, 6, "http")
    while at < len(near):
        end = at + 4 + has(link, at + 4, "s")
        is_escaped = has(link, end, "%3a//") | has(link, end, "%3a%2f") | has(link, end, "-3a__")
        if is_escaped | has(link, end, "://"):
            return link[at:], link[end]
        at = find(near, end, "http")
    return link[:0], 0


@step
def _decode_target(rest: Span, escape: int, out: Span) -> int:
    """`out` may be where `rest` is."""
    end = find(rest, 0, "_;") if escape == chars.COLON else len(rest)
    size = copy(out, rest[: end - 1 if end < len(rest) else find(rest, 0, "&")])
    if escape == chars.DASH:  # Proofpoint's code, in which an underscore is a slash
        for at in range(size):
            out[at] = chars.SLASH if has(out, at, "_") else out[at]
    return size if escape == chars.COLON else unescape(out[:size], out, escape)


@step
def _write_link(field: Field, link: Span, start: int) -> None:
    """A user name that would leave no room for the host is left out. Its `@` stays, as evidence."""
    size = MAX_LINK if field.used < MAX_LIST // 2 else MAX_LATE_LINK
    start_value(field, chars.LF, size, MAX_LIST)
    end = find(link, start, r"[/\\?#]")
    host = skip_back(link, end, "[^@]") if end > size else 0
    if host > start and has(link, start - 2, "//"):
        append(field, link[:start], chars.SPACE)
        link, end = link[host - 1 :], end - host + 1
    append(field, link, chars.SPACE)
    field.suspicions |= PUNYCODE * has(link, find(link[:end], 0, "--") - 2, "xn--")


@step
def add_link(space: Workspace, which: int, link: Span) -> None:
    out = span_of(space.spare)
    for depth in range(MAX_WRAPPERS + 1):
        start = find(link[:8], 0, "/") + 2
        name, end = read_name(link, start)
        second = read_name(link, end + 1)[0] if has(link, end, ".") else name
        rest, escape = _find_target(link, MAX_WRAPPER * (depth < MAX_WRAPPERS))
        if len(rest) == 0 or look_up(REWRITERS, name) == look_up(REWRITERS, second) == MISSING:
            _write_link(space.fields[which], link, start)
            which = MORE_LINKS
        if len(rest) == 0:
            return
        link = out[: _decode_target(rest, escape, out)]
