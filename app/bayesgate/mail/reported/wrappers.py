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
from bayesgate.mail.reported.parts import Part, decoded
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


def _came_from_outside(headers: Message) -> bool:
    return not all(_is_own_hop(str(line)) for line in headers.get_all("received", []))


# A few words, a signature and a legal footer.
_MAX_NOTE: Final = 3000
_REPORT_MAILBOX: Final = re.compile(
    r"(?:^|[._+-])(?:(?:is|not?|non|report|learn)?(?:spam|junk)|ham|phish|phishing)(?:[._+-]\w+)?@"
)
_ABOUT_SPAM: Final = re.compile(r"spam|junk|phish|垃圾", re.IGNORECASE)
_SAYS_SO: Final = re.compile(rf"(?i)^\W*(?:fwd?|wg|tr|rv|enc|转发|轉寄|轉發)\s*[:：]|{_ABOUT_SPAM.pattern}")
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
    return [address.lower() for _, address in getaddresses(values) if "@" in address]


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


def _is_filter_report(headers: Message, note: Part, outer: Reading, original: Reading) -> bool:
    """SpamAssassin copies the sender and the subject to its wrapper, and lists its rules in plain text."""
    report = note.body.decode(errors="replace").replace("\r\n", "\n")
    return (
        outer.sender == original.sender
        and outer.subject.endswith(original.subject)
        and note.media_type == "text/plain"
        and len(report) <= _MAX_REPORT
        and _RULE_ROW.search(report) is not None
        and (not _came_from_outside(headers) or _holds_only_a_report(report, original))
    )


def _is_from_a_user(headers: Message, outer: Reading) -> bool:
    mailboxes = _addresses(headers, "delivered-to")[:1]  # the topmost is the site's own
    if outer.authentication == b"pass" and _domain(outer.address.decode()) in map(_domain, mailboxes):
        return True
    return outer.authentication != b"fail" and not _came_from_outside(headers)


def _is_sent_in(headers: Message, attached: bytes, outer: Reading, original: Reading, is_spam: bool) -> bool:
    """Good mail often has a message attached, so it is a report only if it was sent to a mailbox for them."""
    recipients = _addresses(headers, *_RECIPIENTS)
    if any(map(_REPORT_MAILBOX.search, recipients)):
        return True
    subject, user = outer.subject.decode(), outer.address.decode()
    if not (is_spam and (_SAYS_SO.search(subject) or outer.subject in (b"", original.subject))):
        return False
    is_to_a_colleague = _domain(user) in map(_domain, recipients)
    return is_to_a_colleague or user in _addresses(Part(attached).headers, *_RECIPIENTS)


def _is_marked(part: Part) -> bool:
    """SpamAssassin's mark of an original."""
    return part.headers.get_param("x-spam-type") == "original"


def _is_message(part: Part) -> bool:
    """Webmail attaches a saved message as a file of any type."""
    is_eml = part.headers.get_filename("").lower().endswith(".eml")
    return is_eml or part.media_type in ("message/rfc822", "message/global") or _is_marked(part)


def wrapped_in(message: Part, outer: Reading, is_spam: bool) -> list[bytes]:
    """The attached messages, if this is a wrapper. Beside them it may have only a text and its pictures."""
    parts = [message] if message.media_type == "message/rfc822" else message.children()
    attached = [decoded(part.body, part.encoding) for part in parts if _is_message(part)]
    notes = [part for part in parts if not (_is_message(part) or part.media_type.startswith("image/"))]
    note, headers = notes[0] if notes else Part(b""), message.headers
    if not attached or len(notes) > 1 or not note.media_type.startswith(("text/", "multipart/")):
        return []
    outer, original = without_tags(outer), without_tags(mail.read_message(attached[0]))
    if any(map(_is_marked, parts)):
        return attached if len(attached) == 1 and _is_filter_report(headers, note, outer, original) else []
    is_forward = (
        (original.sender or original.subject)
        and _is_from_a_user(headers, outer)
        and len(mail.read_message(note.raw).text) <= _MAX_NOTE
    )
    return attached if is_forward and _is_sent_in(headers, attached[0], outer, original, is_spam) else []
