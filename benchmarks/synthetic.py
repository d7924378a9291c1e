"""Synthetic sweeps: noisy losses that fall, and in most runs turn and rise."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet

_POINTS_AT_ONCE = 1_000_000


def table(runs, points, first=0):
    random, epoch = np.random.default_rng(first), np.arange(1, points + 1)
    speed, rise, noise = random.uniform([0.03, 0, 0.001], [0.3, 0.5, 0.01], (runs, 3)).T[..., None]
    train = 0.05 + np.exp(-epoch / (speed * points))
    val = train + 0.2 + rise * epoch / points
    train, val = (curve * (1 + noise * random.normal(size=curve.shape)) for curve in (train, val))
    names = pa.array([f"run-{first + number:06}" for number in range(runs)])
    return pa.table(
        {
            "run": names.take(np.repeat(np.arange(runs), points)),
            "epoch": np.tile(epoch, runs),
            "train_loss": train.ravel(),
            "val_loss": val.ravel(),
        }
    )


def parquet(folder, *shapes):
    """A file with so many runs of so many points, for each shape."""
    path, first = folder / f"{shapes}.parquet", 0
    with pyarrow.parquet.ParquetWriter(path, table(1, 2).schema) as writer:
        for runs, points in shapes:
            step = max(1, _POINTS_AT_ONCE // points)
            for start in range(0, runs, step):
                writer.write_table(table(min(step, runs - start), points, first + start))
            first += runs
    return path


def csv_logs(folder, runs, points):
    (folder / "logs").mkdir()
    for name, rows in table(runs, points).to_pandas().groupby("run"):
        rows.drop(columns="run").to_csv(folder / "logs" / f"{name}.csv", index=False)
    return folder / "logs"
