"""Decide whether a message is only a wrapper: a filter's report, or a user's forward of what they got.

A spammer can imitate either, to have a harmless attachment learned in place of their text. So a wrapper
must come from inside the site, or else have no text but a filter's report. In doubt a message stays itself.
"""

import re
from email.message import Message
from email.utils import getaddresses
from ipaddress import ip_address, ip_network
from typing import Final

from bayesgate import mail
from bayesgate.mail.reading import Reading
from bayesgate.mail.reported.parts import Parts, split_headers
from bayesgate.mail.reported.tags import without_tags

_LOCAL: Final = [*map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fe80::/10"))]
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
    return parsed.is_loopback or any(parsed in network for network in _LOCAL)


def _is_own_hop(received: str) -> bool:
    line = " ".join(received[:_MAX_LINE].lower().split())
    plain = " ".join(_CHOSEN.sub(" ", _CHOSEN.sub(" ", line)).split())
    if not line.startswith("from ") or _OWN_PROTOCOL.match(plain) or _NEIGHBOUR.match(line):
        return True
    addresses = _ADDRESS.findall(line.partition(" by ")[0])
    return all(map(_is_local, addresses)) if addresses else line.startswith("from localhost ")


def came_from_outside(headers: Message) -> bool:
    return not all(_is_own_hop(str(line)) for line in headers.get_all("received", []))


# A few words, a signature and a legal footer.
_MAX_NOTE: Final = 3000
_FORWARD: Final = re.compile(r"\W*(?:fwd?|wg|tr|rv|enc|转发|轉寄|轉發)\s*[:：]", re.IGNORECASE)
_REPORT_MAILBOX: Final = re.compile(
    r"(?:^|[._+-])(?:(?:is|not?|non|report|learn)?(?:spam|junk)|ham|phish|phishing)(?:[._+-]\w+)?@"
)
_ABOUT_SPAM: Final = re.compile(r"spam|junk|phish|垃圾", re.IGNORECASE)
_RECIPIENTS: Final = ("to", "cc", "delivered-to", "x-original-to", "envelope-to")

_MAX_REPORT: Final = 16 * 1024
# SpamAssassin's own paragraphs come to about 700 bytes.
_MAX_REPORT_PROSE: Final = 1200
_RULE_ROW: Final = re.compile(r"^ {0,3}-?\d+(?:\.\d)? [A-Z][A-Z\d_]{2,}", re.MULTILINE)
_TABLE: Final = re.compile(
    rf"(?:^.*\n^-[- ]+\n)?(?:{_RULE_ROW.pattern}.*\n?(?:^ {{8,}}\S.*\n?)*)+", re.MULTILINE
)
_POINTS: Final = re.compile(r"^.{0,40}\(-?\d+\.\d .{0,20}\d+\.\d .{0,20}\)$", re.MULTILINE)
_WORD: Final = re.compile(r"[a-z]{3,}|[^\W\da-z_]")
_LINK: Final = re.compile(r"https?://|www\.", re.IGNORECASE)


def _addresses(headers: Message, *names: str) -> list[str]:
    values = [str(value)[:4096] for name in names for value in headers.get_all(name, [])[:8]]
    try:
        return [address.lower() for _, address in getaddresses(values) if "@" in address]
    except RecursionError:  # comments nested beyond reason
        return []


def _domain(address: str) -> str:
    return address.rpartition("@")[2]


def _is_preview(paragraph: str, original: Reading) -> bool:
    """A report quotes the start of the message, which it may have read a little differently."""
    words = _WORD.findall(paragraph.partition(":")[2].lower())
    source = b" ".join((original.subject, original.text, original.hidden, original.links)).decode().lower()
    return bool(words) and sum(word in source for word in words) >= 0.7 * len(words)


def _holds_only_a_report(report: str, original: Reading) -> bool:
    paragraphs = _POINTS.sub("", _TABLE.sub("", report)).split("\n\n")
    prose = [each for each in paragraphs if each.strip() and not _is_preview(each, original)]
    return sum(map(len, prose)) <= _MAX_REPORT_PROSE and all(
        _ABOUT_SPAM.search(each) and not _LINK.search(each) for each in prose
    )


def _is_filter_report(parts: Parts, outer: Reading, original: Reading) -> bool:
    """SpamAssassin copies the sender and the subject to its wrapper, and lists its rules in plain text."""
    headers, start = split_headers(parts.note)
    report = parts.note[start:].decode(errors="replace").replace("\r\n", "\n")
    return (
        len(parts.attached) == 1
        and outer.sender == original.sender
        and outer.subject.endswith(original.subject)
        and headers.get_content_type() == "text/plain"
        and len(report) <= _MAX_REPORT
        and _RULE_ROW.search(report) is not None
        and (not came_from_outside(parts.headers) or _holds_only_a_report(report, original))
    )


def _is_from_a_user(headers: Message, outer: Reading) -> bool:
    if outer.authentication == b"fail":
        return False
    mailboxes = _addresses(headers, "delivered-to")[:1]  # the topmost is the site's own
    is_colleague = _domain(outer.address.decode()) in map(_domain, mailboxes)
    return (is_colleague and outer.authentication == b"pass") or not came_from_outside(headers)


def _is_forward(parts: Parts, outer: Reading, original: Reading, is_spam: bool) -> bool:
    """Good mail often has a message attached, so it is a report only if it was sent to a mailbox for them."""
    if not _is_from_a_user(parts.headers, outer) or len(mail.read_message(parts.note).text) > _MAX_NOTE:
        return False
    recipients = _addresses(parts.headers, *_RECIPIENTS)
    if any(map(_REPORT_MAILBOX.search, recipients)):
        return True
    subject, user = outer.subject.decode(), outer.address.decode()
    says_so = (
        _FORWARD.match(subject) or _ABOUT_SPAM.search(subject) or outer.subject in (b"", original.subject)
    )
    is_passed_on = _domain(user) in map(_domain, recipients) or user in _addresses(
        split_headers(parts.attached[0])[0], *_RECIPIENTS
    )
    return is_spam and bool(says_so) and is_passed_on


def is_wrapper(parts: Parts, outer: Reading, is_spam: bool) -> bool:
    outer, original = without_tags(outer), without_tags(mail.read_message(parts.attached[0]))
    if parts.is_filter_report:
        return _is_filter_report(parts, outer, original)
    return bool(original.sender or original.subject) and _is_forward(parts, outer, original, is_spam)
