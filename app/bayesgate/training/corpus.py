"""The distinct messages of labelled mail, and what became of the rest.

Which copy of a repeat is kept does not depend on the order of the inputs.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from os.path import basename
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bayesgate import mail
from bayesgate.errors import InvalidInputError
from bayesgate.labels import LABELS, Label, label_of
from bayesgate.sources.inputs import Inputs
from bayesgate.sources.items import LeftOut
from bayesgate.tokens import TokenBatch, Tokenizer
from bayesgate.training import wording
from bayesgate.training.spool import Entries, Route, Spool

Positions = NDArray[np.intp]

# Some milliseconds of work, whose tokens still fit the processor's cache.
_MESSAGES_A_TURN: Final = 128


class Corpus:
    """Messages are known by their position. `digests`, `times`, `is_spam` and `is_sent` go by it.

    Refuses to exist without both spam and ham.
    """

    def __init__(self, inputs: Inputs, spool: Spool) -> None:
        self.inputs, self.progress, self._spool = inputs, spool.progress, spool
        entries, self._folders = spool.wait()
        kept, disputed = _distinct(entries, inputs.in_arrival_order)
        self._entries = entries[kept]
        self.digests: NDArray[np.uint64] = self._entries["identity"].astype("S8").view("<u8")
        self.times: NDArray[np.float64] = self._entries["time"]
        self.is_spam: NDArray[np.bool_] = self._entries["is_spam"]
        self.is_sent = _never_received(self._entries["route"], self.is_spam)
        # Every message or failed file is in one of the first six counts.
        self.summary = self.classes() | {
            "repeats": len(entries) - len(kept) - len(disputed),
            "both_labels": len(disputed),
            "left_out": self.progress.skipped["left_out"],
            "unreadable": self.progress.skipped["unreadable"],
            "sent": int(self.is_sent.sum()),
            "undated": int(np.isnan(self.times).sum()),
        }
        for entry in entries[disputed]:
            self.progress.skip(LeftOut(spool.name(entry), "the same message is given as spam and as ham"))
        if missing := [label for label in LABELS if not self.summary[label]]:
            both = f"; {len(disputed):,} were left out for having both labels" if len(disputed) else ""
            raise InvalidInputError(
                f"the input holds no {' and no '.join(missing)}, and both spam and ham are needed "
                f"(found {wording.classes(self.summary)}{both})"
            )

    def received(self, positions: Positions) -> Positions:
        return positions[~self.is_sent[positions]]

    def reading(self, position: int) -> mail.Reading:
        return mail.unpack(*self._spool.packed(self._entries[[position]]))

    def batches(self, positions: Positions, tokenizer: Tokenizer) -> Iterator[tuple[Positions, TokenBatch]]:
        """Counts them as progress."""
        for start in range(0, len(positions), _MESSAGES_A_TURN):
            chosen = positions[start : start + _MESSAGES_A_TURN]
            yield chosen, tokenizer.tokenize_all(self._spool.packed(self._entries[chosen]))
            self.progress.count(len(chosen))

    def name(self, position: int) -> str:
        return self._spool.name(self._entries[position])

    def classes(self, positions: Positions | None = None) -> dict[str, int]:
        labels = self.is_spam if positions is None else self.is_spam[positions]
        return {"spam": int(labels.sum()), "ham": int((~labels).sum())}

    def folders(self) -> dict[Label, dict[str, int]]:
        """For each label, how many messages were read from the folders of each name, most first."""
        found, tables = {label: dict[str, int]() for label in LABELS}, set(map(basename, self.inputs.tables))
        for (is_spam, name), count in sorted(self._folders.items(), key=lambda each: (-each[1], each[0])):
            if name not in tables:
                found[label_of(is_spam)][name] = count
        return found

    def described(self) -> dict[str, Any]:
        """For a version's provenance, and for a report."""
        dated = self.times[~np.isnan(self.times)]
        ends = (dated.min(), dated.max()) if len(dated) else ()
        days = [datetime.fromtimestamp(time, UTC).date().isoformat() for time in ends]
        return {"sources": self.inputs.names, "input": self.summary, "date_range": days or None}


def _never_received(routes: NDArray[np.uint8], is_spam: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Spam was all received. If it too mostly lacks a server's headers, then the corpus had them removed."""
    composed = routes == Route.COMPOSED
    headers_tell = np.count_nonzero(routes == Route.RECEIVED) > np.count_nonzero(composed & is_spam)
    return np.asarray(~is_spam & ((routes == Route.SENT) | (composed & headers_tell)))


def _distinct(entries: Entries, in_arrival_order: bool) -> tuple[Positions, Positions]:
    """The earliest copy of each message that has one label, and every copy of those that have both."""
    earliest = () if in_arrival_order else (entries["crc"], entries["time"])
    order = np.lexsort((*earliest, entries["route"]))
    _, firsts, message = np.unique(entries["identity"][order], return_index=True, return_inverse=True)
    is_spam = entries["is_spam"][order]
    disputed = np.isin(message, message[is_spam != is_spam[firsts][message]])
    return np.sort(order[firsts[~disputed[firsts]]]), order[disputed]
