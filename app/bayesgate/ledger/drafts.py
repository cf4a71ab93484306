"""Write a state's table to disk, ready to become a version."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final, NamedTuple

from bayesgate import model
from bayesgate.labels import LABELS
from bayesgate.ledger.state import State
from bayesgate.store import files

# An evaluation describes the table that was trained, not what reports have made of it.
_INHERITED: Final = ("starter", "trained", "sources", "date_range", "sent", "learned")
# These stay in the table, and out of the listings.
_BULKY: Final = ("good_scores", "learned")


class Draft(NamedTuple):
    path: Path
    checksum: str
    scheme: str
    tokens: int
    provenance: dict[str, Any]
    parent: str | None


@contextmanager
def drafted(folder: Path, state: State, parent: str | None) -> Iterator[Draft]:
    provenance = state.provenance
    if parent:
        provenance = {name: provenance[name] for name in _INHERITED if name in provenance}
        provenance |= {"parent": parent, "reported": dict(zip(LABELS, state.reported, strict=True))}
    dumped = model.dump_table(state.model, provenance, state.to_json())
    listed = {name: value for name, value in provenance.items() if name not in _BULKY}
    with files.draft(folder, dumped) as path:
        yield Draft(path, dumped.checksum, state.model.settings.scheme, state.model.size, listed, parent)
