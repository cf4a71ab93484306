"""All that a table's file says before its counts, in this format or brought up from an older one.

Reading it needs no compiled code. A table that is damaged or too new raises BadTableError.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, BinaryIO, Final

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bayesgate.errors import BadTableError, InvalidInputError, describe_problems
from bayesgate.mail import READER_VERSION
from bayesgate.model.settings import MOST_ROWS, SCHEME_VERSION, ModelSettings
from bayesgate.tokens import TOKENIZER_VERSION

FORMAT: Final = 3
BLOCKS_OPEN: Final = b',"blocks":[\n'
BLOCKS_CLOSE: Final = b"],"
# Far above any real count, and low enough that no sum or ratio of counts can overflow.
LARGEST_COUNT: Final = 1e30
# A billionth. Below it the scale is moved into the counts, long before precision suffers.
LEAST_SCALE: Final = 2.0**-30

Count = Annotated[float, Field(ge=0, le=LARGEST_COUNT)]


class Totals(BaseModel):
    """Counts are stored undecayed: the true count is the stored one times `scale`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    scale: float = Field(1.0, ge=LEAST_SCALE, le=1)
    halvings: int = Field(0, ge=0, le=2**53)  # how often every stored count has been halved
    learned: int = Field(0, ge=0, le=2**53)  # reports so far, which time the sweeps
    prior: float = Field(0.5, gt=0, lt=1)
    unseen_idf: float = Field(1.0, ge=1, le=100)  # for tokens that training never saw


class StoredTotals(Totals):
    """With the sums, as a table's file has them."""

    messages: tuple[Count, Count] = (0.0, 0.0)
    tokens: tuple[Count, Count] = (0.0, 0.0)  # the first two columns, summed
    # Only the default scheme keeps the rest.
    errors: tuple[Count, Count] = (0.0, 0.0)  # how wrong the model was about each message, summed
    origin_messages: tuple[Count, Count] = (0.0, 0.0)  # of the messages that told of their origin
    origin_errors: tuple[Count, Count] = (0.0, 0.0)
    stretched: Count = 0.0  # tables of format 2 have it


class Versions(BaseModel):
    """Of the rules that were in force when a table was written."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    reader: int = Field(ge=1)
    tokenizer: int = Field(ge=1)
    scheme: int = Field(ge=1)


VERSIONS: Final = Versions(reader=READER_VERSION, tokenizer=TOKENIZER_VERSION, scheme=SCHEME_VERSION)


class TableHead(BaseModel):
    """`format` and `versions` stay those of the file; the rest is as this release needs it."""

    model_config = ConfigDict(extra="forbid")

    format: int
    versions: Versions = Versions(reader=1, tokenizer=1, scheme=1)  # format 1 recorded none
    settings: ModelSettings
    size: int
    totals: StoredTotals
    provenance: dict[str, Any]
    state: dict[str, Any] | None


def _from_format_1(head: TableHead) -> None:
    settings, totals = head.settings, head.totals
    defaults = ModelSettings.for_scheme(settings.scheme).tokens
    tokens = settings.tokens.model_copy(update=defaults.model_dump(include={"origin", "hidden_text"}))
    head.settings = settings.model_copy(update={"tokens": tokens, "length_power": 0.6, "subject_share": 0.0})
    # Errors were not summed. Equal sums change no weight, and these are of about the usual size.
    totals.errors = (2 * math.sqrt(sum(totals.messages) / totals.scale),) * 2


def read_head(stream: BinaryIO, name: str) -> TableHead:
    """The counts are not read, so the checksum is not checked. `name` is how errors refer to the table."""
    with refusing_table(name):
        return parse(stream)[0]


@contextmanager
def refusing_table(name: str) -> Iterator[None]:
    """Turn whatever is wrong with a table into one error that names it."""
    try:
        yield
        return
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        cause = "it is cut short, or is not valid JSON"
    except ValidationError as error:
        cause = describe_problems(error.errors())
    except InvalidInputError as error:
        cause = str(error)
    raise BadTableError(f"the table {name} cannot be used: {cause}")


def parse(stream: BinaryIO) -> tuple[TableHead, dict[str, Any], Iterable[Any], dict[str, Any]]:
    """The head, checked and as written; the blocks; and the checksum, which is there once those are read."""
    first = stream.readline().removeprefix(b"\xef\xbb\xbf")
    by_line = first.startswith(b'{"format":') and first.endswith(BLOCKS_OPEN)
    head = orjson.loads(first.removesuffix(BLOCKS_OPEN) + b"}" if by_line else first + stream.read())
    require(isinstance(head, dict) and type(head.get("format")) is int, "it has no format number")
    require(head["format"] <= FORMAT, f"its format, {head['format']}, is newer than this release reads")
    require(head["format"] >= 1, "its format number is not valid")
    ending = {} if by_line else {"checksum": head.pop("checksum", None)}
    blocks = _blocks_by_line(stream, ending) if by_line else head.pop("blocks", None)
    require(by_line or isinstance(blocks, list), "it has no list of blocks")
    return _checked(head), head, blocks, ending


def _blocks_by_line(stream: BinaryIO, ending: dict[str, Any]) -> Iterator[Any]:
    while not (line := stream.readline()).startswith(BLOCKS_CLOSE):
        yield orjson.loads(line.removeprefix(b","))
    ending.update(orjson.loads(b"{" + line.removeprefix(BLOCKS_CLOSE) + stream.read()))


def _checked(written: dict[str, Any]) -> TableHead:
    require(written["format"] == 1 or "versions" in written, "it does not say which versions made it")
    head = TableHead.model_validate(written)
    require(0 <= head.size <= MOST_ROWS, f"its size must be from 0 to {MOST_ROWS:,} tokens")
    for part, version in head.versions:
        require(
            version <= getattr(VERSIONS, part), f"its {part}, version {version}, is newer than this release's"
        )
    if head.format == 1:
        _from_format_1(head)
    if head.format <= 2:
        head.settings = head.settings.model_copy(update={"free_tokens_acquit": True})
    return head


def require(condition: bool, cause: str) -> None:
    if not condition:
        raise InvalidInputError(cause)
