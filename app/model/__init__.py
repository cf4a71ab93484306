"""Counts to probability: the count table, its four schemes, training, and the table's file format."""

from app.model.model import DEFAULT_DECAY, Lesson, Model
from app.model.scorer import Scorer
from app.model.settings import ModelSettings, Scheme
from app.model.table_file import TableDump, TableFile, dump_table, load_table
from app.model.training import train
from app.model.warm_up import warm_up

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
