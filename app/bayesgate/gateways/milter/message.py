"""Put messages together from a mail server's milter events, and word the changes to them."""

import re
from collections import Counter
from typing import Final

from bayesgate.errors import BayesgateError, InvalidInputError
from bayesgate.gateways.envelopes import address, text
from bayesgate.gateways.headers import added_fields, is_forged, verdict_names
from bayesgate.gateways.milter import wire
from bayesgate.gateways.points import REJECTION, Rating
from bayesgate.senders.envelope import MOST_RECIPIENTS, Envelope

_MOST_PATH_BYTES: Final = 1000
# For each field that it removes, Postfix reads the header again.
_MOST_REMOVED_FIELDS: Final = 1000
_MOST_NAME_LENGTH: Final = 200
_NOT_OF_A_HOST_NAME: Final = re.compile(rb"[^\w.:\[\]-]")


class Session:
    """An SMTP client, which may send several messages, and the message that is under way."""

    def __init__(self) -> None:
        self.macros: dict[bytes, bytes] = {}
        self._host, self._client, self._helo = b"unknown", b"", b"unknown"
        self.is_sendmail_command = False
        self.next_message()

    def next_message(self) -> None:
        self.macros |= {b"i": b"", b"{auth_authen}": b""}
        self.size = 0  # as SMTP counts it, of all content so far
        self.refusal: BayesgateError | None = None  # once set, the content is not kept
        self.recipients: list[str] = []
        self._sender = b""
        self._fields: list[bytes] = []  # each a name, a zero byte and a value
        self._body = bytearray()
        self._verdict_names: list[str] = []

    def take(self, command: int, data: bytes) -> None:
        if command == wire.HEADER:
            self._fields.append(data[:-1])
            self.size += len(data) + 2
        elif command in (wire.BODY, wire.END):
            self._body += data
            self.size += len(data)
        elif command == wire.RECIPIENT:
            if len(self.recipients) < MOST_RECIPIENTS and not self.refusal:
                self.recipients.append(address(_path(data)))
        elif command == wire.MAIL:
            self._sender, self.recipients = _path(data), []
        elif command == wire.HELO:
            self._helo = _host_name(data.rstrip(b"\0"))
        elif command == wire.CONNECT:
            # The host's name, then an address family, a port of two bytes, and the address.
            host, _, rest = data.partition(b"\0")
            self._client = _host_name(rest[3:].rstrip(b"\0").removeprefix(b"IPv6:"))
            self._host = b"unknown" if host.startswith(b"[") else _host_name(host)
            # How Postfix presents mail that did not come by SMTP.
            self.is_sendmail_command = data == b"localhost\x004\0\x00127.0.0.1\0"
        elif command not in wire.NO_REPLY:
            raise InvalidInputError("an unknown milter command")

    def envelope(self) -> Envelope:
        sender, user = address(self._sender), text(self.macros[b"{auth_authen}"])
        # The usual name for a port that only the site's own users and programs can send through.
        if not user and self.macros.get(b"{daemon_name}") == b"ORIGINATING":
            user = sender or "mailer-daemon"
        client, queue_id = text(self._client), text(self.macros[b"i"])
        return Envelope(tuple(self.recipients), sender, client, queue_id, user, trusted=True)

    def take_content(self) -> bytes:
        """With the two fields that a mail server adds out of a milter's sight: reported copies have them."""
        origin = b"from %s (%s [%s])" % (self._helo, self._host, self._client)
        server = b"by %s with ESMTP id %s" % (self.macros.get(b"j", b"localhost"), self.macros[b"i"])
        trace = b"Return-Path: %s\r\nReceived: %s\r\n\t%s\r\n" % (self._sender, origin, server)
        return b"".join([trace, *self.drop_content()])

    def drop_content(self) -> tuple[bytes, bytearray]:
        """Gives it for the last time. The names of the fields that may have to be removed are kept."""
        head = b"\r\n".join([*self._fields, b"\r\n"]).replace(b"\0", b": ")
        self._verdict_names += [name for name in verdict_names(head) if len(name) <= _MOST_NAME_LENGTH]
        del self._verdict_names[_MOST_REMOVED_FIELDS:]
        body, self._fields, self._body = self._body, [], bytearray()
        return head, body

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


def _path(data: bytes) -> bytes:
    """ESMTP parameters follow it."""
    return data[:_MOST_PATH_BYTES].partition(b"\0")[0].translate(None, b"\r\n")


def _host_name(given: bytes) -> bytes:
    """The client chose it, and must not write the rest of the Received line with it."""
    return _NOT_OF_A_HOST_NAME.sub(b"?", given[:255])
