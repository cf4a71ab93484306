"""The two classes. Wherever they stand side by side, spam comes first."""

from typing import Final, Literal

Label = Literal["spam", "ham"]
Effect = Literal["allow", "block"]  # of a rule, which overrules the class

SPAM: Final = 0
HAM: Final = 1
LABELS: Final[tuple[Label, Label]] = ("spam", "ham")


def label_of(is_spam: bool | None) -> Label:
    return "spam" if is_spam else "ham"


def side_of(is_spam: bool) -> int:
    """The class's place in a pair of counts."""
    return SPAM if is_spam else HAM
