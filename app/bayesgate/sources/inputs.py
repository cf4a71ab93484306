"""All the labelled mail that one command was given, as one stream."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Final

from bayesgate.errors import InvalidInputError
from bayesgate.sources.compression import without_suffix
from bayesgate.sources.folders import Walk
from bayesgate.sources.items import Item, MailFile
from bayesgate.sources.labels import Labels
from bayesgate.sources.tables import Table
from bayesgate.sources.text_files import TextFile

_MOST_NAMES: Final = 20
_INDEX_LINE: Final = re.compile(r'"?([^\s,;"]+)"?[\s,;]+"?(.+?)"?')


@dataclass(frozen=True)
class Inputs:
    """Refuses to exist without input or with a path that is not there: a typo must not halve a model."""

    spam: Sequence[list[str]] = ()  # for each pattern, its paths
    ham: Sequence[list[str]] = ()
    indexes: Sequence[str] = ()
    tables: Sequence[str] = ()
    labels: Labels = field(default_factory=Labels)
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None

    def __post_init__(self) -> None:
        if not self._paths:
            raise InvalidInputError("no mail was given: use --spam and --ham, --index or --csv")
        for path in self._paths:
            if not os.path.exists(path):
                raise InvalidInputError(f"{path}: no such file or folder")

    @property
    def _paths(self) -> list[str]:
        return list(chain(*self.spam, *self.ham, self.indexes, self.tables))

    @property
    def names(self) -> list[str]:
        """For provenance, which travels with an exported table: no full paths."""
        given = {os.path.basename(os.path.abspath(path)) for path in self._paths}
        names = sorted(name.encode(errors="replace").decode() for name in given)
        more = len(names) - _MOST_NAMES
        return [*names[:_MOST_NAMES], f"and {more:,} more"] if more > 0 else names

    @property
    def in_arrival_order(self) -> bool:
        return len(self.indexes) == len(self._paths) == 1

    def items(self) -> Iterator[Item]:
        # Tables and indexes come first, since a mistake in one of them ends the run.
        for path in self.tables:
            yield from Table(TextFile(path, self.encoding), self.labels, self.columns).messages()
        for path in self.indexes:
            yield from _listed_in(TextFile(path, self.encoding), self.labels)
        for is_spam, groups, others in ((True, self.spam, self.ham), (False, self.ham, self.spam)):
            walk = Walk(is_spam, list(chain(*others)))
            for group in groups:
                yield from walk.given(*group)


def _listed_in(index: TextFile, labels: Labels) -> Iterator[MailFile]:
    """An index has lines of `spam|ham relative/path`, in the order of arrival."""
    folder, listed = os.path.dirname(index.path), False
    for number, line in enumerate(map(str.strip, index.lines()), 1):
        if not line or line.startswith("#"):
            continue
        if not (parts := _INDEX_LINE.fullmatch(line)):
            raise index.error(number, "expected a label and a path, such as `spam data/0001`")
        is_spam, path = labels.read(parts[1], index, number), os.path.join(folder, parts[2])
        if "\\" in path and not os.path.exists(path):
            path = path.replace("\\", "/")
        listed = True
        yield MailFile(path, is_spam, may_be_mbox=without_suffix(parts[2]).endswith(".mbox"))
    if not listed:
        raise InvalidInputError(f"{index.path} lists no messages")
