"""The routes that take mail or a table: /score, /score/batch, /feedback and /admin/models/import."""

import asyncio
import re
from functools import cache, partial
from time import perf_counter
from typing import Any, Final, Literal, NotRequired, TypeVar

import orjson
from typing_extensions import TypedDict

from bayesgate.errors import BayesgateError, InvalidInputError, TooLargeError
from bayesgate.http.request import MAX_VALUES, MailRequest, json_object
from bayesgate.http.routing import JSON, Endpoint, Error, MailRoute, error_body
from bayesgate.http.schemas import (
    SPAM_EXAMPLE,
    BatchRequest,
    FeedbackOptions,
    FeedbackRequest,
    Fields,
    Message,
    ScoreOptions,
    ScoreRequest,
    parsed,
)
from bayesgate.labels import Label
from bayesgate.ledger.intake import Report
from bayesgate.mail import Reading, read_text
from bayesgate.mail.message import with_ascii_headers
from bayesgate.runtime.access import Role
from bayesgate.runtime.service import Service
from bayesgate.scoring.verdict import Question, Verdict

Options = TypeVar("Options", bound=Fields)
Schema = type[Fields]

# Explaining takes milliseconds a message, during which the model must stand still.
MAX_EXPLAINED_IN_BATCH: Final = 100
_TURN_SECONDS: Final = 0.002  # of reading a batch, before other callers are served
RAW_MESSAGE: Final = {
    "text/plain": {"schema": {"type": "string"}, "example": f"Subject: Congratulations\n\n{SPAM_EXAMPLE}\n"}
}

# curl gives a form's content type to any body, so the body has to look like one too.
_ENCODED_FORM: Final = re.compile(rb"(?:text|raw|raw_base64|subject|from|label)=|[\w%.\[\]-]++=\S++\s*+\Z")
# Up to the start of any line before the first blank one.
_IN_HEAD: Final = rb"(?i)(?:\xef\xbb\xbf)?\s*+(?:[^\r\n]++(?>\r\n|\r|\n))*?"
_WRITTEN_BY_PROGRAMS: Final = re.compile(
    _IN_HEAD + rb"(?:received|return-path|message-id|mime-version|content-type|authentication-results"
    rb"|dkim-signature):"
)
# A line that the reader would drop as a header, though it is none of mail's.
_FORM_FIELD: Final = re.compile(
    _IN_HEAD + rb"(?!from |(?:from|to|b?cc|subject|date|sender|references|importance|priority|precedence"
    rb"|status|organization|user-agent|auto-submitted|[\w-]+-(?:to|id)"
    rb"|(?:x|list|resent|content|thread)-[\w-]+):)(?:[^\s:\0]++:|\S[^\r\n]*+(?>\r\n|\r|\n)(?:from|subject):)"
)
_FORM_BYTES: Final = 64 * 1024


class BatchResults(TypedDict):
    results: list[Verdict | Error]
    model_version: str
    revision: int


class Receipt(TypedDict):
    id: int
    status: Literal["learned", "duplicate", "relabelled", "held"]
    label: Label
    taught: Literal["site", "reporter", "nobody"]
    spam_probability_before: float
    spam_probability_after: float
    enforcing: bool
    model_version: str
    revision: int
    notice: NotRequired[str]


async def score_a_message(request: MailRequest) -> bytes:
    """With a `recipient` it is a delivery. Act on `action`, not on `label`."""
    service, role = request.service, request.require(Role.SCORE)
    body = await request.message()
    began = perf_counter()
    message, options = await service.sized(len(body), _sent, request, body, ScoreRequest, ScoreOptions)
    if options.explain is not None:
        request.require(Role.FEEDBACK)
    mail, envelope = await _mail_or_text(service, message), options.envelope(role is not None)
    verdict = await service.score(mail, "http", envelope, options.threshold, options.explain)
    service.recorder.latency(perf_counter() - began)
    return orjson.dumps(verdict)


async def score_a_batch(request: MailRequest) -> bytes:
    """All from one revision. A bad item gets an error in its place."""
    service, role = request.service, request.require(Role.SCORE)
    body = await request.message()
    items = await service.sized(len(body), _batch, request, body)
    valid = [item for item in items if isinstance(item, ScoreRequest)]
    if explained := sum(item.explain is not None for item in valid):
        request.require(Role.FEEDBACK)
        if explained > MAX_EXPLAINED_IN_BATCH:
            raise TooLargeError(f"a batch may explain at most {MAX_EXPLAINED_IN_BATCH} messages")
    questions, turn_began = [], perf_counter()
    for item in valid:
        mail, envelope = await _mail_or_text(service, item), item.envelope(role is not None)
        reading = await service.read(mail) if isinstance(mail, bytes) else mail
        questions.append(Question(reading, "http", envelope, item.threshold, item.explain))
        if perf_counter() - turn_began > _TURN_SECONDS:
            await asyncio.sleep(0)
            turn_began = perf_counter()
    verdicts, scoring = await service.score_all(questions)
    in_order = iter(verdicts)
    results = [next(in_order) if isinstance(item, ScoreRequest) else error_body(item) for item in items]
    return orjson.dumps({"results": results, "model_version": scoring.version, "revision": scoring.revision})


