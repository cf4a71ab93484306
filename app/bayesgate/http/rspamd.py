"""The rspamd door: the part of rspamd's HTTP protocol that mail servers and `rspamc` use.

/checkv2 answers "no action" for mail that cannot be scored, since some clients defer mail on any
reply that they do not expect. Learning and wrong passwords get ordinary errors.
"""

import time
from functools import partial
from typing import Any, Final

from bayesgate.errors import InvalidInputError
from bayesgate.gateways.headers import forged_names
from bayesgate.gateways.holding import Holding
from bayesgate.gateways.points import (
    BLOCK_POINTS,
    RSPAMD_FLAG_POINTS,
    SYMBOLS,
    Rating,
    as_refusal,
    rate,
    unscored,
)
from bayesgate.gateways.spamd_replies import RSPAMD_ACTIONS
from bayesgate.http.wire import Handler, Reply, Request, json_reply
from bayesgate.labels import Label
from bayesgate.runtime.access import Role
from bayesgate.runtime.service import Service
from bayesgate.scoring.envelope import Envelope

_THRESHOLDS: Final = {"add header": RSPAMD_FLAG_POINTS, "reject": BLOCK_POINTS}
_REJECTION: Final = {"smtp_message": "This message was refused as spam"}
_ALREADY_REPORTED: Final = 208


async def _check(service: Service, request: Request) -> Reply:
    began = time.perf_counter()
    _require_post(request)
    if not service.access.scoring_is_open:
        service.access.require(Role.SCORE, _token(request))
    holding = Holding(service)
    forged = []
    try:
        raw = await _message(service, request, holding)
        forged = forged_names(raw)
        verdict = service.classify(
            await service.read(raw), "rspamd", Envelope(queue_id=_text(request, b"queue-id"))
        )
        rating = rate(service, verdict, RSPAMD_FLAG_POINTS)
        service.observe(time.perf_counter() - began)
    except Exception as error:
        rating = unscored(service, "rspamd", as_refusal(error), RSPAMD_FLAG_POINTS)
    finally:
        holding.release()
    return json_reply(_describe(rating, forged))


def _describe(rating: Rating, forged: list[str]) -> dict[str, Any]:
    name = rating.symbol
    # filter-rspamd writes X-Spam-Status itself for spam, so ours goes by another name.
    added = {"X-Spam-Verdict": rating.status}
    if rating.is_spam:
        added["X-Spam-Flag"] = "YES"
    return {
        "is_skipped": name == "NOT_SCORED",
        "score": rating.points,
        "required_score": rating.required,
        "action": RSPAMD_ACTIONS[rating.action],
        "thresholds": _THRESHOLDS,
        "symbols": {name: {"name": name, "score": rating.points, "description": SYMBOLS[name]}},
        "messages": _REJECTION if rating.action == "block" else {},
        # Zero means every field of that name.
        "milter": {"add_headers": added, "remove_headers": dict.fromkeys(forged, 0)},
    }


async def _learn(label: Label, service: Service, request: Request) -> Reply:
    _require_post(request)
    role = service.access.require(Role.FEEDBACK, _token(request))
    holding = Holding(service)
    try:
        reading = await service.read(await _message(service, request, holding))
    finally:
        holding.release()
    # `User` is the authenticated sender. The owner of the mailbox is in Deliver-To.
    report = await service.report(reading, label, _text(request, b"deliver-to"), trusted=role is Role.ADMIN)
    if report["status"] == "duplicate":
        return json_reply({"error": f"this message was already learned as {label}"}, _ALREADY_REPORTED)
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


async def _message(service: Service, request: Request, holding: Holding) -> bytes:
    body = await request.body(service.settings.max_message_bytes)
    compression = request.headers.get(b"compression") or request.headers.get(b"content-encoding")
    if compression in (None, b"", b"identity"):
        return body
    return await holding.expand(body, compression.lower())


def _require_post(request: Request) -> None:
    if request.method != "POST":
        raise InvalidInputError("send the message as the body of a POST")


def _token(request: Request) -> bytes | str | None:
    return request.headers.get(b"password") or request.query.get("password") or request.bearer


def _text(request: Request, name: bytes) -> str:
    return request.headers.get(name, b"").decode(errors="backslashreplace")


ROUTES: Final[dict[str, Handler]] = {
    "/checkv2": _check,
    "/learnspam": partial(_learn, "spam"),
    "/learnham": partial(_learn, "ham"),
    "/ping": _ping,
    "/stat": _stat,
}
