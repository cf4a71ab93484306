"""Questions about whole tables: are two the same, which tokens matter, and which have moved."""

from typing import Any

import numpy as np

from bayesgate.labels import HAM, SPAM
from bayesgate.model.model import Model
from bayesgate.model.table import MESSAGES, Floats
from bayesgate.tokens.tokens import Places


def same(one: Model, other: Model) -> bool:
    """Whether the two give the same scores, to rounding."""
    if (one.settings, one.size, one.totals.prior) != (other.settings, other.size, other.totals.prior):
        return False
    if not _close(*(each.table.sums[MESSAGES:] * each.totals.scale for each in (one, other))):
        return False
    rows = np.flatnonzero(one.table.occupied())
    twins = other.table.rows_of(one.table.keys[rows])
    return bool((twins >= 0).all()) and all(
        _close(_true_column(one, column)[rows], _true_column(other, column)[twins])
        for column in range(one.table.counts.shape[1])
    )


def strongest(model: Model, count: int) -> dict[str, list[dict[str, Any]]]:
    """The tokens that speak most for spam, and for ham."""
    weights = _weights(model)
    spam, ham = _true_column(model, SPAM), _true_column(model, HAM)

    def listed(rows: Places) -> list[dict[str, Any]]:
        return [
            {"token": name, "weight": float(weights[row]), "spam": float(spam[row]), "ham": float(ham[row])}
            for name, row in zip(model.table.names_of(rows), rows, strict=True)
        ]

    return {"spam": listed(_top(model, weights, count)), "ham": listed(_top(model, -weights, count))}


def moved_most(before: Model, after: Model, count: int) -> list[dict[str, Any]]:
    """The tokens whose weight differs most between the two."""
    moves: dict[str, dict[str, Any]] = {}
    for model in (before, after):
        old, new = _weights(before, model), _weights(after, model)
        rows = _top(model, np.abs(new - old), count)
        for name, row in zip(model.table.names_of(rows), rows, strict=True):
            moves[name] = {"token": name, "before": float(old[row]), "after": float(new[row])}
    return sorted(moves.values(), key=lambda move: -abs(move["after"] - move["before"]))[:count]


def _weights(model: Model, of: Model | None = None) -> Floats:
    """The weight of one occurrence of the token in each row, by default of its own table."""
    table = (of or model).table
    return model.scorer().token_weights(table.keys[: table.used])


def _top(model: Model, merit: Floats, count: int) -> Places:
    """Up to `count` rows whose merit is more than rounding, the highest first."""
    rows = np.flatnonzero(model.table.highest(merit, max(count, 1)) & (merit > 1e-12))
    return rows[np.lexsort((model.table.keys[rows], -merit[rows]))][:count]


def _true_column(model: Model, column: int) -> Floats:
    decays = column < model.settings.decaying_columns
    return model.table.counts[: model.table.used, column] * (model.totals.scale if decays else 1.0)


def _close(one: Floats, other: Floats) -> bool:
    return bool(np.allclose(one, other, rtol=1e-10, atol=1e-10))
