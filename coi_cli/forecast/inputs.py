"""What `forecast` knows of a run at each point: its history and budget, free of the loss's scale.

Saved policies refer to these by name, so an input's definition never changes. Add a new name.
"""

from collections.abc import Sequence

import numpy as np

from coi_cli._util.arrays import Array, Floats
from coi_cli.rules.protocol import Block

_MISSING = -1e9
_TINY = 1e-9


def all_inputs(block: Block) -> dict[str, Array]:
    """Each input, as an array that broadcasts to (runs, points)."""
    point, budget = block.points, block.budget[:, None]
    val, train = _logarithm(block.val, block), _logarithm(block.train, block)
    best, best_train = np.minimum.accumulate(val, axis=1), np.fmin.accumulate(train, axis=1)
    level, train_level = _recent_mean(val, 10), _recent_mean(train, 10)
    record = np.ones(val.shape, dtype=bool)
    record[:, 1:] = block.val[:, 1:] < np.minimum.accumulate(block.val, axis=1)[:, :-1]
    best_point = np.maximum.accumulate(record * point, axis=1)
    jitter, gap, above_best = _jitter(val), level - train_level, level - best

    found = {
        "point": point,
        "budget_used": point / budget,
        "budget_left": budget - point,
        "budget_at_best": best_point / budget,
        "since_best": point - best_point,
        "share_since_best": 1 - best_point / point,
        "record_rate": _recent_mean(record.astype(float), 30),
        "above_best": val - best,
        "level_above_best": above_best,
        "train_above_best": train_level - best_train,
        "gain": val[:, :1] - best,
        "train_gain": train[:, :1] - best_train,
        "gap": gap,
        "first_gap": val[:, :1] - train[:, :1],
        "gap_fall_30": _fall(gap, 30),
        "noise_15": _recent_mean(jitter, 15),
        "noise_50": _recent_mean(jitter, 50),
        "train_noise_30": _recent_mean(_jitter(train), 30),
    }
    for percent in (5, 15, 30, 50):
        found[f"gain_{percent}"] = _fall(best, percent)
        found[f"train_gain_{percent}"] = _fall(best_train, percent)
    for percent in (10, 25, 50):
        found[f"fall_{percent}"] = _fall(level, percent)
        found[f"train_fall_{percent}"] = _fall(train_level, percent)
    doublings_left = np.log2(np.maximum(budget / point, 1))
    quarters_left = 4 * np.maximum(budget / point - 1, 0)
    return found | {
        "noises_above_best": above_best / (found["noise_15"] + _TINY),
        "power_law_gain": found["fall_50"] * doublings_left - above_best,
        "linear_gain": found["fall_25"] * quarters_left - above_best,
        "pace": found["fall_25"] / (np.abs(found["fall_50"]) + _TINY),
        "train_pace": found["train_fall_25"] / (np.abs(found["train_fall_50"]) + _TINY),
    }


def input_names() -> tuple[str, ...]:
    return tuple(all_inputs(Block(np.ones((1, 3)), np.ones((1, 3)), np.array([3]))))


def input_rows(block: Block, names: Sequence[str], where: tuple[Array, ...]) -> Array:
    """One float32 row of inputs for each (run, column) in `where`."""
    with np.errstate(all="ignore"):
        inputs = all_inputs(block)
    rows = np.empty((len(where[0]), len(names)), dtype=np.float32)
    for column, name in enumerate(names):
        values = np.broadcast_to(inputs[name], block.val.shape)[where]
        rows[:, column] = np.fmax(np.minimum(values, -_MISSING), _MISSING)
    return rows


def _logarithm(values: Floats, block: Block) -> Floats:
    """Differences of this are relative changes, and it is defined at zero and below."""
    unit = np.abs(block.val[:, :1]) * _TINY
    logarithm: Floats = np.arcsinh(np.clip(values / np.where(unit > 0, unit, _TINY), -1e300, 1e300))
    return logarithm


def _span(values: Floats, percent: int) -> tuple[Array, Array]:
    """Each point, and that share of the history up to it, in whole points."""
    point = np.arange(1, values.shape[1] + 1)
    return point, -(-point * percent // 100)


def _fall(values: Floats, percent: int) -> Floats:
    point, span = _span(values, percent)
    fall: Floats = values[:, np.maximum(0, point - 1 - span)] - values
    return fall


def _recent_mean(values: Floats, percent: int) -> Floats:
    point, span = _span(values, percent)
    start, known = np.maximum(0, point - np.maximum(3, span)), ~np.isnan(values)
    running = np.zeros((2, len(values), values.shape[1] + 1))
    np.cumsum([np.where(known, values, 0), known], axis=2, out=running[:, :, 1:])
    total, number = running[:, :, 1:] - running[:, :, start]
    mean: Floats = total / np.where(number > 0, number, np.nan)
    return mean


def _jitter(values: Floats) -> Floats:
    jitter = np.full(values.shape, np.nan)
    jitter[:, 2:] = np.abs(values[:, 2:] - 2 * values[:, 1:-1] + values[:, :-2])
    return jitter
