"""Counts to probability: the count table, its four schemes, training, and the table's file format."""

from typing import TYPE_CHECKING

from bayesgate.lazy import lazy_exports
from bayesgate.model.settings import DEFAULT_DECAY, ModelSettings
from bayesgate.model.table_head import TableHead, read_head

if TYPE_CHECKING:
    from bayesgate.model.model import Model
    from bayesgate.model.scheme import Lesson
    from bayesgate.model.scorer import Scorer
    from bayesgate.model.table_file import TableDump, TableFile, dump_table, load_table
    from bayesgate.model.training import train
    from bayesgate.model.warming import warm_up
else:
    __getattr__ = lazy_exports(
        __name__,
        {"Model": "model", "Lesson": "scheme", "Scorer": "scorer", "train": "training", "warm_up": "warming"}
        | dict.fromkeys(("TableDump", "TableFile", "dump_table", "load_table"), "table_file"),
    )

__all__ = [
    "DEFAULT_DECAY",
    "Lesson",
    "Model",
    "ModelSettings",
    "Scorer",
    "TableDump",
    "TableFile",
    "TableHead",
    "dump_table",
    "load_table",
    "read_head",
    "train",
    "warm_up",
]
