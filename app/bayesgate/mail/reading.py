"""What was read from one message: all that the tokenizer and the ledger ever see of it."""

from typing import Final, NamedTuple

# In `text` and `links`, a form feed starts a supplement, and the next one ends it. Supplements are the
# descriptions of images, invitations, the end of a long text, and the targets of links that redirect.
# They give tokens like the rest, and are no part of the identity.
SUPPLEMENT: Final = b"\f"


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
    hidden: bytes = b""  # the text that a reader is thought not to see
    origin: bytes = b""  # who sent it and how: `field:value` lines, empty where the message does not say
    address: bytes = b""  # the address in From, in lower case
    authentication: bytes = b""  # what the site's own check says of From: `pass`, `fail`, or nothing
    route: bytes = b""  # `received` from another server, `composed` and never received, or nothing: bare text
    left_out: bytes = b""  # only in the ledger: the keys, in hex, of tokens not to be learned from it
    list_id: bytes = b""  # the List-Id without its brackets and description, in lower case
    reply_to: bytes = b""  # the address in Reply-To, in lower case
    references: bytes = b""  # the Message-IDs that it answers, in brackets, nearest first
    automatic: bytes = b""  # `bounce`, `reply` or `generated` if it says that no person wrote it
