"""The few numbers that a model keeps beside its rows.

Counts are stored undecayed: the true count is the stored one times `scale`.
"""

from typing import Annotated, Final

from pydantic import BaseModel, ConfigDict, Field

# Far above any real count, and low enough that no sum or ratio of counts can overflow.
LARGEST_COUNT: Final = 1e30
# A billionth. Below it the scale is moved into the counts, long before precision suffers.
LEAST_SCALE: Final = 2.0**-30

# The rows of `Table.sums`, which has a column for each class.
SUMS: Final = ("tokens", "messages", "errors", "origin_messages", "origin_errors")
TOKENS, MESSAGES, ERRORS, ORIGIN_MESSAGES, ORIGIN_ERRORS = range(len(SUMS))

Count = Annotated[float, Field(ge=0, le=LARGEST_COUNT)]


class Totals(BaseModel):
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
