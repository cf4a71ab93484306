"""What was read from one message, the form in which it is stored, and the identity that its copies share."""

import re
from functools import lru_cache
from hashlib import blake2b
from typing import Final, NamedTuple

from bayesgate.errors import InvalidInputError

# A list of what to keep, not of what to skip: recipients, dates, signatures and other filters'
# verdicts come under ever new names, and each would teach the model something false.
KEPT_HEADERS: Final = frozenset(
    {b"reply-to", b"sender", b"list-id", b"x-mailer", b"user-agent", b"precedence", b"x-priority"}
)


# In `text` and `links`, a form feed starts a supplement, and the next one ends it. Supplements are the
# descriptions of images, invitations, the end of a long text, the targets of links that redirect, and the
# links in attachments. They give tokens like the rest, and are no part of the identity.
SUPPLEMENT: Final = b"\f"
# A From that failed authentication is repeated under this name, first in `headers`, and gives words only
# there. So a forgery gains nothing from the real sender's words, and a report on it does not harm them.
FORGED_FROM: Final = b"forged-from:"
# The mark of Chinese that is parted by signs, as in 发*票. The tokenizer joins it, so the identity stays.
PARTED_CHINESE: Final = b"parted-characters"


class Reading(NamedTuple):
    """Every field is bounded, valid UTF-8 with no NUL byte. Letter case and style are as sent."""

    sender: bytes = b""  # the From header, decoded
    subject: bytes = b""
    text: bytes = b""  # what a reader sees of the body
    links: bytes = b""  # link targets, one a line
    attachments: bytes = b""  # one a line: media type, tab, file name, tab, fingerprint of the content
    headers: bytes = b""  # the kept headers, one a line: lower-case name, colon, decoded value
    marks: bytes = b""  # words for what was noticed, such as `hidden-text`, separated by spaces
    message_id: bytes = b""  # as written, with its angle brackets; no evidence
    hidden: bytes = b""  # text that a reader is thought not to see, and then that of attachments
    origin: bytes = b""  # who sent it and how: `field:value` lines, empty where the message does not say
    address: bytes = b""  # the address in From, in lower case
    authentication: bytes = b""  # what the site's check says of From: `pass`, `fail`, `disputed` or nothing
    route: bytes = b""  # `received` from another server, `composed` and never received, or nothing: bare text
    left_out: bytes = b""  # only from reader 2: the keys, in hex, of tokens not to be learned from it
    list_id: bytes = b""  # the List-Id without its brackets and description, in lower case
    reply_to: bytes = b""  # the address in Reply-To, in lower case
    references: bytes = b""  # the Message-IDs that it answers, in brackets, nearest first
    automatic: bytes = b""  # `bounce`, `reply` or `generated` if it says that no person wrote it
    claimed: bytes = b""  # if there is no one `address`: all that its From headers name, one a line


# Raise it when the same message would give another reading. Version 1 had eight fields and no tag.
READER_VERSION: Final = 3
# UTF-8 never has this byte, so no untagged reading starts with it. The version is the byte after it.
TAG: Final = b"\xff"
_PREFIX: Final = TAG + bytes([READER_VERSION])
# No field of a reading holds a NUL byte.
SEPARATOR: Final = b"\0"
# `>` goes with the white space, because an mbox file puts one before each line that starts with "From ".
IGNORED: Final = b" \t\n\r\v\f>"
_LIST_ID: Final = re.compile(rb"list-id:(?<![^\n]list-id:)(?:.*<([^<>\s]+)>|(\S+))")
_REPLY_TO: Final = re.compile(rb"reply-to:(?<![^\n]reply-to:)(?:.*<|)([^<>\s,@]+@[^<>\s,(]+)")


def text_message(text: str, subject: str, sender: str) -> bytes:
    """The message that has this body, subject and sender. None of them can add a header."""
    sender, subject = (value.replace("\r", " ").replace("\n", " ") for value in (sender, subject))
    return f"From: {sender}\nSubject: {subject}\n\n{text}".encode(errors="ignore")


def pack(reading: Reading) -> bytes:
    return _PREFIX + SEPARATOR.join(reading)


def version_of(data: bytes) -> int:
    """The version of the reader that packed this reading."""
    return data[1] if data.startswith(TAG) else 1


def unpack(data: bytes) -> Reading:
    """Fields that an older reader did not have are empty, or derived. A newer reader's work is refused."""
    if (version := version_of(data)) > READER_VERSION:
        raise InvalidInputError(
            f"a stored message was read by mail reader {version}, and this bayesgate has {READER_VERSION}: "
            "upgrade it"
        )
    reading = Reading(*(data if version == 1 else data[len(_PREFIX) :]).split(SEPARATOR))
    if version < 3:
        list_id, reply_to = list_and_reply_to(reading.headers)
        return reading._replace(list_id=list_id, reply_to=reply_to)
    return reading


@lru_cache(maxsize=512)
def list_and_reply_to(headers: bytes) -> tuple[bytes, bytes]:
    """A reading's `list_id` and `reply_to`, given its `headers`."""
    listed, reply = _LIST_ID.search(headers), _REPLY_TO.search(headers)
    return (listed[1] or listed[2]).lower() if listed else b"", reply[1].lower() if reply else b""


def identity(reading: Reading) -> bytes:
    """16 bytes that depend only on what a reader sees, not on how the message travelled or was stored."""
    text, links = without_supplements(reading.text), without_supplements(reading.links)
    seen = (reading.sender, reading.subject, text, links, reading.attachments)
    return blake2b(SEPARATOR.join(seen).translate(None, IGNORED), digest_size=16).digest()


def without_supplements(field: bytes) -> bytes:
    return b"".join(field.split(SUPPLEMENT)[::2]) if SUPPLEMENT[0] in field else field
