"""The few numbers that a model keeps beside its rows."""

from typing import Annotated, Final

from pydantic import BaseModel, ConfigDict, Field

# Far above any real count, and low enough that no sum or ratio of counts can overflow.
LARGEST_COUNT: Final = 1e30
# A billionth. Below it the scale is moved into the counts, long before precision suffers.
LEAST_SCALE: Final = 2.0**-30

Count = Annotated[float, Field(ge=0, le=LARGEST_COUNT)]
ByClass = Annotated[list[Count], Field(min_length=2, max_length=2)]  # spam, then ham


class Totals(BaseModel):
    """Counts are stored undecayed: the true count is the stored one times `scale`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    scale: float = Field(1.0, ge=LEAST_SCALE, le=1)
    halvings: int = Field(0, ge=0, le=2**53)  # how often every stored count has been halved
    learned: int = Field(0, ge=0, le=2**53)  # reports so far, which time the sweeps
    prior: float = Field(0.5, gt=0, lt=1)
    unseen_idf: float = Field(1.0, ge=1, le=100)  # for tokens that training never saw
    messages: ByClass = [0.0, 0.0]
    tokens: ByClass = [0.0, 0.0]  # the first two columns, summed
    # Only the default scheme keeps the rest.
    errors: ByClass = [0.0, 0.0]  # how wrong the model was about each message, summed
    origin_messages: ByClass = [0.0, 0.0]  # as `messages` and `errors`, of those that told of their origin
    origin_errors: ByClass = [0.0, 0.0]
    stretched: Count = Field(0.0, exclude=True)  # tables of format 2 have it

    def counts(self) -> list[float]:
        """The stored counts that are not sums of the table's columns."""
        return [*self.messages, *self.errors, *self.origin_messages, *self.origin_errors]

    def set_counts(self, counts: list[float]) -> None:
        self.messages[:], self.errors[:] = counts[0:2], counts[2:4]
        self.origin_messages[:], self.origin_errors[:] = counts[4:6], counts[6:8]

    def multiply(self, factor: float) -> None:
        self.set_counts([count * factor for count in self.counts()])
