"""Describe the bare routes, which FastAPI does not see, and the errors of all."""

from typing import Any, Final, Literal, NotRequired

from pydantic import BaseModel, TypeAdapter
from typing_extensions import TypedDict

from bayesgate.http.schemas import (
    SPAM_EXAMPLE,
    BatchRequest,
    FeedbackOptions,
    FeedbackRequest,
    ScoreOptions,
    ScoreRequest,
)
from bayesgate.labels import Label
from bayesgate.scoring.verdict import Verdict

_REFERENCE: Final = "#/components/schemas/{model}"
_RAW_MESSAGE: Final = {
    "schema": {"type": "string"},
    "example": f"Subject: Congratulations\n\n{SPAM_EXAMPLE}\n",
}
_IN_QUERY: Final = {"label": {"example": "spam", "description": "Needed here or in the JSON body."}}


class Error(TypedDict):
    error: str
    detail: str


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


def complete_openapi(document: dict[str, Any]) -> dict[str, Any]:
    schemas = document["components"]["schemas"]

    def json_of(shape: Any) -> dict[str, Any]:
        schema = TypeAdapter(shape).json_schema(ref_template=_REFERENCE)
        schemas.update(schema.pop("$defs", {}))
        example = {"example": schema["examples"][0]} if "examples" in schema else {}
        return {"application/json": {"schema": schema, **example}}

    def posting(summary: str, tag: str, takes: dict[str, Any], gives: Any, **more: Any) -> dict[str, Any]:
        operation = {
            "summary": summary,
            "tags": [tag],
            "security": [{"token": []}],
            "requestBody": {"required": True, "content": takes},
            "responses": {"200": {"description": "Done", "content": json_of(gives)}},
        }
        return {"post": operation | more}

    report = json_of(FeedbackRequest)
    del report["application/json"]["schema"]["required"]  # the label may be in the query
    raw = {"text/plain": _RAW_MESSAGE}
    document["paths"] = {
        "/score": posting(
            "Score a message",
            "mail",
            json_of(ScoreRequest) | raw,
            Verdict,
            parameters=_in_query(ScoreOptions),
        ),
        "/score/batch": posting("Score many, from one revision", "mail", json_of(BatchRequest), BatchResults),
        "/feedback": posting(
            "Report a message",
            "mail",
            report | raw,
            Receipt,
            parameters=_in_query(FeedbackOptions),
        ),
        "/admin/models/import": posting(
            "Import a table", "versions", json_of(dict[str, Any]), dict[str, Any]
        ),
        **document["paths"],
    }
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = {"description": "Refused", "content": json_of(Error)}
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    return document


def _in_query(options: type[BaseModel]) -> list[dict[str, Any]]:
    properties = options.model_json_schema()["properties"]
    return [
        {"name": name, "in": "query", "schema": schema, **_IN_QUERY.get(name, {})}
        for name, schema in properties.items()
    ]
