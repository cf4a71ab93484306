"""The rspamd door: the part of rspamd's HTTP protocol that mail servers and `rspamc` use.

/checkv2 answers "no action" for mail that cannot be scored, since some clients defer mail on any
reply that they do not expect. Learning and wrong passwords get ordinary errors.
"""

import binascii
import time
from functools import cache, partial
from typing import Any, Final

import orjson
from fastapi import Response
from fastapi.responses import PlainTextResponse

from bayesgate.errors import BayesgateError
from bayesgate.gateways.envelopes import address, rspamd_envelope
from bayesgate.gateways.headers import SPAM_FLAG, is_forged, verdict_names
from bayesgate.gateways.mailboxes import verdict_for
from bayesgate.gateways.points import (
    BLOCK_POINTS,
    OWN_FIELD,
    REJECTION,
    RSPAMD_ACTIONS,
    RSPAMD_FLAG_POINTS,
    SYMBOLS,
    Rating,
    rate,
    unscored,
)
from bayesgate.http.messages import RAW_MESSAGE
from bayesgate.http.request import MailRequest
from bayesgate.http.routing import MailRoute, json_response
from bayesgate.labels import label_of
from bayesgate.ledger.intake import Report
from bayesgate.log import as_refusal
from bayesgate.runtime import metrics
from bayesgate.runtime.access import TOKENLESS_NOTICE, Role
from bayesgate.scoring.verdict import Action

_NO_CHANGES: Final[dict[str, Any]] = {"add_headers": {}, "remove_headers": {}}
_NOTHING_LEARNED: Final = 208


async def check(request: MailRequest) -> bytes:
    """The envelope is in the headers `Rcpt`, `From`, `Ip`, `Queue-Id` and `User`."""
    began, service = time.perf_counter(), request.service
    try:
        role = request.require(Role.SCORE, _password(request))
    except BayesgateError as refusal:
        service.unscored("rspamd", refusal.code)  # most clients go on to deliver it, and say nothing
        raise
    envelope = rspamd_envelope(request.fields, request.scope["headers"])
    own: dict[str, Any] = {"milter": _NO_CHANGES, "spam_probability": None}
    if role is None:
        envelope = envelope._replace(user="", trusted=False)
        if envelope.recipients:
            own["notice"] = TOKENLESS_NOTICE
    raw = b""
    try:
        raw = await request.message()
        verdict = await service.score(raw, "rspamd", envelope)
        rating = rate(service, verdict, RSPAMD_FLAG_POINTS)
        own["spam_probability"] = verdict["spam_probability"]
        service.recorder.latency(time.perf_counter() - began)
    except Exception as error:
        rating = unscored(service, "rspamd", as_refusal(error), RSPAMD_FLAG_POINTS)
    if rating.is_spam or not envelope.user:
        own["milter"] = _header_changes(rating, raw)
    return _opening(rating.action, rating.points, rating.symbol) + orjson.dumps(own)[1:]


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
    removed = {name: 0 for name in verdict_names(raw) if is_forged(name, rating)}  # 0 is all of that name
    return {"add_headers": added, "remove_headers": removed}


async def learn(request: MailRequest) -> Response:
    """The reporter is in the header `Deliver-To`."""
    service, role = request.service, request.require(Role.FEEDBACK, _password(request))
    # `User` is the authenticated sender. The owner of the mailbox is in Deliver-To.
    reporter = address(request.fields.get(b"deliver-to", b""))
    raw, is_spam = await request.message(), request.scope["path"].endswith("/learnspam")
    # For a move that says nothing by itself, such as one out of Trash, but undoes an earlier report.
    if request.fields.get(b"only-if-reported") == b"yes":
        earlier = await service.read_reported(raw, not is_spam)
        if not await service.retract(earlier, reporter):
            return json_response({"error": "this user has not reported this message"}, _NOTHING_LEARNED)
    reading, label = await service.read_reported(raw, is_spam), label_of(is_spam)
    report = await service.report(Report(reading, label, reporter, trusted=role is Role.ADMIN))
    if report["status"] == "duplicate":
        return json_response({"error": f"this message was already learned as {label}"}, _NOTHING_LEARNED)
    return json_response({"success": True, "id": report["id"], "status": report["status"]})


async def mailbox(request: MailRequest) -> Response:
    """For Dovecot: the verdict for the mailbox in `Deliver-To`, on a message that the milter has stamped."""
    request.require(Role.FEEDBACK, _password(request))
    name = address(request.fields.get(b"deliver-to", b""))
    line = await verdict_for(request.service, name, await request.message(), "rspamd")
    return PlainTextResponse(line)


async def ping(request: MailRequest) -> Response:
    request.require(Role.SCORE, _password(request))
    return Response(b"pong\r\n", media_type="text/plain")


async def stat(request: MailRequest) -> bytes:
    request.require(Role.SCORE, _password(request))
    actions, learned = await request.service.ask(metrics.totals)
    totals = {
        "scanned": actions.total(),
        "actions": {theirs: actions[ours] for ours, theirs in RSPAMD_ACTIONS.items()},
        # As in rspamd, these two count verdicts, not learned messages.
        "spam_count": actions["flag"] + actions["block"],
        "ham_count": actions["accept"],
    }
    return orjson.dumps(totals | {"learned": learned, "total_learns": learned})


def _password(request: MailRequest) -> bytes | None:
    """A client that has no option for a password sends Basic for the URL http://name:password@host."""
    if given := request.fields.get(b"password") or str(request.query.get("password", "")).encode():
        return given
    scheme, _, encoded = request.fields.get(b"authorization", b"").partition(b" ")
    try:
        return binascii.a2b_base64(encoded).partition(b":")[2] if scheme.lower() == b"basic" else None
    except binascii.Error:
        return None


_TAKES_MAIL: Final = {"requestBody": {"required": True, "content": RAW_MESSAGE}}
_LEARNS: Final = _TAKES_MAIL | {"responses": {str(_NOTHING_LEARNED): {"description": "Nothing new to learn"}}}
_route: Final = partial(MailRoute, tag="rspamd", openapi_extra=_TAKES_MAIL)
_ANY_METHOD: Final = ("GET", "HEAD", "POST")  # clients differ in the one that they use
ROUTES: Final = [
    _route("/checkv2", check, Role.SCORE),
    _route("/learnspam", learn, Role.FEEDBACK, name="learn_spam", openapi_extra=_LEARNS),
    _route("/learnham", learn, Role.FEEDBACK, name="learn_ham", openapi_extra=_LEARNS),
    _route("/mailbox", mailbox, Role.FEEDBACK, response_class=PlainTextResponse),
    _route("/ping", ping, Role.SCORE, methods=_ANY_METHOD, include_in_schema=False),
    _route("/stat", stat, Role.SCORE, methods=_ANY_METHOD, include_in_schema=False),
]
