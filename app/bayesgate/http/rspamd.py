"""The rspamd door: the part of rspamd's HTTP protocol that mail servers and `rspamc` use.

/checkv2 answers "no action" for mail that cannot be scored, since some clients defer mail on any
reply that they do not expect. Learning and wrong passwords get ordinary errors.
"""

import binascii
import time
from collections.abc import Awaitable
from functools import cache, partial
from typing import Any, Final

import orjson

from bayesgate.errors import BayesgateError, InvalidInputError
from bayesgate.gateways.envelopes import address, rspamd_envelope
from bayesgate.gateways.headers import OWN_FIELD, SPAM_FLAG, is_forged, verdict_names
from bayesgate.gateways.holding import Holding
from bayesgate.gateways.points import (
    BLOCK_POINTS,
    REJECTION,
    RSPAMD_ACTIONS,
    RSPAMD_FLAG_POINTS,
    SYMBOLS,
    Rating,
    rate,
    unscored,
)
from bayesgate.http.wire import JSON_TYPE, Handler, Reply, Request, json_reply
from bayesgate.labels import Label
from bayesgate.log import as_refusal
from bayesgate.runtime.access import Role
from bayesgate.runtime.service import Service
from bayesgate.scoring.verdict import Action

_NO_CHANGES: Final[dict[str, Any]] = {"add_headers": {}, "remove_headers": {}}
_NOTHING_LEARNED: Final = 208


async def _check(service: Service, request: Request) -> Reply:
    began = time.perf_counter()
    _require_post(request)
    if not service.access.scoring_is_open:
        try:
            service.access.require(Role.SCORE, _token(request))
        except BayesgateError as refusal:
            service.unscored("rspamd", refusal.code)  # most clients go on to deliver it, and say nothing
            raise
    envelope = rspamd_envelope(request.headers, request.every(b"rcpt"))
    raw, probability = b"", None
    try:
        raw = await _message(service, request)
        verdict = await service.score(await service.read(raw), "rspamd", envelope)
        rating, probability = rate(service, verdict, RSPAMD_FLAG_POINTS), verdict["spam_probability"]
        service.observe(time.perf_counter() - began)
    except Exception as error:
        rating = unscored(service, "rspamd", as_refusal(error), RSPAMD_FLAG_POINTS)
    changes = _NO_CHANGES if envelope.user and not rating.is_spam else _header_changes(rating, raw)
    own = orjson.dumps({"milter": changes, "spam_probability": probability})
    return 200, JSON_TYPE, _opening(rating.action, rating.points, rating.symbol) + own[1:]


@cache
def _opening(action: Action, points: float, symbol: str) -> bytes:
    """The members of a reply that many messages share, as the start of a JSON object."""
    members = {
        "is_skipped": symbol == "NOT_SCORED",
        "score": points,
        "required_score": RSPAMD_FLAG_POINTS,
        "action": RSPAMD_ACTIONS[action],
        "thresholds": {"add header": RSPAMD_FLAG_POINTS, "reject": BLOCK_POINTS},
        "symbols": {symbol: {"name": symbol, "score": points, "description": SYMBOLS[symbol]}},
        "messages": {"smtp_message": REJECTION} if action == "block" else {},
    }
    return orjson.dumps(members)[:-1] + b","


def _header_changes(rating: Rating, raw: bytes) -> dict[str, Any]:
    # filter-rspamd writes X-Spam-Status itself for spam, so ours goes by another name.
    added = {"X-Spam-Verdict" if rating.owns_headers else OWN_FIELD: rating.status}
    if rating.is_spam:
        added.update([SPAM_FLAG])
    removed = {}
    for name in verdict_names(raw):
        if is_forged(name, rating):
            removed[name] = 0  # every field of that name
    return {"add_headers": added, "remove_headers": removed}


async def _learn(label: Label, service: Service, request: Request) -> Reply:
    _require_post(request)
    role = service.access.require(Role.FEEDBACK, _token(request))
    # `User` is the authenticated sender. The owner of the mailbox is in Deliver-To.
    reporter = address(request.headers.get(b"deliver-to", b""))
    raw = await _message(service, request)
    # For a move that says nothing by itself, such as one out of Trash, but undoes an earlier report.
    if request.headers.get(b"only-if-reported") == b"yes":
        earlier = await service.read_reported(raw, label != "spam")
        if not await service.retract(earlier, reporter):
            return json_reply({"error": "this user has not reported this message"}, _NOTHING_LEARNED)
    reading = await service.read_reported(raw, label == "spam")
    report = await service.report(reading, label, reporter, trusted=role is Role.ADMIN)
    if report["status"] == "duplicate":
        return json_reply({"error": f"this message was already learned as {label}"}, _NOTHING_LEARNED)
    return json_reply({"success": True, "id": report["id"], "status": report["status"]})


async def _ping(service: Service, request: Request) -> Reply:
    service.access.require(Role.SCORE, _token(request))
    return 200, b"text/plain", b"pong\r\n"


async def _stat(service: Service, request: Request) -> Reply:
    service.access.require(Role.SCORE, _token(request))
    totals = await service.totals()
    actions = totals["actions"]
    return json_reply(
        {
            "scanned": totals["scanned"],
            "actions": {theirs: actions.get(ours, 0) for ours, theirs in RSPAMD_ACTIONS.items()},
            # As in rspamd, these two count verdicts, not learned messages.
            "spam_count": actions.get("flag", 0) + actions.get("block", 0),
            "ham_count": actions.get("accept", 0),
            "learned": totals["learned"],
            "total_learns": totals["learned"],
        }
    )


def _message(service: Service, request: Request) -> Awaitable[bytes]:
    compression = request.headers.get(b"compression") or request.headers.get(b"content-encoding")
    if compression and compression != b"identity":
        return _expanded(service, request, compression)
    return request.body(service.settings.max_message_bytes)


async def _expanded(service: Service, request: Request, compression: bytes) -> bytes:
    body, holding = await request.body(service.settings.max_message_bytes), Holding(service)
    try:
        return await holding.expand(body, compression.lower())
    finally:
        request.claimed += holding.claimed  # released with the rest, once the request is answered


def _require_post(request: Request) -> None:
    if request.method != "POST":
        raise InvalidInputError("send the message as the body of a POST")


def _token(request: Request) -> bytes | str | None:
    given = request.headers.get(b"password") or request.query.get("password") or request.bearer
    return given or _basic_password(request)


def _basic_password(request: Request) -> bytes | None:
    """A client that has no option for a password sends this for the URL http://name:password@host."""
    scheme, _, encoded = request.headers.get(b"authorization", b"").partition(b" ")
    try:
        return binascii.a2b_base64(encoded).partition(b":")[2] if scheme.lower() == b"basic" else None
    except binascii.Error:
        return None


ROUTES: Final[dict[str, Handler]] = {
    "/checkv2": _check,
    "/learnspam": partial(_learn, "spam"),
    "/learnham": partial(_learn, "ham"),
    "/ping": _ping,
    "/stat": _stat,
}
