"""What requests may hold. An unknown field is refused: a mistyped `dry_run` must not run for real."""

from collections.abc import Mapping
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

from bayesgate.errors import InvalidInputError, describe_problems
from bayesgate.labels import Label
from bayesgate.names import MAX_NAME_LENGTH
from bayesgate.senders.envelope import MOST_RECIPIENTS, Envelope
from bayesgate.settings import Probability

SPAM_EXAMPLE: Final = "You have won a cash prize! Click here to claim your money now."

# The standard library takes longer to decode a message than bayesgate takes to score it.
Base64Bytes = Annotated[bytes, AfterValidator(lambda encoded: pybase64.b64decode(encoded))]
EnvelopeText = Annotated[str, Field(max_length=320)]
Address = Annotated[EnvelopeText, Field(min_length=1)]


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
    recipient: Annotated[list[Address], Field(max_length=MOST_RECIPIENTS)] | Address | None = Field(
        None, description="Whom the message is for, one or several. This makes it a delivery."
    )
    mail_from: EnvelopeText = Field("", description="A delivery's envelope sender.")
    client_ip: EnvelopeText = Field("", description="The host that a delivery came from.")
    queue_id: EnvelopeText = Field("", description="The mail server's name for a delivery.")

    def envelope(self, trusted: bool) -> Envelope | None:
        if not self.recipient:
            return None
        recipients = (self.recipient,) if isinstance(self.recipient, str) else tuple(self.recipient)
        return Envelope(recipients, self.mail_from, self.client_ip, self.queue_id, trusted=trusted)


class ScoreRequest(Message, ScoreOptions):
    model_config = _example(subject="Congratulations", text=SPAM_EXAMPLE)


class BatchRequest(ScoreOptions):
    model_config = _example(messages=[{"text": SPAM_EXAMPLE}, {"text": "Is lunch at noon still on?"}])

    messages: list[Any] = Field(description="Each as the JSON body of /score.")


class FeedbackOptions(Fields):
    label: Annotated[Label, BeforeValidator(lambda each: each.lower() if isinstance(each, str) else each)] = (
        Field(description="Needed in the query or in the JSON body.", json_schema_extra={"example": "spam"})
    )
    reporter: str | None = Field(None, max_length=MAX_NAME_LENGTH)
    decay: float | None = Field(None, description="In place of the policy's.")
    request_id: Annotated[str, Field(pattern=r"^[!-~]{1,128}$")] | None = Field(
        None, description="A retry with the same id never adds a second report."
    )


class FeedbackRequest(Message, FeedbackOptions):
    # The example leaves the label to the query, where /docs has a menu for it.
    model_config = _example(text=SPAM_EXAMPLE)
