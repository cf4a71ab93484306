"""Counts to probability: the count table, its four schemes, training, and the table's file format."""

from bayesgate.model.model import DEFAULT_DECAY, Lesson, Model
from bayesgate.model.scorer import Scorer
from bayesgate.model.settings import ModelSettings, Scheme
from bayesgate.model.table_file import TableDump, TableFile, dump_table, load_table
from bayesgate.model.training import train
from bayesgate.model.warm_up import warm_up

__all__ = [
    "DEFAULT_DECAY",
    "Lesson",
    "Model",
    "ModelSettings",
    "Scheme",
    "Scorer",
    "TableDump",
    "TableFile",
    "dump_table",
    "load_table",
    "train",
    "warm_up",
]
