"""All the labelled mail that one command was given, as one stream."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bayesgate.errors import InvalidInputError
from bayesgate.sources.folders import mail_under
from bayesgate.sources.index import mail_listed_in
from bayesgate.sources.items import Item
from bayesgate.sources.labels import Labels
from bayesgate.sources.tables import Table
from bayesgate.sources.text_files import TextFile


@dataclass(frozen=True)
class Inputs:
    """Refuses to exist without input or with a path that is not there: a typo must not halve a model."""

    spam: Sequence[str] = ()
    ham: Sequence[str] = ()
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
        return [*self.spam, *self.ham, *self.indexes, *self.tables]

    @property
    def names(self) -> list[str]:
        """For provenance, which travels with an exported table: no full paths."""
        names = (os.path.basename(os.path.abspath(path)) for path in self._paths)
        return sorted(name.encode(errors="replace").decode() for name in names)

    @property
    def in_arrival_order(self) -> bool:
        return len(self.indexes) == len(self._paths) == 1

    def items(self) -> Iterator[Item]:
        # Tables and indexes come first, since a mistake in one of them ends the run.
        for path in self.tables:
            yield from Table(TextFile(path, self.encoding), self.labels, self.columns).messages()
        for path in self.indexes:
            yield from mail_listed_in(TextFile(path, self.encoding), self.labels)
        for path in self.spam:
            yield from mail_under(path, True, elsewhere=self.ham)
        for path in self.ham:
            yield from mail_under(path, False, elsewhere=self.spam)
