"""The milter door, for Postfix: one connection for each SMTP session, on TCP or a Unix socket.

The mail server is asked to wait for one reply only, at the end of each message.
"""

import socket
import sys
import time
from typing import Final

from bayesgate.errors import BayesgateError, InvalidInputError, UnavailableError
from bayesgate.gateways import milter_verdicts as verdicts
from bayesgate.gateways import milter_wire as wire
from bayesgate.gateways.holding import Holding
from bayesgate.gateways.milter_message import Message, Session
from bayesgate.gateways.milter_wire import BODY, HEADER, MACROS
from bayesgate.gateways.socket_door import Connection, SocketDoor
from bayesgate.log import log
from bayesgate.runtime.service import INLINE_BYTES

# The mail server is silent while it receives a message. With a shorter limit, a sender could get
# past the filter by being slow.
_SESSION_SECONDS: Final = 2 * 60 * 60
# Of a packet that is still arriving, once the limits are passed. Postfix's packets are all smaller.
_MOST_UNCLAIMED_BYTES: Final = 128 * 1024


class _Connection(Connection):
    _answering = False
    _replies_due: set[int] | None = None  # known after the negotiation
    _needed = 0  # the size of the packet that `_pending` begins
    _lost = False

    def _begin(self, *, crowded: bool) -> None:
        self._crowded = crowded
        self._holding = Holding(self._service)
        self._pending = bytearray()
        self._session, self._message = Session(), Message()
        self._timeout = self._service.settings.timeout_seconds
        self._deadline = time.monotonic() + self._timeout
        self._timer = self._loop.call_later(self._timeout, self._check_deadline)

    def data_received(self, data: bytes) -> None:
        received = len(data)
        if self._pending or self._answering:
            self._pending += data
            if len(self._pending) < self._needed or self._answering:
                self._hold(received)
                return
            data = bytes(self._pending)
            self._pending.clear()
        try:
            taken = self._take_packets(data)
        except InvalidInputError as error:
            log("bad_request", door="milter", cause=str(error))
            self._transport.close()
            return
        self._pending += data[taken:]
        if self._message.size or self._message.recipients or self._pending:
            self._hold(received)
        if self._over_tcp and sys.platform == "linux" and not self._transport.is_closing():
            # No reply carries our acknowledgement, and Postfix would wait 40 ms for it before it sends more.
            self._transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def pause_writing(self) -> None:
        self._transport.abort()  # a mail server reads each reply before it goes on

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._lost = True
        if not self._answering:
            self._holding.release()
            self._connections.discard(self)

    def _is_under_way(self) -> bool:
        return bool(self._answering or self._message.size)

    def _take_packets(self, data: bytes) -> int:
        """Gives the number of bytes used. Each header field is two packets, so those come first."""
        at, size, head = 0, len(data), wire.HEAD.unpack_from
        self._needed = wire.HEAD.size
        while at + 5 <= size:
            length, command = head(data, at)
            start, end = at + 5, at + 4 + length
            if not 0 < length <= wire.MOST_PACKET_BYTES:
                raise InvalidInputError("not the milter protocol")
            if end > size:
                self._needed = end - at
                break
            at = end
            if command == MACROS:
                if length > 2 and data[start] not in b"LBRH":
                    self._take_macros(data[start], wire.macros_in(data[start + 1 : end]))
                continue
            message, replies_due = self._message, self._replies_due
            if replies_due is None:
                self._negotiate(command, data[start:end])
                continue
            if command in (HEADER, BODY):
                if not message.size:
                    self._deadline = time.monotonic() + self._timeout
                if command == HEADER:
                    message.fields.append(data[start : end - 1])
                    message.size += length + 1
                elif length > 1:
                    message.body.append(data[start:end])
                    message.size += length - 1
            else:
                self._take_step(command, data[start:end])
                if self._answering or self._transport.is_closing():
                    break
            if command in replies_due:
                self._transport.write(wire.CONTINUE)
        return at

    def _negotiate(self, command: int, offer: bytes) -> None:
        if command != wire.NEGOTIATE:
            raise InvalidInputError("a milter session has to begin with a negotiation")
        reply, self._replies_due = wire.negotiate(offer, reply_to_connect=self._crowded)
        self._transport.write(reply)
        if not self._crowded:
            self._next_message()

    def _take_macros(self, stage: int, macros: dict[bytes, bytes]) -> None:
        if stage == wire.CONNECT:
            self._session.macros = macros
        elif stage == wire.MAIL:
            self._message.macros = macros
        elif b"i" in macros:
            self._message.macros[b"i"] = macros[b"i"]

    def _take_step(self, command: int, data: bytes) -> None:
        if command == wire.RECIPIENT:
            self._message.add_recipient(data)
        elif command == wire.MAIL:
            self._message.begin(data)
        elif command == wire.END:
            self._message.body.append(data)
            self._message.size += len(data) + 2  # and the empty line after the header
            self._end_message()
        elif command == wire.ABORT:
            self._next_message()
        elif command == wire.HELO:
            self._session.greet(data)
        elif command == wire.CONNECT and self._crowded:
            self._leave_unscored(self._service.capacity.refusal())
        elif command == wire.CONNECT:
            self._session.connect(data)
        elif command == wire.NEXT_SESSION:
            self._session = Session()
            self._next_message()
        elif command == wire.QUIT:
            self._transport.close()
        elif command not in wire.NO_REPLY:
            raise InvalidInputError("an unknown milter command")

    def _hold(self, size: int) -> None:
        """Count what has come against the limits. Past them, the rest of the message is thrown away."""
        message = self._message
        if not message.refusal:
            try:
                self._holding.check_size(message.size)
                self._holding.claim(size)
            except BayesgateError as error:
                message.refusal = error.with_traceback(None)
                self._holding.release()
        if message.refusal:
            message.drop_content()
            if len(self._pending) > _MOST_UNCLAIMED_BYTES:
                self._leave_unscored(message.refusal)

    def _end_message(self) -> None:
        began, service, message = time.perf_counter(), self._service, self._message
        if verdicts.is_left_alone(service, self._session, over_tcp=self._over_tcp):
            self._send(wire.CONTINUE)
            return
        try:
            raw = message.take_content(self._session)
            self._holding.check_size(message.size)
            if message.refusal:
                raise message.refusal
        except Exception as error:
            self._send(verdicts.give_up(service, self._session, message, error))
            return
        if len(raw) > INLINE_BYTES:  # it is read in another thread, and more input would pile up meanwhile
            self._transport.pause_reading()
        self._answering = True
        service.stages.start(self._answer(raw, began))

    async def _answer(self, raw: bytes, began: float) -> None:
        try:
            self._send(await verdicts.answer(self._service, self._session, self._message, raw))
            self._service.observe(time.perf_counter() - began)
        except Exception as error:
            self._send(verdicts.give_up(self._service, self._session, self._message, error))
        self._answering = False
        if self._lost:
            self.connection_lost(None)
        elif not self._transport.is_closing():
            self._transport.resume_reading()
            if self._pending:
                self.data_received(b"")

    def _leave_unscored(self, error: BayesgateError) -> None:
        self._service.unscored("milter", error.code)
        self._send(wire.ACCEPT)
        self._transport.close()

    def _send(self, reply: bytes) -> None:
        """The last word on a message."""
        if not self._transport.is_closing():
            self._transport.write(reply)
        self._next_message()

    def _next_message(self) -> None:
        self._holding.release()
        self._message = Message()
        self._deadline = time.monotonic() + max(self._timeout, _SESSION_SECONDS)

    def _check_deadline(self) -> None:
        """One timer serves the whole connection: no new deadline is nearer than its next turn."""
        left = self._timeout if self._answering else self._deadline - time.monotonic()
        if left > 0:
            self._timer = self._loop.call_later(min(left, self._timeout), self._check_deadline)
        elif self._message.size:
            self._leave_unscored(UnavailableError("the message did not arrive in time"))
        else:
            self._transport.abort()


class MilterDoor(SocketDoor):
    connection = _Connection
