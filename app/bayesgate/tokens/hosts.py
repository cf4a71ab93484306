"""List the hosts that a message links to."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import find, is_letter
from bayesgate.mail.primitives.span import Span, copy
from bayesgate.mail.primitives.steps import step

MOST_HOSTS: Final = 30
_LONGEST_HOST: Final = 100
MOST_HOST_BYTES: Final = 2 * MOST_HOSTS * (_LONGEST_HOST + 1)
_LONGEST_SCHEME: Final = 10
_ENDS_AUTHORITY: Final = np.isin(np.arange(256), list(b"/\\?#\n\0"))
_ENDS_HOST: Final = _ENDS_AUTHORITY | np.isin(np.arange(256), list(b": \t\r\f\v"))


@step
def _host_at(links: Span, at: int) -> tuple[int, int]:
    """The start and end of the host in the link that starts at `at`. They are equal if it has none."""
    end = at
    while end - at < _LONGEST_SCHEME and is_letter(links[end]):
        end += 1
    if end > at and links[end] == chars.COLON:
        at = end + 1
    if links[at] != chars.SLASH or links[at + 1] != chars.SLASH:
        return at, at
    start = end = at = at + 2
    while not _ENDS_AUTHORITY[links[at]]:
        at += 1
        if links[at - 1] == chars.AT:
            start = end = at
    while end - start < _LONGEST_HOST and not _ENDS_HOST[links[end]]:
        end += 1
    return start, end


@step
def _is_same(one: Span, other: Span) -> bool:
    if len(one) != len(other):
        return False
    at = 0
    while at < len(one) and one[at] == other[at]:
        at += 1
    return at == len(one)


@step
def _find_hosts(links: Span, found: NDArray[np.int64]) -> int:
    """Note where each distinct host starts and ends, and return how many there are."""
    count = at = 0
    while at < len(links) and count < MOST_HOSTS:
        start, at = _host_at(links, at)
        is_new = at > start
        for earlier in range(count):
            is_new = is_new and not _is_same(links[found[earlier, 0] : found[earlier, 1]], links[start:at])
        if is_new:
            found[count, 0], found[count, 1] = start, at
            count += 1
        at = find(links, at, chars.LF) + 1
    return count


@step
def write_hosts(links: Span, out: Span, found: NDArray[np.int64]) -> int:
    """Each host, and then the domain above it, which outlasts a sender's throwaway subdomains.

    They are parted by spaces. Gives their size. `found` is working space for MOST_HOSTS pairs.
    """
    count, size = _find_hosts(links, found), 0
    for each in range(2 * count):
        host = links[found[each % count, 0] : found[each % count, 1]]
        if each >= count:
            host = host[find(host, 0, chars.DOT) + 1 :]
        if each < count or find(host, 0, chars.DOT) < len(host):
            size += copy(out[size:], host) + 1
            out[size - 1] = chars.SPACE
    return max(size - 1, 0)
