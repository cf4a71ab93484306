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
from bayesgate.gateways.milter.message import Session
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
        self._crowded, self._session = crowded, Session()
        try:
            await self._converse()
        except InvalidInputError as error:
            log("bad_request", door="milter", cause=str(error))
        except BayesgateError as error:
            self._leave_unscored(error.code)
        except TimeoutError:
            if self.is_under_way:
                self._leave_unscored(UnavailableError.code)

    async def _converse(self) -> None:
        pending = bytearray()
        while received := await self.read():
            pending += received
            for command, data in wire.take_packets(pending):
                if command == wire.QUIT:
                    return
                self._take(command, data)
                if command == wire.END:
                    self.write(await self._answer())
                    self._next_message()
            session = self._session
            if session.size or session.recipients or pending:
                session.refusal = session.refusal or self.holding.hold(len(received), session.size)
            if session.refusal:  # the rest of the message is thrown away
                session.drop_content()
                if len(pending) > _MOST_UNCLAIMED_BYTES:
                    raise session.refusal
            if self.over_tcp and sys.platform == "linux" and not self.writer.is_closing():
                # No reply carries our acknowledgement, and Postfix would wait 40 ms for it to send more.
                self.writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _take(self, command: int, data: bytes) -> None:
        if command == wire.MACROS:
            self._session.macros |= wire.macros_in(data)
        elif self._replies_due is None:
            reply, self._replies_due = wire.negotiate(command, data, reply_to_connect=self._crowded)
            self.write(reply)
            if not self._crowded:
                self._next_message()
        elif command == wire.CONNECT and self._crowded:
            raise self.service.capacity.refusal()
        elif command in (wire.ABORT, wire.NEXT_SESSION):
            self._session = self._session if command == wire.ABORT else Session()
            self._next_message()
        else:
            if not self.is_under_way and command in (wire.HEADER, wire.BODY, wire.END):
                self.is_under_way = True
                self.allow(self.service.settings.timeout_seconds)
            self._session.take(command, data)
            if command in self._replies_due:
                self.write(wire.CONTINUE)

    async def _answer(self) -> bytes:
        began, service, session = time.perf_counter(), self.service, self._session
        if session.is_sendmail_command:
            return wire.CONTINUE
        if refusal := self.refusal_of(session.macros.get(wire.TOKEN_MACRO)):
            service.unscored("milter", refusal.code)
            return wire.CONTINUE
        envelope = session.envelope()
        try:
            raw = session.take_content()
            self.holding.check_size(session.size + 2)  # with the empty line after the header
            if session.refusal:
                raise session.refusal
            reading = await service.read(raw)
            rating = rate(service, await service.score(reading, "milter", envelope), SPAMD_FLAG_POINTS)
            reply = session.reply(rating, stamp_for(service, reading, envelope))
            service.recorder.latency(time.perf_counter() - began)
        except Exception as error:
            reply = session.reply(unscored(service, "milter", as_refusal(error), SPAMD_FLAG_POINTS))
        return wire.CONTINUE if envelope.user else reply

    def _leave_unscored(self, reason: str) -> None:
        self.service.unscored("milter", reason)
        self.write(wire.ACCEPT)

    def _next_message(self) -> None:
        self.holding.release()
        self._session.next_message()
        self.is_under_way = False
        self.allow(max(self.service.settings.timeout_seconds, _SESSION_SECONDS))
