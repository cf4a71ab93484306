"""Carry out one spamd request.

Mail that cannot be scored, whatever the reason, gets the answer that lets its client deliver it.
"""

import time

from bayesgate.errors import BayesgateError, ForbiddenError, InvalidInputError
from bayesgate.gateways import spamd_replies as replies
from bayesgate.gateways.envelopes import text
from bayesgate.gateways.holding import Holding
from bayesgate.gateways.points import RSPAMD_FLAG_POINTS, SPAMD_FLAG_POINTS, rate, unscored
from bayesgate.gateways.spamd_envelope import envelope_of, user_of
from bayesgate.gateways.spamd_request import SpamdRequest
from bayesgate.labels import label_of
from bayesgate.log import as_refusal
from bayesgate.runtime.access import Role
from bayesgate.runtime.service import Service


def admit(service: Service, request: SpamdRequest, *, over_tcp: bool) -> None:
    """Refuse a caller before its message is held. A Unix socket is guarded by its file mode."""
    if request.verb == b"TELL":
        if not service.settings.allow_tell:
            raise ForbiddenError("TELL is off: start bayesgate with --allow-tell")
    elif over_tcp:
        # The protocol has no password, but every client can be told which user to name.
        service.access.require(Role.SCORE, request.fields.get(b"user"))


async def answer(service: Service, request: SpamdRequest, body: bytes, holding: Holding) -> bytes:
    began = time.perf_counter()
    raw = None
    try:
        compression = request.fields.get(b"compress")
        raw = await holding.expand(body, compression.lower()) if compression else body
        if request.verb == b"TELL":
            return await _tell(service, request, raw)
        verdict = await service.score(
            await service.read(raw), "spamd", envelope_of(request, raw, service.access)
        )
        reply = replies.verdict(request, rate(service, verdict, _required(request)), raw)
    except Exception as error:
        return give_up(service, request, as_refusal(error), raw)
    service.observe(time.perf_counter() - began)
    return reply


def give_up(
    service: Service, request: SpamdRequest, error: BayesgateError, raw: bytes | None = None
) -> bytes:
    """The reply to a request that `error` has stopped. `raw` is its message, if that is whole."""
    if request.verb == b"TELL":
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
    is_spam = label == b"spam"
    report = await service.report(await service.read_reported(raw, is_spam), label_of(is_spam), reporter)
    return replies.NOTHING_TO_DO if report["status"] == "duplicate" else replies.LEARNED


def _required(request: SpamdRequest) -> float:
    return RSPAMD_FLAG_POINTS if request.protocol == b"RSPAMC" else SPAMD_FLAG_POINTS
