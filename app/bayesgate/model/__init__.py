"""Counts to probability: the count table, its four schemes, training, and the table's file format."""

from typing import TYPE_CHECKING

from bayesgate.lazy import lazy_exports
from bayesgate.model.settings import DEFAULT_DECAY as DEFAULT_DECAY
from bayesgate.model.settings import ModelSettings as ModelSettings
from bayesgate.model.table_head import read_head as read_head

if TYPE_CHECKING:
    from bayesgate.model.model import Model as Model
    from bayesgate.model.model import warm_up as warm_up
    from bayesgate.model.scorer import Scorer as Scorer
    from bayesgate.model.table_file import TableFile as TableFile
    from bayesgate.model.table_file import dump_table as dump_table
    from bayesgate.model.table_file import load_table as load_table
    from bayesgate.model.training import Trainer as Trainer
    from bayesgate.model.training import train as train
else:
    __getattr__ = lazy_exports(
        __name__,
        {"Model": "model", "warm_up": "model", "Scorer": "scorer"}
        | {"Trainer": "training", "train": "training"}
        | dict.fromkeys(("TableFile", "dump_table", "load_table"), "table_file"),
    )
