"""Evidence beside the words: who sent a message and how, from the message alone.

Only what the sending side wrote is used, so every copy of a message gives the same evidence, whatever the
site's servers and mail programs have added to it. Nothing is ever said about what a message lacks.
"""

import re
import threading
from functools import lru_cache
from typing import Final

import numpy as np

from bayesgate.mail.origin.addresses import suffix_rules
from bayesgate.mail.origin.appearance import impersonation, shape
from bayesgate.mail.origin.kernel import fill_suffix_table, find_origin
from bayesgate.mail.origin.workspace import WORKSPACE
from bayesgate.mail.primitives import for_kernels
from bayesgate.mail.reading import FORGED_FROM, Reading, list_and_reply_to
from bayesgate.mail.workspace import HEADERS, LINKS, MESSAGE_ID, SENDER, SUBJECT

_MAX_REFERENCES: Final = 8
_MESSAGE_ID: Final = re.compile(rb"<[!-;=?-~]{1,254}>")
_RETURNED_ID: Final = re.compile(rb"\nmessage-id:\s{0,8}(%s)" % _MESSAGE_ID.pattern, re.IGNORECASE)
_MAX_BOUNCE: Final = 64 * 1024
# For the programs that do not send Auto-Submitted (RFC 3834).
_AUTOMATIC_SUBJECT: Final = re.compile(
    "auto(?:matic|mated)?[ -]?(?:reply|response)|out of (?:the )?office(?: auto ?reply)?:"
    "|(?:.{0,24}邮箱)?(?:自动(?:回复|答复)|自動(?:回覆|回復))".encode(),
    re.IGNORECASE,
)
_thread: Final = threading.local()


@lru_cache(maxsize=8)
def _own_ids(authserv_id: str) -> bytes:
    return ",".join(authserv_id.replace(",", " ").split()).encode()


def _found_in(raw: bytes, links: bytes, authserv_id: str) -> list[bytes]:
    try:
        space, out = _thread.memory
    except AttributeError:
        memory = np.zeros(1, WORKSPACE)
        space, out = for_kernels(memory), memory["out"][0].data
        fill_suffix_table(suffix_rules(), space)
        _thread.memory = space, out
    found: bytes = out[: find_origin(raw, links, _own_ids(authserv_id), space)].tobytes()
    return found.split(b"\0")


def _automatic(submitted: bytes, address: bytes, subject: bytes, headers: bytes, evidence: bytes) -> bytes:
    if address.startswith(b"mailer-daemon@") or b"mime:multipart/report" in evidence:
        return b"bounce"
    is_submitted = bool(submitted) and submitted.lower().split()[:1] != [b"no"]
    if _AUTOMATIC_SUBJECT.match(subject) or b"precedence:auto_reply" in headers:
        return b"reply"
    return (b"reply" if b"auto-replied" in submitted.lower() else b"generated") if is_submitted else b""


def with_origin(fields: list[bytes], images: int, raw: bytes, authserv_id: str) -> Reading:
    """The whole reading, given its fields up to `hidden` and the number of images that it shows."""
    evidence, address, result, route, domain, to, own_domain, in_reply_to, references, submitted = _found_in(
        raw, fields[LINKS], authserv_id
    )
    address = address.lower() if address.isascii() else address.decode(errors="replace").lower().encode()
    headers = fields[HEADERS]
    if result == b"fail":
        fields[HEADERS] = b"\n".join(
            filter(None, (FORGED_FROM + fields[SENDER].replace(b"@", b" "), headers))
        )
    automatic = _automatic(submitted, address, fields[SUBJECT], headers, evidence)
    if in_reply_to or references or automatic:
        answered = _MESSAGE_ID.findall(in_reply_to) + _MESSAGE_ID.findall(references)[::-1]
        if automatic == b"bounce":
            answered += _RETURNED_ID.findall(raw, 0, _MAX_BOUNCE)
        answered = [each for each in dict.fromkeys(answered) if each != fields[MESSAGE_ID]]
        references = b" ".join(answered[:_MAX_REFERENCES])
    if b"from-shape:" in evidence:  # which all but bare text has
        signs = impersonation(fields, address, domain.lower(), to, own_domain.lower(), result, evidence)
        evidence = shape(fields, images, bool(own_domain)) + signs + evidence
    list_id, reply_to = list_and_reply_to(headers) if headers else (b"", b"")
    fields += evidence, address, result, route, b"", list_id, reply_to, references, automatic
    return Reading._make(fields)
