"""Give each mailbox its own verdict on a message that the milter has scored.

A milter sees recipients before aliases are expanded, and can mark only the copy that they all share. So it
adds a signed stamp with the envelope, and Dovecot asks again as it delivers to each mailbox. A message with
no genuine stamp is refused, and Dovecot then files it by the headers that it has.
"""

import hmac
import re
from textwrap import wrap
from typing import Final
from urllib.parse import parse_qsl, urlencode

from bayesgate.errors import InvalidInputError
from bayesgate.gateways.envelopes import addresses
from bayesgate.gateways.points import SPAMD_FLAG_POINTS, rate
from bayesgate.mail import Reading
from bayesgate.runtime.service import Service
from bayesgate.scoring.verdict import Door
from bayesgate.senders.envelope import Envelope

_FIELD: Final = "X-Bayesgate-Stamp"
_LINE_LENGTH: Final = 900
# Only the site's own servers write above the stamp, and they write little.
_MOST_BYTES_ABOVE: Final = 64 * 1024
_STAMP: Final = re.compile(rb"^%s:(.*(?:\n[ \t].*)*)\n" % _FIELD.encode(), re.MULTILINE)
_ADDRESSED_TO: Final = re.compile(rb"^(?:Delivered-To|X-Original-To):(.*)", re.MULTILINE)


def stamp_for(service: Service, reading: Reading, envelope: Envelope) -> tuple[str, str]:
    """A header field. It names a recipient only if there is no other, who could read it."""
    only = envelope.recipients[0] if len(envelope.recipients) == 1 else ""
    facts = urlencode({"id": envelope.queue_id, "ip": envelope.client, "from": envelope.sender, "to": only})
    value = f"{_signature(service, reading, facts)}&{facts}"
    return _FIELD, value if len(value) <= _LINE_LENGTH else "\n\t".join(wrap(value, _LINE_LENGTH))


async def verdict_for(service: Service, mailbox: str, raw: bytes, door: Door) -> bytes:
    """The line that `file-spam.sieve` reads: the status field's name, X-Spam-Level, and the status."""
    stamp = _STAMP.search(raw, 0, _MOST_BYTES_ABOVE)
    if not (stamp and mailbox):
        raise InvalidInputError(f"this needs a mailbox's name, and a message with the milter's {_FIELD}")
    signature, _, facts = b"".join(stamp[1].split()).decode("ascii", "replace").partition("&")
    given = dict(parse_qsl(facts))
    sender = given.get("from", "")
    # As the milter read it: without what was added on the way to the mailbox.
    reading = await service.read(f"Return-Path: <{sender}>\r\n".encode() + raw[stamp.end() :])
    if not hmac.compare_digest(signature.encode(), _signature(service, reading, facts).encode()):
        raise InvalidInputError(f"{_FIELD} is forged, or was signed before a token was changed")
    names = addresses([*_ADDRESSED_TO.findall(raw, 0, stamp.start()), given.get("to", "").encode()])
    client, queue_id = given.get("ip", ""), given.get("id", "")
    envelope = Envelope(tuple(dict.fromkeys(names)), sender, client, queue_id, trusted=True, mailbox=mailbox)
    rating = rate(service, await service.score(reading, door, envelope), SPAMD_FLAG_POINTS)
    return f"mailbox|{rating.status_field}|{rating.level}|{rating.status}|\n".encode()


def _signature(service: Service, reading: Reading, facts: str) -> str:
    """It does not cover the text, which servers may wrap or encode anew, and which is scored again."""
    return service.access.sign(b"\n".join((facts.encode(), reading.address, reading.message_id)))
