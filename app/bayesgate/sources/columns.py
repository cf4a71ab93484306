"""Decide which column of a table holds what.

Where none or two would fit, an InvalidInputError asks the user. The reader adds the file and the line.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from statistics import mode
from typing import Final

from bayesgate.errors import InvalidInputError
from bayesgate.sources.labels import Labels, plain, shown

# For each role, the usual names; those of a later group count only if no earlier one is there.
_NAMES: Final = {
    "label": (
        "label labels isspam spam spam/ham ham/spam spamorham spamlabel 标签 標籤 是否垃圾 是否垃圾邮件",
        "class category target type emailtype classification result tag v1 类别 分类 类型",
    ),
    "text": (
        "text body message content emailtext emailbody messagetext messagebody sms smstext msg "
        "内容 正文 文本 邮件内容 邮件正文 短信内容 內容",
        "email mail messages v2 邮件 短信",
    ),
    "subject": ("subject emailsubject 主题 邮件主题 主旨", "title 标题"),
    "from": ("from sender 发件人 寄件者",),
    "raw": ("raw",),
}
_ALL_NAMES: Final = frozenset(" ".join(chain(*_NAMES.values())).split())
_NUMBER_OR_EMPTY: Final = re.compile(r"[\d\s.,:/+-]*")


def is_header(row: Sequence[str], chosen: Mapping[str, str], labels: Labels) -> bool:
    """`spam` alone does not make a header: it is a label as well as a name."""
    names = _ALL_NAMES | {plain(name) for name in chosen.values() if not name.isdecimal()}
    cells = [cell for cell in row if cell.strip()]
    return len(cells) > 1 and any(plain(cell) in names and labels.is_spam(cell) is None for cell in cells)


def find_columns(
    header: list[str] | None, sample: list[list[str]], chosen: Mapping[str, str], labels: Labels
) -> dict[str, int]:
    """The position of each role that the table has. `chosen` holds the user's names or numbers."""
    width = len(header) if header else mode(map(len, sample))
    columns = {role: _chosen(role, name, header, width) for role, name in chosen.items()}
    unchosen = (at for at in range(width) if at not in columns.values())
    free = {at: [row[at] for row in sample if at < len(row)] for at in unchosen}  # each column's cells

    def take(role: str, candidates: list[int]) -> None:
        columns[role] = _only(role, candidates, header)
        del free[columns[role]]

    for role, groups in _NAMES.items():
        for names in map(str.split, groups):
            named = [at for at in free if header and plain(header[at]) in names]
            if named and role not in columns:
                take(role, named)
    if "label" not in columns:
        # Under an unknown name, 0 and 1 may answer any question, `is_ham` for one.
        take("label", [at for at in free if _holds_labels(free[at], labels, needs_words=bool(header))])
    if "text" not in columns and "raw" not in columns:
        wordy = [at for at in free if not all(map(_NUMBER_OR_EMPTY.fullmatch, free[at]))]
        if wordy or "subject" not in columns:
            take("text", wordy)
    if "text" in columns and "raw" in columns:
        if ("text" in chosen) == ("raw" in chosen):
            both = _listed([columns["text"], columns["raw"]], header)
            raise InvalidInputError(f"the message could be in {both}; give --text-column or --raw-column")
        del columns["raw" if "text" in chosen else "text"]
    return columns


def _chosen(role: str, name: str, header: Sequence[str] | None, width: int) -> int:
    if matches := [column for column, cell in enumerate(header or ()) if plain(cell) == plain(name)]:
        return _only(role, matches, header)
    if name.isdecimal() and 1 <= int(name) <= width:
        return int(name) - 1
    raise InvalidInputError(f"--{role}-column {shown(name)} is not among {_listed(range(width), header)}")


def _holds_labels(cells: Sequence[str], labels: Labels, needs_words: bool) -> bool:
    """Half is enough, so that a misspelt label is reported as that, with its line."""
    known = [cell for cell in cells if labels.is_spam(cell) is not None]
    if needs_words and not any(plain(cell) in ("spam", "ham") for cell in known):
        return False
    return bool(known) and 2 * len(known) >= len(cells)


def _only(role: str, candidates: Sequence[int], header: Sequence[str] | None) -> int:
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        listed = _listed(candidates, header)
        raise InvalidInputError(f"the {role} column is ambiguous: {listed}; choose one with --{role}-column")
    among = f" among {_listed(range(len(header)), header)}" if header else ""
    spellings = ", and its values with --spam-label and --ham-label" if role == "label" else ""
    raise InvalidInputError(f"found no {role} column{among}; name it with --{role}-column{spellings}")


def _listed(columns: Sequence[int], header: Sequence[str] | None) -> str:
    return ", ".join(shown(header[column]) if header else f"column {column + 1}" for column in columns[:20])
