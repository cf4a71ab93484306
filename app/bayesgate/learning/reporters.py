"""Who reported how much, and who junks far more than the others."""

from statistics import median_low
from typing import Any, Final, Literal

from bayesgate.clock import spelled
from bayesgate.learning.keeper import Keeper
from bayesgate.names import SELF, folded_name
from bayesgate.store import reports
from bayesgate.store.reports import Selection

Order = Literal["reports", "spam"]

_FIGURES: Final = ("reports", "spam", "ham", "held", "held_spam", "revoked", "revoked_spam")
# More than a busy week's mistakes, and several times what the typical reporter junked.
_FLOOD: Final = 100
_TIMES_TYPICAL: Final = 4
_MOST_NAMED: Final = 10


def list_reporters(
    keeper: Keeper, which: Selection, *, order: Order = "reports", limit: int = 100
) -> dict[str, Any]:
    """`totals` and `standing_out` cover all reporters, also those past the limit."""
    with keeper.store.database.connect() as db:
        rows = reports.reporters(db, which)
    rows.sort(key=lambda row: -row[order])
    people = [row for row in rows if row["reporter"] != SELF]
    return {
        "reporters": [
            row | {name: spelled(row[name]) for name in ("first_at", "last_at")} for row in rows[:limit]
        ],
        "totals": {"reporters": len(people)} | {name: sum(row[name] for row in people) for name in _FIGURES},
        "standing_out": _standing_out(
            people,
            traps={folded_name(name) for name in keeper.settings.spam_traps.split(",") if name.strip()},
        ),
    }


def _standing_out(people: list[dict[str, Any]], traps: set[str]) -> list[dict[str, Any]]:
    people = sorted((row for row in people if row["reporter"] not in traps), key=_junked, reverse=True)
    found = []
    for row in people[:_MOST_NAMED]:
        peers = [_junked(other) for other in people if other is not row and other["reporter"]]
        # The unnamed are many people, and a lone reporter has no peers: only the cap singles them out.
        typical = median_low(peers) if peers and row["reporter"] else None
        is_unusual = row["held_spam"] > 0 if typical is None else _junked(row) >= _TIMES_TYPICAL * typical
        if _junked(row) >= _FLOOD and is_unusual:
            found.append({"reporter": row["reporter"], "spam": _junked(row), "typical_spam": typical})
    return found


def _junked(row: dict[str, Any]) -> int:
    return int(row["spam"] - row["revoked_spam"])
