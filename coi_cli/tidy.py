"""Curves as the one tidy table that `coi convert` writes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from coi_cli._util.arrays import Array
from coi_cli.curves import Curves, Run

FORMAT_VERSION = 1
VERSION_COLUMN = "coi_format"


def to_arrow(curves: Curves) -> Any:
    """One row per evaluation. NaN means diverged, and null not logged."""
    runs = [*curves.runs, *curves.left_out]
    # A run with no evaluation keeps one blank row, so that it is still counted as left out.
    sizes = [max(1, len(run) + run.diverged_points) for run in runs]
    owner = np.repeat(np.arange(len(runs)), sizes)

    def per_run(fact: Callable[[Run], object], kind: Any) -> Any:
        return pa.array([fact(run) for run in runs], kind).take(owner)

    def per_point(values: Callable[[Run], Array | None], nan_is_null: bool = True) -> Any:
        column, missing = np.full(len(owner), np.nan), np.ones(len(owner), dtype=bool)
        for run, end, size in zip(runs, np.cumsum(sizes), sizes, strict=True):
            if (own := values(run)) is not None:
                rows = slice(end - size, end - size + len(own))
                column[rows], missing[rows] = own, np.isnan(own) & nan_is_null
        return pa.array(column, mask=missing)

    epochs = per_point(lambda run: np.concatenate([run.epoch, run.diverged_epochs]))
    whole = (epochs.drop_null().to_numpy() % 1 == 0).all()
    columns = {
        "run": per_run(lambda run: run.name, pa.large_string()),
        "group": per_run(lambda run: run.group, pa.large_string()),
        "epoch": epochs.cast(pa.int64(), safe=False) if whole else epochs,
        "train_loss": per_point(lambda run: run.train),
        "val_loss": per_point(lambda run: np.append(run.val, run.diverged_epochs * np.nan), False),
        "point": pa.array(np.concatenate([np.arange(1, size + 1) for size in sizes])),
    }
    if any(run.seconds is not None for run in runs):
        columns["elapsed_time"] = per_point(lambda run: run.seconds)
    if any(run.lr is not None for run in runs):
        columns["lr"] = per_point(lambda run: run.lr)
    budgets = per_run(lambda run: run.stated_budget, pa.int64())
    if any(run.budget for run in runs):
        columns["budget"] = budgets
    if any(run.stopped_early for run in runs):
        columns["stopped_early"] = per_run(lambda run: run.stopped_early, pa.bool_())
    columns |= {
        "val_column": per_run(lambda run: run.metric.val, pa.large_string()),
        "train_column": per_run(lambda run: run.metric.train, pa.large_string()),
        "mode": per_run(lambda run: run.metric.mode, pa.large_string()),
        "scale": per_run(lambda run: run.metric.scale, pa.large_string()),
        VERSION_COLUMN: pa.array(np.full(len(owner), FORMAT_VERSION)),
    }
    if any((run.planned or 0) > size for run, size in zip(runs, sizes, strict=True)):
        columns["budget"] = budgets  # Last, so that a log's other columns keep their places.
    return pa.table(columns)
