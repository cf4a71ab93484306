"""Find the envelope of a spamd request, whose protocol has only `User` for it.

Three clients write more at the top of the message. A sender can write the same lines, so they count
only in the request that this client makes, and in the exact form and place that it gives them.
"""

import re
from typing import Final

from bayesgate.gateways.envelopes import address, addresses, rspamd_envelope, text
from bayesgate.gateways.spamd_request import SpamdRequest
from bayesgate.runtime.access import Access
from bayesgate.senders.envelope import Envelope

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


def user_of(request: SpamdRequest, access: Access) -> bytes:
    """Empty if the field carries a token, which must reach neither a log nor the ledger."""
    user = request.fields.get(b"user", b"")
    return b"" if access.knows(user) else user


def envelope_of(request: SpamdRequest, raw: bytes, access: Access) -> Envelope:
    user = user_of(request, access)
    if request.protocol == b"RSPAMC":
        return rspamd_envelope(request.fields | {b"user": user}, request.recipients)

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
    )


def _written_by_client(request: SpamdRequest, raw: bytes) -> dict[str, bytes]:
    if request.verb == b"REPORT" and request.version < 1.3:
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
    start = raw.find(b"Received:", 0, _MOST_ENVELOPE_BYTES)
    if start < 0:
        return b""
    found = _RECEIVED_ID.search(raw, start, raw.find(b";", start, start + _MOST_RECEIVED_BYTES) + 1)
    return found[1] if found else b""
