"""Parse a spamd request's head, and find its envelope. A bad request raises InvalidInputError.

The protocol has only `User` for the envelope. Three clients write more at the top of the message. A sender
can write the same lines, so they count only in that client's request, and in its exact form and place.
"""

import re
from base64 import urlsafe_b64decode
from typing import Final, NamedTuple

from bayesgate.errors import InvalidInputError
from bayesgate.gateways.envelopes import address, addresses, rspamd_envelope, text
from bayesgate.gateways.headers import BLANK_LINE
from bayesgate.runtime.access import Access
from bayesgate.senders.envelope import Envelope

# Exim names every recipient in the head.
_MOST_HEAD_BYTES: Final = 64 * 1024
_MOST_LINE_BYTES: Final = 64

_REQUEST_LINE: Final = re.compile(
    rb"(CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL|PING|SKIP) (R?SPAMC)/(\d\.\d+)\r?\n"
)

# How our ACL for Exim gives the fields of rspamd's protocol, and Exim's authentication results.
_PACKED_FIELDS: Final = re.compile(rb"envelope\.((?:[\w-]{4})*+(?:[\w-]{2}==|[\w-]{3}=)?)")

# Room for Exim's line with a thousand recipients.
_MOST_ENVELOPE_BYTES: Final = 64 * 1024
_MOST_RECEIVED_BYTES: Final = 4096

_EXIM: Final = re.compile(
    rb"From [^\n]*\n(?:X-Envelope-From: (?P<sender>[^\n]*)\n)?X-Envelope-To: (?P<to>[^\n]*)\n"
    rb"Received: from [^\[\n]*(?:\[(?P<client>[\da-fA-F.:]+)\])?"
)
_SPAMASS_MILTER: Final = re.compile(
    rb"X-Envelope-From: (?P<sender>[^\r\n]*)\r\nX-Envelope-To: (?P<to>[^\r\n]*)\r\n"
    rb"Received: from [^\r\n]*?(?:\[(?:IPv6:)?(?P<client>[\da-fA-F.:]+)\])?\)\r\n"
    rb"(?:\t[^\r\n]*\r\n){1,4}?\t\(envelope-from (?P=sender)\);?\r\n(?P<more>X-Envelope-To:)?"
)
_HARAKA: Final = re.compile(rb"X-Envelope-From: (?P<sender>[^\n]*)\nX-Haraka-UUID: (?P<id>[\w.-]{1,64})")
_RECEIVED_ID: Final = re.compile(rb"id(?<=\sid) ([\w.-]{1,64})")

# Unless it is told a user, spamc names its own login, and other clients name a placeholder.
_NOT_RECIPIENTS: Final = frozenset(
    b"amavis bayesgate daemon debian-exim debian-spamd default dovecot exim filter haraka mail mailnull"
    b" nobody postfix qmaild root sa-milt smmsp spamass-milter spamassassin spamd spamfilter spampd"
    b" unknown vmail vpopmail _rspamd _smtpd _spamdaemon".split()
)


class SpamdRequest(NamedTuple):
    verb: bytes
    protocol: bytes  # SPAMC, or RSPAMC from Exim's `variant=rspamd`
    version: float
    fields: dict[bytes, bytes]  # by lower-case name
    listed: list[tuple[bytes, bytes]]  # the same, with those that repeat
    length: int | None  # None when the message runs to the end of input
    head_size: int

    @property
    def is_from_exim(self) -> bool:
        """Or from Postal, which makes the same request."""
        return self.verb == b"REPORT" and self.version < 1.3

    @property
    def mailbox(self) -> str | None:
        """Whose own verdict Dovecot asks for, with `spamc -y -u mailbox:NAME`."""
        mark, colon, name = self.fields.get(b"user", b"").partition(b":")
        return text(name) if (self.verb, mark, colon) == (b"SYMBOLS", b"mailbox", b":") else None


