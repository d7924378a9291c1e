"""From the files that people have to curves."""

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from coi_cli._util.parallel import Progress, no_progress
from coi_cli._util.wording import listing
from coi_cli.curves import Curves
from coi_cli.errors import CoiError
from coi_cli.readers.discovery import discover
from coi_cli.readers.formats import columnar
from coi_cli.readers.options import ReadOptions
from coi_cli.readers.reading import Reading

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]


def read_curves(
    *sources: "PathLike | Iterable[PathLike] | pd.DataFrame",
    progress: Progress = no_progress,
    **options: Any,
) -> Curves:
    """Read files, folders or DataFrames.

    The options are the command line's reading flags: `val`, `train`, `metric`, `mode`, `scale`,
    `epoch_column`, `run_column`, `group_column`, `on_restart`, `after_fit`, `val_every`,
    `encoding` and `skip_bad`.
    """
    reading = Reading(ReadOptions(**options))
    paths: list[Any] = []
    pandas = sys.modules.get("pandas")
    for source in sources:
        if pandas and isinstance(source, pandas.DataFrame):
            reading.add_table(columnar.from_frame(source))
        else:
            paths += [source] if isinstance(source, str | os.PathLike) else list(source)
    if not paths and not reading.runs:
        raise CoiError("No input. Pass a log file, a folder of them, or a DataFrame.")
    reading.add_files(discover(paths, reading.options.encoding), progress)
    reading.finish(listing(map(str, paths)))
    return Curves.of(reading.runs, reading.notices, reading.files)


def as_curves(source: Any) -> Curves:
    """What `read_curves` gave, or anything that it takes."""
    return source if isinstance(source, Curves) else read_curves(source)
