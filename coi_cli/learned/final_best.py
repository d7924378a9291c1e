"""The best value that each run will reach by the end of its budget."""

from collections.abc import Sequence

import numpy as np

from coi_cli._util.arrays import Flags, Floats
from coi_cli.column_names import parse_name
from coi_cli.learned.gain_inputs import after_gain, own_inputs, past_inputs
from coi_cli.learned.gain_model import Models
from coi_cli.run import Run

FEWEST_POINTS = 4


def final_bests(
    runs: Sequence[Run], pasts: Sequence[Sequence[Run]], level: float, models: Models
) -> tuple[Floats, Flags]:
    """(3, runs) errors: the worst bound, the prediction and the best bound. Also who had a past."""
    rows = own_inputs(runs)
    gains = models.alone.gains(rows, level)
    alike = [past_inputs(run, past) for run, past in zip(runs, pasts, strict=True)]
    helped = np.array([own is not None for own in alike])
    if helped.any():
        both = np.hstack([rows[helped], [own for own in alike if own is not None]])
        gains[:, helped] = models.with_past.gains(both.astype(np.float32), level)
    best = np.array([run.val[run.oracle - 1] for run in runs])
    return np.maximum(after_gain(best, gains), [_perfect(run) for run in runs]), helped


def _perfect(run: Run) -> float:
    """The error that no run can pass. A score that has stayed within 1 or 100 ends there."""
    if run.metric.mode == "min" or run.metric.scale != "raw":
        return -np.inf
    highest, name = -run.val[run.oracle - 1], parse_name(run.metric.val)
    if not {"reward", "return", "psnr"}.isdisjoint(name.key):
        return -np.inf
    return -1 if highest <= 1 else -100 if highest <= 100 and name.is_bounded else -np.inf
