"""Lightning's log of a validation metric with on_step=True, which has a row for each batch."""

import numpy as np
import pyarrow as pa

from coi_cli.column_names import normalise, parse_name
from coi_cli.errors import CoiError
from coi_cli.readers.assembly.columns import first_named
from coi_cli.readers.options import ReadOptions
from coi_cli.readers.table import Table


def adapt(table: Table, options: ReadOptions) -> Table:
    """Average each evaluation's batches. Their rows have no epoch, and their own step count."""
    epoch, step = (first_named(table.names, [own]) for own in ("epoch", "step"))
    if not (epoch and step) or options.epoch_column:
        return table
    validation = [name for name in table.names if parse_name(name).split == "val"]
    validation = [options.val] if options.val in validation else validation
    if not validation or not all(normalise(str(name)).endswith(" step") for name in validation):
        return table
    is_batch = ~table.numbers(epoch).present & table.numbers(validation[0]).present
    if not is_batch.any():
        return table
    starts, ends = np.flatnonzero(np.diff(is_batch, prepend=False, append=False)).reshape(-1, 2).T
    sizes = ends - starts
    if sizes[-1] < sizes[0] or (starts[0] == 0 and ends[-1] == table.rows):
        starts, ends, sizes = starts[:-1], ends[:-1], sizes[:-1]  # It is still being written.
    if not len(sizes) or (sizes != sizes[0]).any():
        raise CoiError(
            f"{table.path}: {validation[0]} has a row for each batch, and the log does not show "
            "where evaluations end. Log it with on_epoch=True, or pass `epoch_column='none'` to "
            "read every batch as an evaluation."
        )
    columns = {}
    for name in validation:
        values, means = table.numbers(name).values, np.zeros(table.rows)
        rows = starts - 1 if starts[0] else ends
        means[rows] = [values[start:end].mean() for start, end in zip(starts, ends, strict=True)]
        columns[name] = pa.array(means, mask=~np.isin(np.arange(table.rows), rows))
    return table.with_columns(columns).with_notices(
        f"{table.path}: {validation[0]} was logged for each batch, so each evaluation is the mean "
        f"of its {sizes[0]} batches. That is inexact if the last batch is smaller."
    )