async def report_a_message(request: MailRequest) -> bytes:
    """The reply comes once the report is durable, and every worker of the node scores with it."""
    service, is_admin = request.service, request.require(Role.FEEDBACK) is Role.ADMIN
    body = await request.message()
    message, sent = await service.sized(len(body), _sent, request, body, FeedbackRequest, FeedbackOptions)
    mail = await _mail_or_text(service, message)
    reading = await service.read_reported(mail, sent.label == "spam") if isinstance(mail, bytes) else mail
    report = Report(reading, sent.label, sent.reporter or "", sent.decay, is_admin, sent.request_id)
    return orjson.dumps(await service.report(report))


async def import_a_table(request: MailRequest) -> bytes:
    """It is checked and kept as a new version, and does not go live."""
    request.require(Role.ADMIN)
    parsed(Fields, request.query)
    upload = partial(request.whole, request.service.settings.max_table_bytes)
    return orjson.dumps(await request.service.import_table(request.actor(), upload))


def _sent(
    request: MailRequest, body: bytes, as_json: type[Options], in_query: type[Options]
) -> tuple[Message | bytes, Options]:
    """The message and its options, whether it came as JSON or as the body itself."""
    content_type = request.fields.get(b"content-type", b"").partition(b";")[0].strip().lower()
    if content_type.endswith((b"/json", b"+json")):
        sent: Any = parsed(as_json, request.with_query(json_object(body)))
        return sent, sent
    if not body:
        raise InvalidInputError("the message is empty: send it as the request's body")
    if body[:64].lstrip(b" \t\r\n\xef\xbb\xbf").startswith(b"{") and _is_json_object(body):
        raise InvalidInputError("the body is a JSON object: send it with `Content-Type: application/json`")
    if content_type == b"multipart/form-data" or (
        content_type == b"application/x-www-form-urlencoded" and _ENCODED_FORM.match(body)
    ):
        raise InvalidInputError(
            'the body is an encoded form: send {"text": ...} as JSON, or the text as text/plain'
        )
    return body, parsed(in_query, request.query) if request.query else _no_options(in_query)


@cache
def _no_options(schema: Schema) -> Any:
    return parsed(schema, {})


def _is_json_object(body: bytes) -> bool:
    try:
        json_object(body)
    except BayesgateError:
        return False
    return True


async def _mail_or_text(service: Service, message: Message | bytes) -> bytes | Reading:
    """A raw message as it is, or the reading of a text."""
    if not isinstance(message, bytes):
        if message.text is not None:
            return await service.sized(
                len(message.text), read_text, message.text, message.subject, message.sender
            )
        message = message.raw_base64 or (message.raw or "").encode()
    # In a filled-in form, lines such as `Name: Bob` and `Message: Hello` would be dropped as headers.
    start = with_ascii_headers(message[:_FORM_BYTES])
    if _WRITTEN_BY_PROGRAMS.match(start) or not _FORM_FIELD.match(start):
        return message
    as_text = await service.read(b"From: \nSubject: \n\n" + with_ascii_headers(message))
    # So that rules hold if it is mail after all.
    return as_text._replace(address=(await service.read(message)).address)


def _batch(request: MailRequest, body: bytes) -> list[ScoreRequest | BayesgateError]:
    batch = parsed(BatchRequest, request.with_query(json_object(body)))
    if len(batch.messages) > (limit := request.service.settings.max_batch_messages):
        raise TooLargeError(f"the batch holds {len(batch.messages):,} messages, and the limit is {limit:,}")
    if isinstance(batch.recipient, list) and len(batch.recipient) * len(batch.messages) > MAX_VALUES:
        raise TooLargeError(f"the batch's messages have more than {MAX_VALUES:,} recipients in all")
    shared = batch.model_dump(include=set(ScoreOptions.model_fields), exclude_unset=True)
    return [_item(each, shared) for each in batch.messages]


def _item(sent: object, shared: dict[str, Any]) -> ScoreRequest | BayesgateError:
    if not isinstance(sent, dict):
        return InvalidInputError("a message must be a JSON object with text or raw")
    try:
        return parsed(ScoreRequest, shared | sent)
    except InvalidInputError as refusal:
        return refusal


def _route(
    path: str, endpoint: Endpoint, role: Role, as_json: Schema, in_query: Schema | None, gives: object
) -> MailRoute:
    """/docs comes from the models that check the input. With options in the query, the body may be raw."""
    schema = as_json.model_json_schema()
    options = in_query.model_json_schema()["properties"] if in_query else {}
    schema["required"] = [name for name in schema.get("required", ()) if name not in options]
    content = {JSON: {"schema": schema, "example": schema["examples"][0]}} | (RAW_MESSAGE if options else {})
    parameters = [
        {"name": name, "in": "query", "schema": each}
        | ({"example": each.pop("example")} if "example" in each else {})
        for name, each in options.items()
    ]
    takes = {"parameters": parameters, "requestBody": {"required": True, "content": content}}
    return MailRoute(path, endpoint, role, "mail", openapi_extra=takes, response_model=gives)


_TAKES_TABLE: Final = {"requestBody": {"required": True, "content": {JSON: {"schema": {"type": "object"}}}}}
ROUTES: Final = [
    _route("/score", score_a_message, Role.SCORE, ScoreRequest, ScoreOptions, Verdict),
    _route("/score/batch", score_a_batch, Role.SCORE, BatchRequest, None, BatchResults),
    _route("/feedback", report_a_message, Role.FEEDBACK, FeedbackRequest, FeedbackOptions, Receipt),
    MailRoute("/admin/models/import", import_a_table, Role.ADMIN, "versions", openapi_extra=_TAKES_TABLE),
]
