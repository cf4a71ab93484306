"""Decide which column of a table holds what. Where two would fit, the user is asked."""

import re
from collections.abc import Mapping, Sequence
from statistics import mode
from typing import Final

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
_ALL_NAMES: Final = frozenset(
    name for groups in _NAMES.values() for names in groups for name in names.split()
)
_NUMBER_OR_EMPTY: Final = re.compile(r"[\d\s.,:/+-]*")

Rows = Sequence[Sequence[str]]


class ColumnError(Exception):
    """The reader adds the file and the line."""


def is_header(row: Sequence[str], chosen: Mapping[str, str], labels: Labels) -> bool:
    """`spam` alone does not make a header: it is a label as well as a name."""
    names = _ALL_NAMES | {plain(name) for name in chosen.values() if not name.isdecimal()}
    cells = [cell for cell in row if cell.strip()]
    return len(cells) > 1 and any(plain(cell) in names and labels.is_spam(cell) is None for cell in cells)


def find_columns(
    header: Sequence[str] | None, sample: Rows, chosen: Mapping[str, str], labels: Labels
) -> dict[str, int]:
    """The position of each role that the table has. `chosen` holds the user's names or numbers."""
    width = len(header) if header else mode(map(len, sample))
    columns = {role: _chosen(role, name, header, width) for role, name in chosen.items()}
    if header:
        for role in _NAMES:
            if role not in columns and (named := _named(role, header, columns)) is not None:
                columns[role] = named
    free = [column for column in range(width) if column not in columns.values()]
    if "label" not in columns:
        # Under an unknown name, 0 and 1 may answer any question, `is_ham` for one.
        fitting = [column for column in free if _holds_labels(_cells(sample, column), labels, bool(header))]
        columns["label"] = _only("label", fitting, header)
        free.remove(columns["label"])
    if "text" not in columns and "raw" not in columns:
        wordy = [
            column for column in free if not all(map(_NUMBER_OR_EMPTY.fullmatch, _cells(sample, column)))
        ]
        if wordy or "subject" not in columns:
            columns["text"] = _only("text", wordy, header)
    if "text" in columns and "raw" in columns:
        _choose_body(columns, chosen, header)
    return columns


def _chosen(role: str, name: str, header: Sequence[str] | None, width: int) -> int:
    matches = [column for column, cell in enumerate(header or ()) if plain(cell) == plain(name)]
    if matches:
        return _only(role, matches, header)
    if name.isdecimal() and 1 <= int(name) <= width:
        return int(name) - 1
    raise ColumnError(f"--{role}-column {shown(name)} is not among {_listed(range(width), header)}")


def _named(role: str, header: Sequence[str], taken: Mapping[str, int]) -> int | None:
    for names in map(str.split, _NAMES[role]):
        matches = [i for i, cell in enumerate(header) if plain(cell) in names and i not in taken.values()]
        if matches:
            return _only(role, matches, header)
    return None


def _choose_body(columns: dict[str, int], chosen: Mapping[str, str], header: Sequence[str] | None) -> None:
    if ("text" in chosen) == ("raw" in chosen):
        both = _listed([columns["text"], columns["raw"]], header)
        raise ColumnError(f"the message could be in {both}; give either --text-column or --raw-column")
    del columns["raw" if "text" in chosen else "text"]


def _cells(sample: Rows, column: int) -> list[str]:
    return [row[column] for row in sample if column < len(row)]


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
        raise ColumnError(f"the {role} column is ambiguous: {listed}; choose one with --{role}-column")
    among = f" among {_listed(range(len(header)), header)}" if header else ""
    spellings = ", and its values with --spam-label and --ham-label" if role == "label" else ""
    raise ColumnError(f"found no {role} column{among}; name it with --{role}-column{spellings}")


def _listed(columns: Sequence[int], header: Sequence[str] | None) -> str:
    return ", ".join(shown(header[column]) if header else f"column {column + 1}" for column in columns[:20])
