"""What a learned rule knows at each point: the run's history and budget, free of its scale.

Saved policies refer to these by name, so an input's definition never changes. Add a new name.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coi_cli._util.arrays import Array, Floats
from coi_cli.learned.trees import Forest
from coi_cli.rules.protocol import Block

_MISSING = -1e9
_TINY = 1e-9

FORECAST_INPUTS = (
    *("point", "budget_used", "budget_left", "budget_at_best", "since_best", "share_since_best"),
    *("record_rate", "above_best", "level_above_best", "train_above_best", "gain", "train_gain"),
    *("gap", "first_gap", "gap_fall_30", "noise_15", "noise_50", "train_noise_30"),
    *(f"{curve}gain_{percent}" for percent in (5, 15, 30, 50) for curve in ("", "train_")),
    *(f"{curve}fall_{percent}" for percent in (10, 25, 50) for curve in ("", "train_")),
    *("noises_above_best", "power_law_gain", "linear_gain", "pace", "train_pace"),
)


def validation_inputs(block: Block) -> dict[str, Array]:
    point, budget = block.points, block.budget[:, None]
    val = _logarithm(block.val, block)
    best, level = np.minimum.accumulate(val, axis=1), _recent_mean(val, 10)
    record = np.ones(val.shape, dtype=bool)
    record[:, 1:] = block.val[:, 1:] < np.minimum.accumulate(block.val, axis=1)[:, :-1]
    best_point = np.maximum.accumulate(record * point, axis=1)
    jitter, above_best = _jitter(val), level - best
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
        "gain": val[:, :1] - best,
        "noise_15": _recent_mean(jitter, 15),
        "noise_50": _recent_mean(jitter, 50),
    }
    found |= {f"gain_{percent}": _fall(best, percent) for percent in (5, 15, 30, 50)}
    found |= {f"fall_{percent}": _fall(level, percent) for percent in (10, 25, 50)}
    doublings_left = np.log2(np.maximum(budget / point, 1))
    lives_left = np.maximum(budget / point - 1, 0)
    as_long_ago = np.maximum(0, point - 1 - np.maximum(budget - point, 0))
    return found | {
        "noises_above_best": above_best / (found["noise_15"] + _TINY),
        "power_law_gain": found["fall_50"] * doublings_left - above_best,
        "linear_gain": found["fall_25"] * (4 * lives_left) - above_best,
        "pace": found["fall_25"] / (np.abs(found["fall_50"]) + _TINY),
        "budget_since_best": found["since_best"] / budget,
        "wait_over_left": found["since_best"] / np.maximum(budget - point, 1),
        "gain_over_left": np.take_along_axis(best, as_long_ago, axis=1) - best,
        "best_power_law_gain": found["gain_50"] * doublings_left,
        "best_linear_gain": found["gain_15"] / 0.15 * lives_left,
        "late_gain_share": found["gain_50"] / (found["gain"] + _TINY),
        "noise_left": found["noise_50"] * (1 - point / budget),
    }


def _training_inputs(block: Block) -> dict[str, Array]:
    val, train = _logarithm(block.val, block), _logarithm(block.train, block)
    best, level = np.fmin.accumulate(train, axis=1), _recent_mean(train, 10)
    gap = _recent_mean(val, 10) - level
    found = {
        "train_above_best": level - best,
        "train_gain": train[:, :1] - best,
        "gap": gap,
        "first_gap": val[:, :1] - train[:, :1],
        "gap_fall_30": _fall(gap, 30),
        "train_noise_30": _recent_mean(_jitter(train), 30),
    }
    found |= {f"train_gain_{percent}": _fall(best, percent) for percent in (5, 15, 30, 50)}
    found |= {f"train_fall_{percent}": _fall(level, percent) for percent in (10, 25, 50)}
    return found | {"train_pace": found["train_fall_25"] / (np.abs(found["train_fall_50"]) + _TINY)}


def load_forest(data: Any) -> Forest:
    forest = Forest.from_dict(data)
    block = Block(np.ones((1, 3)), np.ones((1, 3)), np.array([3]))
    if unknown := set(forest.inputs) - {*FORECAST_INPUTS, *validation_inputs(block)}:
        raise ValueError(f"the model has an unknown input, {unknown.pop()}")
    return forest


def input_rows(block: Block, names: Sequence[str], where: tuple[Array, ...]) -> Array:
    """One float32 row of inputs for each (run, column) in `where`."""
    with np.errstate(all="ignore"):
        inputs = validation_inputs(block)
        if not inputs.keys() >= set(names):
            inputs |= _training_inputs(block)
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
