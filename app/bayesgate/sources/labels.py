"""The ways in which people spell `spam` and `ham`. An unknown spelling is never guessed at."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Final

from bayesgate.errors import InvalidInputError
from bayesgate.sources.text_files import TextFile

_SPAM: Final = "spam junk spammy phishing phishingemail 垃圾 垃圾邮件 垃圾短信 垃圾郵件"
_HAM: Final = (
    "ham notspam nonspam nospam notjunk legit legitimate normal good clean safe safeemail "
    "正常 正常邮件 正常短信 正常郵件 非垃圾 非垃圾邮件"
)
# These answer "is it spam?". -1 is missing on purpose: data sets use it for either class.
_YES: Final = "1 true yes y 是"
_NO: Final = "0 false no n 否"


def plain(cell: str) -> str:
    """A label or a column name without what varies in typing: case, width, spaces, quotes, `.0`."""
    folded = unicodedata.normalize("NFKC", cell).casefold()
    return re.sub(r"[\s_'\"\u200b]|(?<=\w)-|(?<=\d)[.,]0+(?:e\+00)?\s*$", "", folded)


def shown(cell: str) -> str:
    """A cell as an error quotes it: short, since a misplaced one may be a whole message."""
    return repr(cell if len(cell) <= 24 else cell[:24] + "...")


def _meaning(words: Iterable[str], is_spam: bool) -> dict[str, bool]:
    return dict.fromkeys(map(plain, words), is_spam)


class Labels:
    def __init__(self, spam: Iterable[str] = (), ham: Iterable[str] = ()) -> None:
        own_spam, own_ham = _meaning(spam, True), _meaning(ham, False)
        if both := own_spam.keys() & own_ham.keys():
            raise InvalidInputError(f"{shown(min(both))} is given as both --spam-label and --ham-label")
        own = own_spam | own_ham
        answers = _meaning(_YES.split(), True) | _meaning(_NO.split(), False)
        # Once 0 means spam, 1 cannot be taken to mean it too.
        if any(answers.get(word, is_spam) != is_spam for word, is_spam in own.items()):
            answers = {}
        self._meanings = answers | _meaning(_SPAM.split(), True) | _meaning(_HAM.split(), False) | own

    def is_spam(self, cell: str) -> bool | None:
        """None for a cell that is no label."""
        if cell in self._meanings:
            return self._meanings[cell]
        return self._meanings.get(plain(cell)) if len(cell) < 100 else None

    def read(self, cell: str, file: TextFile, line: int) -> bool:
        """As `is_spam`, for a cell that must be a label."""
        if (is_spam := self.is_spam(cell)) is None:
            unknown = f"unknown label {shown(cell)}; say what it means with --spam-label or --ham-label"
            raise file.error(line, unknown if cell.strip() else "the label is missing")
        return is_spam
