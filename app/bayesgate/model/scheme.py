"""What a scheme provides: how a table's counts become evidence, and how a message changes them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesgate.model.settings import ModelSettings
from bayesgate.model.table import Floats, Rows, Table
from bayesgate.model.totals import Totals
from bayesgate.tokens import Tokens
from bayesgate.tuning import SCHEME

# A plain tuple of the numbers in `Amounts`, as it is stored.
Lesson = tuple[float, ...]


class Amounts(NamedTuple):
    """What a message added to a table, in stored units. A lesson of format 1 has only the first four."""

    messages: float
    each: float  # to each token's count, times its value
    error: float  # to each token's count of errors
    halvings: int  # the table's, at the time
    tokenizer: int = 1
    scheme: int = 1
    stretch_error: float = 0.0  # more errors for the fields, and for the body from `start` to `end`
    start: int = 0
    end: int = 0

    @classmethod
    def of(cls, lesson: Sequence[Any]) -> "Amounts":
        return cls(*lesson)

    def times(self, factor: float) -> "Amounts":
        return self._replace(
            messages=self.messages * factor,
            each=self.each * factor,
            error=self.error * factor,
            stretch_error=self.stretch_error * factor,
        )


class View(NamedTuple):
    """A table as scoring sees it."""

    slots: Rows
    keys: NDArray[np.uint64]
    counts: Floats
    salt: int
    figures: Floats  # what `Scheme.figures` gave


# The log odds of spam without the prior; then the log odds, start and end of the body's worst stretch.
Weighed = tuple[float, float, int, int]


class Scheme(ABC):
    columns: ClassVar[tuple[str, ...]] = ("spam", "ham")
    decaying_columns: ClassVar[int] = 2  # so many, from the first, are counts
    counts_presence: ClassVar[bool] = False  # the first two columns count messages, and not occurrences
    learns_by_scoring: ClassVar[bool] = False
    tuning = SCHEME

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings

    @abstractmethod
    def figures(self, table: Table, totals: Totals, size: int) -> tuple[float, ...]:
        """All that scoring needs to know of the table as a whole."""

    @abstractmethod
    def weigh(self, view: View, tokens: Tokens, rows: Rows, weights: Floats, above: float) -> Weighed:
        """Also sets `rows` to each token's row or -1, and for evidence `above`, `weights` to its share."""

    @abstractmethod
    def token_weights(self, view: View, keys: NDArray[np.uint64], rows: Rows) -> Floats:
        """The log odds of one occurrence of each token, whatever message it is in."""

    def errors(self, tokens: Tokens, side: int, weighed: Weighed, prior: float) -> tuple[float, float]:
        """How wrong the model was about a message and about its worst stretch, from 0 to 1."""
        return 0.0, 0.0

    def prepare(self, table: Table, totals: Totals, tokens: Tokens, rows: Rows) -> float:
        """Make the rows ready for a message, and give what its tokens' values are to be divided by."""
        return 1.0

    @abstractmethod
    def count(
        self, table: Table, totals: Totals, tokens: Tokens, rows: Rows, side: int, amounts: Amounts
    ) -> int:
        """Add the amounts, which may be negative. Returns the change in the rows that are occupied."""
