"""Complete a reading with what the kernel found of its origin, and what follows from that."""

import re
from itertools import islice
from typing import Final

from bayesgate.mail.origin.appearance import impersonation, shape
from bayesgate.mail.reading import FORGED_FROM, Reading, list_and_reply_to
from bayesgate.mail.workspace import HEADERS, MESSAGE_ID, SENDER, SUBJECT

_MAX_REFERENCES: Final = 8
_MESSAGE_ID: Final = re.compile(rb"<[!-;=?-~]{1,254}>")
_RETURNED_ID: Final = re.compile(rb"\nmessage-id:\s{0,8}(%s)" % _MESSAGE_ID.pattern, re.IGNORECASE)
_MAX_SEARCHED: Final = 64 * 1024
_BLANK_LINE: Final = re.compile(rb"\n\r?\n")
_FROM: Final = re.compile(rb"(?m)^from[ \t]*:(.*(?:\n[ \t].*)*)")
_ADDRESS: Final = re.compile(rb"(?<![\w.+=-])[\w.+=-]{1,64}@[\w.-]{0,252}\w")
_MAX_CLAIMED: Final = 8
# For the programs that do not send Auto-Submitted (RFC 3834).
is_automatic: Final = re.compile(
    "auto(?:matic|mated)?[ -]?(?:reply|response)|out of (?:the )?office(?: auto ?reply)?:"
    "|(?:.{0,24}邮箱|)(?:自动(?:回复|答复)|自動(?:回覆|回復))".encode(),
    re.IGNORECASE,
).match


def _automatic(submitted: bytes, address: bytes, subject: bytes, headers: bytes, evidence: bytes) -> bytes:
    if address.startswith(b"mailer-daemon@") or evidence.find(b"mime:multipart/report") >= 0:
        return b"bounce"
    if is_automatic(subject) or headers.find(b"precedence:auto_reply") >= 0:
        return b"reply"
    if not submitted or submitted.lower().split()[:1] == [b"no"]:
        return b""
    return b"reply" if b"auto-replied" in submitted.lower() else b"generated"


def _claimed(raw: bytes) -> bytes:
    head = _BLANK_LINE.split(raw[:_MAX_SEARCHED], 1)[0].lower()
    return b"\n".join(islice(dict.fromkeys(_ADDRESS.findall(b" ".join(_FROM.findall(head)))), _MAX_CLAIMED))


def with_origin(fields: list[bytes], found: list[bytes], images: int, raw: bytes) -> Reading:
    """`fields` are the reading's up to `hidden`, and `images` is how many the message shows."""
    evidence, address, result, route, is_mail, domain, to, own, in_reply_to, references, submitted = found
    # Lower case would turn a Kelvin sign into a plain k, and so hide that the name is another.
    address = address.decode(errors="replace").replace("\u212a", "\uff4b").lower().encode()
    headers = fields[HEADERS]
    if result == b"fail":
        fields[HEADERS] = b"%s%s\n%s" % (FORGED_FROM, fields[SENDER].replace(b"@", b" "), headers)
    automatic = _automatic(submitted, address, fields[SUBJECT], headers, evidence)
    if in_reply_to or references or automatic:
        answered = _MESSAGE_ID.findall(in_reply_to) + _MESSAGE_ID.findall(references)[::-1]
        if automatic == b"bounce":
            answered += _RETURNED_ID.findall(raw, 0, _MAX_SEARCHED)
        distinct = dict.fromkeys(answered)
        distinct.pop(fields[MESSAGE_ID], None)
        references = b" ".join(islice(distinct, _MAX_REFERENCES))
    if is_mail:
        signs = impersonation(fields, address, domain.lower(), to, own.lower(), result, evidence)
        evidence = shape(fields, images, bool(own)) + signs + evidence
    list_id, reply_to = list_and_reply_to(headers)
    claimed = _claimed(raw) if not address and (is_mail or fields[SENDER]) else b""
    fields += evidence, address, result, route, b"", list_id, reply_to, references, automatic, claimed
    return Reading._make(fields)
