"""One JSON object a line on standard error. Mail text never goes here, and logging never fails."""

import os
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson

from bayesgate.errors import BayesgateError


def log(event: str, **fields: Any) -> None:
    with suppress(OSError, TypeError):  # a full disk or an odd name must not stop scoring
        record = {"time": datetime.now(UTC), "event": event, **fields}
        write_line(orjson.dumps(record, default=str, option=orjson.OPT_APPEND_NEWLINE))


def write_line(line: bytes) -> None:
    os.write(2, line)  # one write, so that the lines of several processes never mix


def log_fault(error: BaseException) -> None:
    """Say where a bug struck. The exception's message is left out, since it may quote mail."""
    frames = traceback.extract_tb(error.__traceback__)
    log("fault", type=type(error).__name__, at=[f"{frame.filename}:{frame.lineno}" for frame in frames])


def as_refusal(error: Exception) -> BayesgateError:
    """What to tell a caller. Anything but a refusal is a bug, and is logged."""
    if isinstance(error, BayesgateError):
        return error
    log_fault(error)
    return BayesgateError("a fault in bayesgate: its log says where")
