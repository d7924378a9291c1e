"""`predict check`: how well scores are predicted on rows that were held out."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from coi_cli._util.arrays import Floats, Ints
from coi_cli._util.parallel import Progress, in_parallel, no_progress
from coi_cli.errors import CoiError, require
from coi_cli.prediction.design_matrix import SETTING, DesignMatrix, Split, codes_of, splits
from coi_cli.prediction.intervals import KINDS, Intervals
from coi_cli.prediction.predictors import MODELS, baselines, gain_shares
from coi_cli.prediction.records import Records
from coi_cli.readers.assembly.columns import find_column

LEVELS = (0.5, 0.8, 0.9, 0.95)


def predict_check(
    records: Records,
    *,
    hold_out: str | None = None,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """One row per method, with its RMSE pooled over held-out rows, and the mean per fold."""
    matrix = DesignMatrix.of(records)
    groups, unknown = groups_of(records, matrix, hold_out)
    dealt, blind = _deal(matrix, groups, folds, repeats, seed), matrix.without(unknown)
    methods = baselines(matrix) | MODELS

    def errors(job: tuple[str, Split]) -> Floats:
        name, (fit, new) = job
        return (
            methods[name](blind if name in MODELS else matrix, fit, new, seed) - matrix.score[new]
        )

    jobs = [(name, split) for name in methods for split in dealt]
    found = list(in_parallel(errors, jobs, progress, "Fitting"))
    rows = []
    for number, name in enumerate(methods):
        own = found[number * len(dealt) : (number + 1) * len(dealt)]
        pooled = np.concatenate(own)
        rows.append((name, _rms(pooled), np.mean(list(map(_rms, own))), np.abs(pooled).mean()))
    table = pd.DataFrame(rows, columns=["method", "rmse", "mean_fold_rmse", "mae"])
    return table.assign(rows=len(matrix.scored))


def predict_calibration(
    records: Records,
    *,
    levels: Sequence[float] = LEVELS,
    intervals: Iterable[str] = KINDS,
    model: str = "default",
    hold_out: str | None = None,
    folds: int = 5,
    repeats: int = 1,
    resamples: int = 20,
    seed: int = 0,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """One row per kind of interval and level, scored on rows that the intervals never saw."""
    makers = [Intervals(kind, levels, model, folds, resamples, seed) for kind in intervals]
    matrix = DesignMatrix.of(records)
    groups, unknown = groups_of(records, matrix, hold_out)
    dealt, matrix = _deal(matrix, groups, folds, repeats, seed), matrix.without(unknown)
    truth, parts = matrix.score[np.concatenate([new for _, new in dealt])], []
    for maker in makers:
        bounds = []
        for number, split in enumerate(dealt):

            def report(
                _: str, done: int, total: int, fold: int = number, kind: str = maker.kind
            ) -> None:
                progress(f"Checking {kind}", fold * total + done, len(dealt) * total)

            bounds.append(maker.bounds(matrix, split, groups, report))
        lower, upper = np.concatenate(bounds, axis=2)
        width = (upper - lower).mean(axis=1)
        covered = ((lower <= truth) & (truth <= upper)).mean(axis=1)
        coverage = np.where(np.isnan(width), np.nan, covered)
        columns = {"method": maker.kind, "level": levels, "coverage": coverage, "width": width}
        parts.append(pd.DataFrame(columns).assign(calibration_error=np.abs(coverage - levels)))
    return pd.concat(parts, ignore_index=True)


def predict_importance(records: Records, *, seed: int = 0) -> pd.DataFrame:
    """One row per feature and id, with its share of what the boosted trees gain from all."""
    shares = gain_shares(DesignMatrix.of(records), seed).sort_values(ascending=False, kind="stable")
    return pd.DataFrame({"feature": shares.index, "importance": shares.to_numpy()})


def groups_of(
    records: Records, matrix: DesignMatrix, name: str | None
) -> tuple[Ints | None, list[str]]:
    """Each cell's group, and the categories that a model cannot know for a new group."""
    if name is None:
        return None, []
    name = find_column(list(records.table.columns), name, "`hold_out`")
    groups = codes_of(records.table[name])[matrix.row]
    if len(np.unique(groups[matrix.scored])) < 2:
        raise CoiError(f"`hold_out` needs 2 or more values of {name}. Pick another column.")
    return groups, [SETTING, name] if name in matrix.codes else [SETTING]


def _deal(
    matrix: DesignMatrix, groups: Ints | None, folds: int, repeats: int, seed: int
) -> list[Split]:
    require(1 <= repeats <= 1000, "`repeats`", "from 1 to 1000", repeats)
    return [own for n in range(repeats) for own in splits(matrix.scored, groups, folds, seed + n)]


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))
