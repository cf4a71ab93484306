"""What requests may hold. An unknown field is refused: a mistyped `dry_run` must not run for real."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Final, Literal, Self, TypeVar

import pybase64
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from bayesgate.admin import reports
from bayesgate.admin.reports import Selection, Status
from bayesgate.errors import InvalidInputError, describe_problems
from bayesgate.labels import Label
from bayesgate.names import MAX_NAME_LENGTH
from bayesgate.senders.envelope import Envelope
from bayesgate.settings import Probability

SPAM_EXAMPLE: Final = "You have won a cash prize! Click here to claim your money now."

Reporter = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
Revision = Annotated[int, Field(ge=0, lt=2**63)]
# The standard library takes longer to decode a message than bayesgate takes to score it.
Base64Bytes = Annotated[bytes, AfterValidator(lambda encoded: pybase64.b64decode(encoded))]
EnvelopeText = Annotated[str, Field(max_length=320)]
Address = Annotated[EnvelopeText, Field(min_length=1)]
Top = Annotated[int, Field(ge=1, le=1_000)]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")


Parsed = TypeVar("Parsed", bound=Fields)


def parsed(schema: type[Parsed], values: Mapping[str, Any]) -> Parsed:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise InvalidInputError(describe_problems(error.errors())) from None


def _example(**values: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [values]})


class Message(Fields):
    """One of `text`, `raw` and `raw_base64`."""

    text: str | None = Field(None, description="The body as a reader sees it.")
    subject: str = ""
    sender: str = Field("", alias="from")
    raw: str | None = Field(None, description="A whole message, headers included.")
    raw_base64: Base64Bytes | None = Field(None, description="A whole message in base64, if it is not UTF-8.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.text, self.raw, self.raw_base64).count(None) != 2:
            raise ValueError("give exactly one of text, raw and raw_base64")
        if self.text is None and (self.subject or self.sender):
            raise ValueError("subject and from go with text; a raw message has its own")
        if not (self.text or self.subject or self.raw or self.raw_base64):
            raise ValueError("the message is empty")
        return self


class ScoreOptions(Fields):
    threshold: Probability | None = Field(None, description="In place of the policy's.")
    explain: Annotated[int, Field(ge=0)] | Literal["all"] | None = Field(
        None, description="How many tokens to show, or `all`. Needs the feedback token."
    )
    recipient: list[Address] | Address | None = Field(
        None, description="Whom the message is for, one or several. This makes it a delivery."
    )
    mail_from: EnvelopeText = Field("", description="A delivery's envelope sender.")
    client_ip: EnvelopeText = Field("", description="The host that a delivery came from.")
    queue_id: EnvelopeText = Field("", description="The mail server's name for a delivery.")

    def envelope(self) -> Envelope | None:
        if not self.recipient:
            return None
        recipients = (self.recipient,) if isinstance(self.recipient, str) else tuple(self.recipient)
        return Envelope(recipients, self.mail_from, self.client_ip, self.queue_id, trusted=True)


class ScoreRequest(Message, ScoreOptions):
    model_config = _example(subject="Congratulations", text=SPAM_EXAMPLE)


class BatchRequest(ScoreOptions):
    model_config = _example(messages=[{"text": SPAM_EXAMPLE}, {"text": "Is lunch at noon still on?"}])

    messages: list[Any] = Field(description="Each as the JSON body of /score.")


class FeedbackOptions(Fields):
    label: Annotated[Label, BeforeValidator(lambda label: label.lower() if isinstance(label, str) else label)]
    reporter: Reporter | None = None
    decay: float | None = Field(None, description="In place of the policy's.")
    request_id: Annotated[str, Field(pattern=r"^[!-~]{1,128}$")] | None = Field(
        None, description="A retry with the same id never adds a second report."
    )


class FeedbackRequest(Message, FeedbackOptions):
    # The example leaves the label to the query, where /docs has a menu for it.
    model_config = _example(text=SPAM_EXAMPLE)


class PriorRequest(Fields):
    model_config = _example(spam_prior=0.4)

    spam_prior: float = Field(description="Above 0 and below 1.")


class PolicyPatch(Fields):
    model_config = _example(threshold=0.8)

    threshold: float | None = Field(None, description="null sets it from the site's good mail.")
    false_positive_budget: float | None = Field(
        None, description="The share of good mail that may be flagged."
    )
    block_threshold: float | Literal["auto"] | None = Field(None, description="null turns blocking off.")
    decay: float | None = None
    shadow: bool | None = None
    learning: bool | None = None
    self_learning: bool | None = None
    dry_run: bool = False


class DecayRequest(Fields):
    model_config = _example(factor=0.9)

    factor: float = Field(description="Above 0, and at most 1.")


class WhichReports(Fields):
    reporter: Reporter | None = Field(None, description="Empty for the reports that name none.")
    since: datetime | None = Field(None, description="ISO 8601 or Unix seconds; UTC unless it says.")
    until: datetime | None = None
    id: Revision | None = None
    status: Status | None = None

    def selection(self) -> Selection:
        return reports.selecting(self.reporter, self.since, self.until, self.id, self.status)


class BulkChange(WhichReports):
    model_config = _example(reporter="postmaster@example.com", dry_run=True)

    dry_run: bool = False


class Page(Fields):
    limit: Top = 100
    before: Revision | None = Field(None, description="The `next_before` of the page above.")


class ReportsPage(WhichReports, Page):
    pass
