"""List the hosts that a message links to."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled

_MOST_HOSTS: Final = 30
_LONGEST_HOST: Final = 100
_LONGEST_SCHEME: Final = 10
_LINE_FEED, _SPACE, _DOT, _SLASH, _COLON, _AT = b"\n ./:@"
_ENDS_AUTHORITY: Final = np.isin(np.arange(256), list(b"/\\?#\n"))
_ENDS_HOST: Final = _ENDS_AUTHORITY | np.isin(np.arange(256), list(b": \t\r\f\v"))


def hosts_of(links: bytes) -> bytes:
    """Each host, and the domain above it, which outlasts a sender's throwaway subdomains."""
    hosts = np.empty(2 * _MOST_HOSTS * (_LONGEST_HOST + 1), np.uint8)
    return hosts[: _list_hosts(links + b"\n\n", hosts)].tobytes()


@compiled
def _host_at(links: bytes, at: int) -> tuple[int, int]:
    """The start and end of the host in the link that starts at `at`. They are equal if it has none."""
    end = at
    while end - at < _LONGEST_SCHEME and 0x61 <= links[end] | 0x20 <= 0x7A:
        end += 1
    if end > at and links[end] == _COLON:
        at = end + 1
    if links[at] != _SLASH or links[at + 1] != _SLASH:
        return at, at
    start = end = at = at + 2
    while not _ENDS_AUTHORITY[links[np.uint64(at)]]:
        at += 1
        if links[np.uint64(at - 1)] == _AT:
            start = end = at
    while end - start < _LONGEST_HOST and not _ENDS_HOST[links[np.uint64(end)]]:
        end += 1
    return start, end


@compiled
def _list_hosts(links: bytes, hosts: NDArray[np.uint8]) -> int:
    """Write them with a space after each, and return the size. `links` ends with two line feeds."""
    found = np.empty((2 * _MOST_HOSTS, 2), np.int64)
    count = at = 0
    while at < len(links) - 1 and count < _MOST_HOSTS:
        start, at = _host_at(links, at)
        is_new = at > start
        for earlier in range(count):
            if found[earlier, 1] - found[earlier, 0] == at - start:
                same = 0
                while same < at - start and links[found[earlier, 0] + same] == links[start + same]:
                    same += 1
                is_new &= same < at - start
        if is_new:
            found[count, 0], found[count, 1] = start, at
            count += 1
        while links[np.uint64(at)] != _LINE_FEED:
            at += 1
        at += 1
    size = each = 0
    listed = count
    while each < listed:
        dots = above = 0
        for at in range(found[each, 0], found[each, 1]):
            hosts[size] = links[at]
            size += 1
            dots += links[at] == _DOT
            if dots and not above:
                above = at + 1
        hosts[size] = _SPACE
        size += 1
        if dots > 1 and each < count:
            found[listed, 0], found[listed, 1] = above, found[each, 1]
            listed += 1
        each += 1
    return max(size - 1, 0)