def parse_head(received: bytes) -> SpamdRequest | None:
    """The request that `received` begins with, or None while its head is incomplete."""
    if not (line := _REQUEST_LINE.match(received, 0, _MOST_LINE_BYTES)):
        if b"\n" in received or len(received) >= _MOST_LINE_BYTES:
            raise InvalidInputError("not a spamd request: expected a line such as CHECK SPAMC/1.5")
        return None
    verb, protocol, version = line.groups()
    if verb in (b"PING", b"SKIP"):
        return SpamdRequest(verb, protocol, float(version), {}, [], 0, line.end())

    if not (blank := BLANK_LINE.search(received, line.end() - 1, _MOST_HEAD_BYTES)):
        if len(received) >= _MOST_HEAD_BYTES:
            raise InvalidInputError(f"the request's headers are longer than {_MOST_HEAD_BYTES} bytes")
        return None
    listed = _parse_fields(received[line.end() : blank.start()])
    fields = dict(listed)
    if (given := fields.get(b"content-length")) is not None and not (given.isdigit() and len(given) <= 18):
        raise InvalidInputError("Content-length is not a number of bytes")
    length = int(given) if given else None
    request = SpamdRequest(verb, protocol, float(version), fields, listed, length, blank.end())
    if request.is_from_exim and (packed := _PACKED_FIELDS.fullmatch(fields.get(b"user", b""))):
        fields.update(_parse_fields(urlsafe_b64decode(packed[1])))
        listed.append((b"rcpt", fields.setdefault(b"rcpt", b"")))
    return request


def _parse_fields(lines: bytes) -> list[tuple[bytes, bytes]]:
    fields = []
    for line in lines.split(b"\n") if lines else ():
        name, colon, value = line.partition(b":")
        if not colon:
            raise InvalidInputError("a request header has no colon")
        fields.append((name.lower(), value.strip()))
    return fields


def user_of(request: SpamdRequest, access: Access) -> bytes:
    """Empty if the field carries a token, which must reach neither a log nor the ledger."""
    user = request.fields.get(b"user", b"")
    return b"" if access.role_of(user) else user


def envelope_of(request: SpamdRequest, raw: bytes, access: Access) -> Envelope:
    user = user_of(request, access)
    if request.protocol == b"RSPAMC" or b"rcpt" in request.fields:
        return rspamd_envelope(request.fields | {b"user": user}, request.listed)

    named = () if user.lower() in _NOT_RECIPIENTS else addresses([user])
    written = _written_by_client(request, raw)
    listed = addresses([written.get("to", b"")])
    if written.get("more"):
        # spamass-milter puts further recipients where a sender's lines begin. They are not believed,
        # but one who is unknown stands for them, so that the first one's taste junks nobody else's mail.
        listed += ("",)
    return Envelope(
        listed or named,
        address(written.get("sender", b"")),
        text(written.get("client", b"")),
        text(written.get("id") or _received_id(raw)),
        trusted=True,
    )


def with_results(request: SpamdRequest, raw: bytes) -> bytes:
    """With the request's authentication results where Exim will put them: below its mbox line."""
    results = request.fields.get(b"authentication-results")
    return raw.replace(b"\n", b"\nAuthentication-Results: %s\n" % results, 1) if results else raw


def _written_by_client(request: SpamdRequest, raw: bytes) -> dict[str, bytes]:
    if request.is_from_exim:
        form = _EXIM
    elif request.verb == b"PROCESS":
        form = _SPAMASS_MILTER
    elif request.length is None:
        form = _HARAKA
    else:
        return {}
    found = form.match(raw, 0, _MOST_ENVELOPE_BYTES)
    return found.groupdict(b"") if found else {}


def _received_id(raw: bytes) -> bytes:
    """The id that the latest mail server gave the message."""
    if (start := raw.find(b"Received:", 0, _MOST_ENVELOPE_BYTES)) < 0:
        return b""
    found = _RECEIVED_ID.search(raw, start, raw.find(b";", start, start + _MOST_RECEIVED_BYTES) + 1)
    return found[1] if found else b""
