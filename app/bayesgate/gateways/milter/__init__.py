"""The milter door, for Postfix: one connection for each SMTP session, on TCP or a Unix socket.

The mail server is asked to wait for one reply only, at the end of each message. Mail that cannot be
scored, whatever the reason, is accepted.
"""

import socket
import sys
import time
from typing import Final

from bayesgate.errors import BayesgateError, InvalidInputError, UnavailableError
from bayesgate.gateways.mailboxes import stamp_for
from bayesgate.gateways.milter import wire
from bayesgate.gateways.milter.message import Message, Session
from bayesgate.gateways.points import SPAMD_FLAG_POINTS, rate, unscored
from bayesgate.gateways.socket_door import Connection
from bayesgate.log import as_refusal, log

# The mail server is silent while it receives a message. With a shorter limit, a sender could get
# past the filter by being slow.
_SESSION_SECONDS: Final = 2 * 60 * 60
# Of a packet that is still arriving, once the limits are passed. Postfix's packets are all smaller.
_MOST_UNCLAIMED_BYTES: Final = 128 * 1024


class MilterConnection(Connection):
    _replies_due: set[int] | None = None  # known after the negotiation

    async def serve(self, *, crowded: bool) -> None:
        self._crowded, self._session, self._message = crowded, Session(), Message()
        try:
            await self._converse()
        except InvalidInputError as error:
            log("bad_request", door="milter", cause=str(error))
        except BayesgateError as error:
            self._leave_unscored(error)
        except TimeoutError:
            if self.is_under_way:
                self._leave_unscored(UnavailableError("the message did not arrive in time"))

    async def _converse(self) -> None:
        pending = bytearray()
        while received := await self.read():
            pending += received
            for command, data in wire.take_packets(pending):
                if command == wire.MACROS:
                    self._take_macros(data)
                elif self._replies_due is None:
                    self._negotiate(command, data)
                elif command == wire.QUIT:
                    return
                elif command == wire.CONNECT and self._crowded:
                    raise self.service.capacity.refusal()
                elif command == wire.END:
                    self.write(await self._end_message(data))
                    self._next_message()
                else:
                    self._take_step(command, data)
                    if command in self._replies_due:
                        self.write(wire.CONTINUE)
            message = self._message
            if message.size or message.recipients or pending:
                message.refusal = message.refusal or self.holding.hold(len(received), message.size)
            if message.refusal:  # the rest of the message is thrown away
                message.drop_content()
                if len(pending) > _MOST_UNCLAIMED_BYTES:
                    raise message.refusal
            if self.over_tcp and sys.platform == "linux" and not self.writer.is_closing():
                # No reply carries our acknowledgement, and Postfix would wait 40 ms for it to send more.
                self.writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _negotiate(self, command: int, offer: bytes) -> None:
        if command != wire.NEGOTIATE:
            raise InvalidInputError("a milter session has to begin with a negotiation")
        reply, self._replies_due = wire.negotiate(offer, reply_to_connect=self._crowded)
        self.write(reply)
        if not self._crowded:
            self._next_message()

    def _take_macros(self, data: bytes) -> None:
        """The first byte is the command that they go with."""
        macros = wire.macros_in(data[1:])
        if data[0] == wire.CONNECT:
            self._session.macros = macros
        elif data[0] == wire.MAIL:
            self._message.macros = macros
        elif b"i" in macros:
            self._message.macros[b"i"] = macros[b"i"]

    def _take_step(self, command: int, data: bytes) -> None:
        if command in (wire.HEADER, wire.BODY):
            if not self.is_under_way:
                self.is_under_way = True
                self.allow(self.service.settings.timeout_seconds)
            (self._message.add_field if command == wire.HEADER else self._message.add_to_body)(data)
        elif command == wire.RECIPIENT:
            self._message.add_recipient(data)
        elif command == wire.MAIL:
            self._message.begin(data)
        elif command == wire.ABORT:
            self._next_message()
        elif command == wire.HELO:
            self._session.greet(data)
        elif command == wire.CONNECT:
            self._session.connect(data)
        elif command == wire.NEXT_SESSION:
            self._session = Session()
            self._next_message()
        elif command not in wire.NO_REPLY:
            raise InvalidInputError("an unknown milter command")

    async def _end_message(self, data: bytes) -> bytes:
        began, service, session, message = time.perf_counter(), self.service, self._session, self._message
        if session.is_sendmail_command:
            return wire.CONTINUE
        if refusal := self.refusal_of(session.macros.get(wire.TOKEN_MACRO)):
            service.unscored("milter", refusal.code)
            return wire.CONTINUE
        self.is_under_way, envelope = True, message.envelope(session)
        try:
            message.add_to_body(data)
            raw = message.take_content(session)
            self.holding.check_size(message.size + 2)  # with the empty line after the header
            if message.refusal:
                raise message.refusal
            reading = await service.read(raw)
            rating = rate(service, await service.score(reading, "milter", envelope), SPAMD_FLAG_POINTS)
            reply = message.reply(rating, stamp_for(service, reading, envelope))
            service.observe(time.perf_counter() - began)
        except Exception as error:
            reply = message.reply(unscored(service, "milter", as_refusal(error), SPAMD_FLAG_POINTS))
        return wire.CONTINUE if envelope.user else reply

    def _leave_unscored(self, error: BayesgateError) -> None:
        self.service.unscored("milter", error.code)
        self.write(wire.ACCEPT)

    def _next_message(self) -> None:
        self.holding.release()
        self._message, self.is_under_way = Message(), False
        self.allow(max(self.service.settings.timeout_seconds, _SESSION_SECONDS))
