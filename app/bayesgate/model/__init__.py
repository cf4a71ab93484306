"""Counts to probability: the count table, its four schemes, training, and the table's file format."""

from typing import TYPE_CHECKING

from bayesgate.lazy import lazy_exports
from bayesgate.model.settings import DEFAULT_DECAY, ModelSettings
from bayesgate.model.table_head import read_head

if TYPE_CHECKING:
    from bayesgate.model.model import Model, warm_up
    from bayesgate.model.scorer import Scorer
    from bayesgate.model.table_file import TableFile, dump_table, load_table
    from bayesgate.model.training import Trainer, train
else:
    __getattr__ = lazy_exports(
        __name__,
        {"Model": "model", "warm_up": "model", "Scorer": "scorer"}
        | {"Trainer": "training", "train": "training"}
        | dict.fromkeys(("TableFile", "dump_table", "load_table"), "table_file"),
    )

__all__ = [
    "DEFAULT_DECAY",
    "Model",
    "ModelSettings",
    "Scorer",
    "TableFile",
    "Trainer",
    "dump_table",
    "load_table",
    "read_head",
    "train",
    "warm_up",
]
