"""Tell whether a message came to the site from outside.

A sender can add Received lines, but cannot remove the one that the site's first server writes. So a
message is the site's own only if every line says so.
"""

import re
from email.message import Message
from ipaddress import ip_address, ip_network
from typing import Final

_LOCAL_NETWORKS: Final = [
    ip_network(network)
    for network in (
        "127.0.0.0/8",
        "10.0.0.0/8",
        "172.16.0.0/12",
        "192.168.0.0/16",
        "::1",
        "fc00::/7",
        "fe80::/10",
    )
]
_MAX_LINE: Final = 2048
_ADDRESS: Final = re.compile(r"[\[(](?:ipv6:)?([\da-f]*[.:][\da-f.:]+)(?:%\w+)?[\])]")
# Comments and addresses hold text that the sender chose.
_CHOSEN: Final = re.compile(r"\([^()]*\)|<[^<>]*>")
# A client that logged in (RFC 3848), or a hand-over that no outsider can make.
_OWN_PROTOCOL: Final = re.compile(
    r"from \S+ by \S+ with (?:(?:e|utf8)smtps?a|lmtps?a?|local|mapi|spamassassin)\b"
)
# The name before the address is the one that the server looked up, not the one that the client gave.
_NEIGHBOUR: Final = re.compile(
    r"from \S+ \([\w-]+\.([\w-]+\.[\w.-]+) \[[^\]]+\]\) (?:\(.*\) )?by [\w-]+\.\1 "
)


def _is_local(address: str) -> bool:
    try:
        parsed = ip_address(address.removeprefix("::ffff:"))
    except ValueError:
        return False
    return any(parsed in network for network in _LOCAL_NETWORKS)


def _is_own_hop(received: str) -> bool:
    line = " ".join(received[:_MAX_LINE].lower().split())
    plain = " ".join(_CHOSEN.sub(" ", _CHOSEN.sub(" ", line)).split())
    if not line.startswith("from ") or _OWN_PROTOCOL.match(plain) or _NEIGHBOUR.match(line):
        return True
    addresses = _ADDRESS.findall(line.partition(" by ")[0])
    return all(map(_is_local, addresses)) if addresses else line.startswith("from localhost ")


def came_from_outside(headers: Message) -> bool:
    return not all(_is_own_hop(str(line)) for line in headers.get_all("received", []))
