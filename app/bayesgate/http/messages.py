"""The routes that take mail: /score, /score/batch and /feedback."""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, Final

from bayesgate.errors import BayesgateError, InvalidInputError, TooLargeError
from bayesgate.http.json_body import json_object
from bayesgate.http.options import merged
from bayesgate.http.schemas import (
    BatchRequest,
    FeedbackOptions,
    FeedbackRequest,
    Message,
    ScoreOptions,
    ScoreRequest,
    parsed,
)
from bayesgate.http.wire import Reply, Request, error_body, json_reply
from bayesgate.mail import Reading, read_message, read_text
from bayesgate.mail.reported import read_reported
from bayesgate.runtime.access import Role
from bayesgate.runtime.service import Question, Service

Reader = Callable[[bytes], Reading]

# Explaining takes milliseconds a message, during which the model must stand still.
MAX_EXPLAINED_IN_BATCH: Final = 100

_NO_OPTIONS: Final = ScoreOptions()


async def score(service: Service, request: Request) -> Reply:
    if not service.access.scoring_is_open:
        service.access.require(Role.SCORE, request.bearer)
    body = await request.body(service.settings.max_message_bytes)
    began = perf_counter()
    reading, options = await service.sized(len(body), _to_score, service, request, body)
    if options.explain is not None:
        service.access.require(Role.FEEDBACK, request.bearer)
    reply = json_reply(
        await service.score(reading, "http", options.envelope(), options.threshold, options.explain)
    )
    service.observe(perf_counter() - began)
    return reply


async def score_batch(service: Service, request: Request) -> Reply:
    service.access.require(Role.SCORE, request.bearer)
    body = await request.body(service.settings.max_message_bytes)
    items = await service.sized(
        len(body),
        _questions,
        body,
        request.query,
        service.settings.max_batch_messages,
        partial(read_message, authserv_id=service.settings.authserv_id),
    )
    questions = [item for item in items if isinstance(item, Question)]
    if explained := sum(question.explain is not None for question in questions):
        service.access.require(Role.FEEDBACK, request.bearer)
        if explained > MAX_EXPLAINED_IN_BATCH:
            raise TooLargeError(f"a batch may explain at most {MAX_EXPLAINED_IN_BATCH} messages")
    verdicts, scoring = await service.score_all(questions)
    in_order = iter(verdicts)
    results = [next(in_order) if isinstance(item, Question) else error_body(item) for item in items]
    return json_reply({"results": results, "model_version": scoring.version, "revision": scoring.revision})


async def feedback(service: Service, request: Request) -> Reply:
    trusted = service.access.require(Role.FEEDBACK, request.bearer) == Role.ADMIN
    body = await request.body(service.settings.max_message_bytes)
    reading, options = await service.sized(len(body), _reported, service, request, body)
    reporter = options.reporter or ""
    return json_reply(
        await service.report(reading, options.label, reporter, trusted, options.decay, options.request_id)
    )


def _to_score(service: Service, request: Request, body: bytes) -> tuple[Reading, ScoreOptions]:
    if _is_json(request):
        sent = parsed(ScoreRequest, merged(request.query, json_object(body)))
        return _reading(sent, partial(read_message, authserv_id=service.settings.authserv_id)), sent
    options = parsed(ScoreOptions, request.query) if request.query_string else _NO_OPTIONS
    return partial(read_message, authserv_id=service.settings.authserv_id)(_checked(body)), options


def _reported(service: Service, request: Request, body: bytes) -> tuple[Reading, FeedbackOptions]:
    if _is_json(request):
        sent = parsed(FeedbackRequest, merged(request.query, json_object(body)))
        return _reading(
            sent,
            partial(read_reported, authserv_id=service.settings.authserv_id, is_spam=sent.label == "spam"),
        ), sent
    raw, options = _checked(body), parsed(FeedbackOptions, request.query)
    return read_reported(raw, service.settings.authserv_id, is_spam=options.label == "spam"), options


def _is_json(request: Request) -> bool:
    content_type = request.headers.get(b"content-type", b"").lower()
    return b"json" in content_type and content_type.partition(b";")[0].strip().endswith((b"/json", b"+json"))


def _checked(body: bytes) -> bytes:
    if not body:
        raise InvalidInputError("the message is empty: send it as the request's body")
    if body[:64].lstrip(b" \t\r\n\xef\xbb\xbf").startswith(b"{") and _is_json_object(body):
        raise InvalidInputError("the body is a JSON object: send it with `Content-Type: application/json`")
    return body


def _is_json_object(body: bytes) -> bool:
    try:
        json_object(body)
    except BayesgateError:
        return False
    return True


def _reading(message: Message, read: Reader) -> Reading:
    if message.text is not None:
        return read_text(message.text, message.subject, message.sender)
    return read(message.raw_base64 or (message.raw or "").encode())


def _questions(
    body: bytes, query: dict[str, Any], limit: int, read: Reader
) -> list[Question | BayesgateError]:
    batch = parsed(BatchRequest, merged(query, json_object(body)))
    if len(batch.messages) > limit:
        raise TooLargeError(f"the batch holds {len(batch.messages):,} messages, and the limit is {limit:,}")
    shared = batch.model_dump(include=set(ScoreOptions.model_fields), exclude_unset=True)
    return [_question(item, shared, read) for item in batch.messages]


def _question(item: Any, shared: dict[str, Any], read: Reader) -> Question | BayesgateError:
    if not isinstance(item, dict):
        return InvalidInputError("a message must be a JSON object with text or raw")
    try:
        request = parsed(ScoreRequest, shared | item)
    except InvalidInputError as refusal:
        return refusal
    return Question(_reading(request, read), request.envelope(), request.threshold, request.explain)
