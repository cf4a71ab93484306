"""Put one message together from a mail server's milter events, and word the changes to it."""

import re
from collections import Counter
from typing import Final

from bayesgate.errors import BayesgateError
from bayesgate.gateways.envelopes import address, text
from bayesgate.gateways.headers import added_fields, is_forged, verdict_names
from bayesgate.gateways.milter import wire
from bayesgate.gateways.points import REJECTION, Rating
from bayesgate.senders.envelope import Envelope

# Ten times what Postfix takes by default.
_MOST_RECIPIENTS: Final = 10_000
_MOST_PATH_BYTES: Final = 1000
# For each field that it removes, Postfix reads the header again.
_MOST_REMOVED_FIELDS: Final = 1000
_MOST_NAME_LENGTH: Final = 200
_NOT_OF_A_HOST_NAME: Final = re.compile(rb"[^\w.:\[\]-]")


class Session:
    """What is known of the SMTP client, which may send several messages."""

    host = b"unknown"
    client = b""
    helo = b"unknown"
    is_sendmail_command = False

    def __init__(self) -> None:
        self.macros: dict[bytes, bytes] = {}

    def connect(self, data: bytes) -> None:
        """The host's name, then an address family, a port of two bytes, and the address."""
        host, _, rest = data.partition(b"\0")
        self.client = _host_name(rest[3:].rstrip(b"\0").removeprefix(b"IPv6:"))
        self.host = b"unknown" if host.startswith(b"[") else _host_name(host)
        # How Postfix presents mail that did not come by SMTP.
        self.is_sendmail_command = data == b"localhost\x004\0\x00127.0.0.1\0"

    def greet(self, data: bytes) -> None:
        self.helo = _host_name(data.rstrip(b"\0"))


class Message:
    sender = b""
    size = 0  # as SMTP counts it, of all content so far
    refusal: BayesgateError | None = None  # once set, the content is not kept

    def __init__(self) -> None:
        self.macros: dict[bytes, bytes] = {}
        self.recipients: list[str] = []
        self._fields: list[bytes] = []  # each a name, a zero byte and a value
        self._body: list[bytes] = []
        self._verdict_names: list[str] = []

    def begin(self, data: bytes) -> None:
        self.sender = _path(data)
        self.recipients.clear()

    def add_recipient(self, data: bytes) -> None:
        if len(self.recipients) < _MOST_RECIPIENTS and not self.refusal:
            self.recipients.append(address(_path(data)))

    def add_field(self, data: bytes) -> None:
        self._fields.append(data[:-1])
        self.size += len(data) + 2

    def add_to_body(self, data: bytes) -> None:
        if data:
            self._body.append(data)
            self.size += len(data)

    def envelope(self, session: Session) -> Envelope:
        sender, user = address(self.sender), text(self.macros.get(b"{auth_authen}", b""))
        # The usual name for a port that only the site's own users and programs can send through.
        if not user and session.macros.get(b"{daemon_name}") == b"ORIGINATING":
            user = sender or "mailer-daemon"
        return Envelope(
            tuple(self.recipients), sender, text(session.client), text(self._queue_id), user, trusted=True
        )

    def take_content(self, session: Session) -> bytes:
        """With the two fields that a mail server adds out of a milter's sight: reported copies have them."""
        trace = b"Return-Path: %s\r\nReceived: from %s (%s [%s])\r\n\tby %s with ESMTP id %s\r\n" % (
            self.sender,
            session.helo,
            session.host,
            session.client,
            session.macros.get(b"j", b"localhost"),
            self._queue_id,
        )
        return b"".join([trace, *self.drop_content()])

    def drop_content(self) -> list[bytes]:
        """Gives it for the last time. The names of the fields that may have to be removed are kept."""
        head = b"\r\n".join([*self._fields, b"\r\n"]).replace(b"\0", b": ")
        self._verdict_names += [name for name in verdict_names(head) if len(name) <= _MOST_NAME_LENGTH]
        del self._verdict_names[_MOST_REMOVED_FIELDS:]
        content = [head, *self._body]
        self._fields.clear()
        self._body.clear()
        return content

    def reply(self, rating: Rating, *more_fields: tuple[str, str]) -> bytes:
        if rating.action == "block":
            return wire.reject(REJECTION)
        packets = []
        if self._verdict_names:
            forged = Counter(name.rstrip().title() for name in self._verdict_names if is_forged(name, rating))
            del forged["X-Spam"]  # rspamd's verdict, from a milter before this one
            # From the last one up, since Postfix numbers them anew after each removal.
            for name, count in forged.items():
                packets += [wire.delete_header(name, occurrence) for occurrence in range(count, 0, -1)]
        packets += [wire.insert_header(*field) for field in reversed([*added_fields(rating), *more_fields])]
        return b"".join(packets) + wire.CONTINUE

    @property
    def _queue_id(self) -> bytes:
        return self.macros.get(b"i", b"")


def _path(data: bytes) -> bytes:
    """ESMTP parameters follow it."""
    return data[:_MOST_PATH_BYTES].partition(b"\0")[0].translate(None, b"\r\n")


def _host_name(given: bytes) -> bytes:
    """The client chose it, and must not write the rest of the Received line with it."""
    return _NOT_OF_A_HOST_NAME.sub(b"?", given[:255])
