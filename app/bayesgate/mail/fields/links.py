"""Add a link to a reading. One that only leads through another site also gives, or becomes, its target."""

from typing import Final

from bayesgate.mail.fields.writing import append, start_value
from bayesgate.mail.mime.transfer import unescape
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import MISSING, key, look_up, read_name, table_of
from bayesgate.mail.primitives.span import Span, copy, find, has, skip, skip_back, span_of
from bayesgate.mail.workspace import CODED_HOST, MAX_LIST, MAX_WRAPPER, MORE_LINKS, Field, Workspace

# A link's host and the start of its path say what it is. Once the field is half full, the host must do.
MAX_LINK: Final = 256
MAX_LATE_LINK: Final = 64
MAX_WRAPPERS: Final = 3
# The first or second name in the hosts of services that rewrite every link in a site's mail. They say
# nothing about the sender. Any other wrapper is kept, or `?url=` would hide a spammer's own host.
REWRITERS: Final = table_of({"safelinks urldefense linkprotect secure-web": 1})
# Anybody can give a host such a name, so its domain must be one of theirs too.
REWRITERS_DOMAINS: Final = table_of(
    {"outlook.com outlook.cn office365.us apps.mil": 1}
    | {"urldefense.com urldefense.us proofpoint.com cudasvc.com cisco.com": 1}
)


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
def _find_authority(link: Span) -> tuple[int, int, int]:
    """Where the slashes before it start, and its own start and end. A browser takes any number of slashes."""
    is_web = has(link, 0, "http:") | has(link, 0, "https:")
    slashes = find(link, 0, ":") + 1 if is_web else find(link[:8], 0, "//")
    if not (is_web | has(link, slashes, "//")):
        return 0, 0, 0
    start = skip(link, slashes, r"[/\\]") if is_web | (slashes == 0) else slashes + 2
    return slashes, start, find(link, start, r"[/\\?#]")


@step
def _is_rewriter(authority: Span) -> bool:
    name, end = read_name(authority, 0)
    is_named = max(look_up(REWRITERS, name), look_up(REWRITERS, read_name(authority, end + 1)[0])) != MISSING
    domain = skip_back(authority, skip_back(authority, len(authority), "[^.]") - 1, "[^.]")
    return is_named and look_up(REWRITERS_DOMAINS, key(authority[domain:])) != MISSING


@step
def _write_link(field: Field, link: Span, slashes: int, start: int, end: int) -> None:
    """A user name that would leave no room for the host is left out. Its `@` stays, as evidence."""
    size = MAX_LINK if field.used < MAX_LIST // 2 else MAX_LATE_LINK
    start_value(field, chars.LF, size, MAX_LIST)
    start = max(start, skip_back(link, end, "[^@]") - 1) if end > size else start
    is_punycode = has(link, find(link[:end], start, "--") - 2, "xn--")
    field.suspicions |= CODED_HOST * (is_punycode | (find(link[:end], start, "%") < end))
    if start < end and (start != slashes + 2 or not has(link, slashes, "//")):
        append(field, link[:slashes], chars.SPACE)
        append(field, span_of("//"), chars.SPACE)
        link = link[start:]
    append(field, link, chars.SPACE)


@step
def add_link(space: Workspace, which: int, link: Span) -> None:
    out = span_of(space.spare)
    for depth in range(MAX_WRAPPERS + 1):
        slashes, start, end = _find_authority(link)
        rest, escape = _find_target(link, MAX_WRAPPER * (depth < MAX_WRAPPERS))
        if len(rest) == 0 or not _is_rewriter(link[start:end]):
            _write_link(space.fields[which], link, slashes, start, end)
            which = MORE_LINKS
        if len(rest) == 0:
            return
        link = out[: _decode_target(rest, escape, out)]
