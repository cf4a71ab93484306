"""The spamd door: SpamAssassin's protocol on TCP or a Unix socket, one request a connection.

Mail that cannot be scored, whatever the reason, gets the answer that lets its client deliver it.
"""

import time

from bayesgate.errors import BayesgateError, ForbiddenError, InvalidInputError, UnavailableError
from bayesgate.gateways.envelopes import text
from bayesgate.gateways.mailboxes import verdict_for
from bayesgate.gateways.points import RSPAMD_FLAG_POINTS, SPAMD_FLAG_POINTS, rate, unscored
from bayesgate.gateways.socket_door import Connection
from bayesgate.gateways.spamd import replies
from bayesgate.gateways.spamd.request import SpamdRequest, envelope_of, parse_head, user_of, with_results
from bayesgate.labels import label_of
from bayesgate.ledger.intake import Report
from bayesgate.log import as_refusal
from bayesgate.runtime.service import Service


class SpamdConnection(Connection):
    async def serve(self, *, crowded: bool) -> None:
        if crowded:
            self.write(replies.keep_your_copy(self.service.capacity.refusal()))
            return
        try:
            reply = await self._answer()
        except InvalidInputError as error:
            reply = replies.refusal(error)
        self.write(reply)
        self.is_under_way = False
        # Closing with input still to come would reset the connection, and could lose the reply.
        if not self.reader.at_eof():
            self.writer.write_eof()
            self.allow(self.service.settings.timeout_seconds)
            while await self.read():
                pass

    async def _answer(self) -> bytes:
        if not (received := await self.read()):  # a check that the port is open
            return b""
        self.is_under_way = True
        while (request := parse_head(received)) is None:
            received += await self._read_more()
        if request.verb in (b"PING", b"SKIP"):
            return replies.PONG if request.verb == b"PING" else b""
        body = await self._read_body(request, received[request.head_size :])
        if isinstance(body, BayesgateError):
            return _give_up(self.service, request, body)
        return await self._carry_out(request, body)

    async def _read_more(self) -> bytes:
        if data := await self.read():
            return data
        raise InvalidInputError("the request ended early")

    async def _read_body(self, request: SpamdRequest, data: bytes) -> bytes | BayesgateError:
        """A refused one is still read to its end: a client that cannot finish writing reads no answer."""
        pieces: list[bytes] = []
        size, refusal = 0, self._refusal_of(request)
        while True:
            data = data if request.length is None else data[: request.length - size]
            size += len(data)
            if refusal := refusal or self.holding.hold(len(data), request.length or size):
                pieces.clear()
            else:
                pieces.append(data)
            try:
                if request.length is not None and size < request.length:
                    data = await self._read_more()
                elif request.length is not None or not (data := await self.read()):
                    return refusal or b"".join(pieces)
            except TimeoutError:
                return refusal or UnavailableError("the message did not arrive in time")

    def _refusal_of(self, request: SpamdRequest) -> BayesgateError | None:
        """Refuse a caller before its message is held."""
        if request.verb != b"TELL":
            # The protocol has no password, but every client can be told which user to name.
            return self.refusal_of(request.fields.get(b"user"))
        if not self.service.settings.allow_tell:
            return ForbiddenError("TELL is off: start bayesgate with --allow-tell")
        return None

    async def _carry_out(self, request: SpamdRequest, body: bytes) -> bytes:
        began, service, raw = time.perf_counter(), self.service, None
        try:
            compression = request.fields.get(b"compress")
            raw = await self.holding.expand(body, compression.lower()) if compression else body
            if request.verb == b"TELL":
                return await _tell(service, request, raw)
            if request.mailbox is not None:
                return replies.with_body(await verdict_for(service, request.mailbox, raw, "spamd"))
            envelope = envelope_of(request, raw, service.access)
            verdict = await service.score(with_results(request, raw), "spamd", envelope)
            reply = replies.verdict(request, rate(service, verdict, _required(request)), raw)
        except Exception as error:
            return _give_up(service, request, as_refusal(error), raw)
        service.recorder.latency(time.perf_counter() - began)
        return reply


def _give_up(
    service: Service, request: SpamdRequest, error: BayesgateError, raw: bytes | None = None
) -> bytes:
    """The reply to a request that `error` has stopped. `raw` is its message, if that is whole."""
    if request.verb == b"TELL" or request.mailbox is not None:
        return replies.refusal(error)
    rating = unscored(service, "spamd", error, _required(request))
    if raw is None and request.verb in replies.RETURNING_THE_MESSAGE:
        return replies.keep_your_copy(error)  # whatever we returned would replace the mail
    return replies.verdict(request, rating, raw or b"")


async def _tell(service: Service, request: SpamdRequest, raw: bytes) -> bytes:
    # `remote` asks for a report to a shared database. There is none, so it is never confirmed.
    learn = b"local" in request.fields.get(b"set", b"").lower()
    forget = b"local" in request.fields.get(b"remove", b"").lower()
    label = request.fields.get(b"message-class", b"").lower()
    if learn == forget:
        raise InvalidInputError("TELL needs either Set: local or Remove: local")
    reporter = text(user_of(request, service.access))
    if forget:
        for is_spam in (True, False):  # a forward is read by its label, which is not given here
            if await service.retract(await service.read_reported(raw, is_spam), reporter):
                return replies.FORGOTTEN
        return replies.NOTHING_TO_DO
    if label not in (b"spam", b"ham"):
        raise InvalidInputError("Message-class must be spam or ham")
    reading = await service.read_reported(raw, is_spam := label == b"spam")
    report = await service.report(Report(reading, label_of(is_spam), reporter))
    return replies.NOTHING_TO_DO if report["status"] == "duplicate" else replies.LEARNED


def _required(request: SpamdRequest) -> float:
    return RSPAMD_FLAG_POINTS if request.protocol == b"RSPAMC" else SPAMD_FLAG_POINTS
