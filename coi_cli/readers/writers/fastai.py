"""fastai's history.csv, to which lr_find adds rows that belong to no fit."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from coi_cli.readers.options import ReadOptions
from coi_cli.readers.table import Table


def adapt(table: Table, options: ReadOptions) -> None:
    if table.delimiter is None or table.names[:3] != ["epoch", "train_loss", "valid_loss"]:
        return
    load = table.load
    searching = pc.equal(load("valid_loss"), "#na#").fill_null(False)

    def without_searches(name: str) -> Any:
        return pc.if_else(searching, pa.scalar(None, pa.string()), load(name))

    table.load = without_searches
