"""Every refusal that a caller can meet. Messages name the cause and never quote mail."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar


class BayesgateError(Exception):
    """A refusal. `facts` are figures that a program may want beside the message."""

    status: ClassVar[int] = 500
    code: ClassVar[str] = "internal_error"

    def __init__(self, message: str, facts: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.facts = facts or {}


class UnauthorizedError(BayesgateError):
    status, code = 401, "unauthorized"


class ForbiddenError(BayesgateError):
    status, code = 403, "forbidden"


class NotFoundError(BayesgateError):
    status, code = 404, "not_found"


class ConflictError(BayesgateError):
    status, code = 409, "conflict"


class TooLargeError(BayesgateError):
    status, code = 413, "too_large"


class InvalidInputError(BayesgateError):
    status, code = 422, "invalid_input"


class BadTableError(InvalidInputError):
    """A count table that is damaged, or in a format newer than this release reads."""

    code = "bad_table"


class UnavailableError(BayesgateError):
    """Cannot be done now, but may work later: a full disk, an absent database, too much load."""

    status, code = 503, "unavailable"


def describe_problems(problems: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's first few complaints in one line, without the input that it would echo."""
    described = []
    for problem in problems[:5]:
        place = ".".join(str(part)[:40] for part in problem["loc"])
        described.append(f"{place}: {problem['msg']}" if place else problem["msg"])
    return "; ".join(described)


class DiskFullError(UnavailableError):
    """There is no room to write. Nothing was changed."""


class DamagedStoreError(UnavailableError):
    """The ledger is missing or cannot be read. The message says how to recover."""
