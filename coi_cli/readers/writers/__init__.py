"""One module per family of logs. Each turns its writer's habits into plain tables or series.

A reader takes a file's content and returns None if the file is not its own. An adapter takes any
table, from any format, and notes on it what a writer's column names imply.
"""

from collections.abc import Sequence

from coi_cli.readers.assembly.series import Series
from coi_cli.readers.formats.detection import Content
from coi_cli.readers.options import ReadOptions
from coi_cli.readers.source import Source
from coi_cli.readers.table import Table
from coi_cli.readers.writers import (
    boosters,
    converted,
    exports,
    fastai,
    histories,
    huggingface,
    keras,
    long_tables,
    mlflow,
    tensorboard,
    ultralytics,
)

# Binary formats first, then JSON, then tables: each step opens the file further.
READERS = (
    tensorboard.read,
    mlflow.read_database,
    mlflow.read_metric_file,
    huggingface.read,
    boosters.read_evals_result,
    boosters.read_catboost,
    histories.read,
    exports.read_tensorboard,
    exports.read_wandb,
    long_tables.read_metric_rows,
)
ADAPTERS = (
    converted.adapt,
    huggingface.adapt,
    ultralytics.adapt,
    keras.adapt,
    fastai.adapt,
    long_tables.adapt_phase_rows,
)


def claims(source: Source) -> bool:
    """Whether a file with no telling suffix is surely part of a log."""
    return tensorboard.is_event_file(source) or mlflow.run_folder_of(source.path) is not None


def read(content: Content, options: ReadOptions) -> Sequence[Table | Series]:
    for reader in READERS:
        pieces = reader(content, options)
        if pieces is not None:
            return pieces
    return [content.table]


def adapt(table: Table, options: ReadOptions) -> Table:
    for adapter in ADAPTERS:
        adapter(table, options)
    return table
