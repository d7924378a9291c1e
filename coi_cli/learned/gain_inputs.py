"""What `status` knows of a run at its last point: its own history, and finished runs like it."""

from collections.abc import Sequence

import numpy as np

from coi_cli._util.arrays import Array, Floats
from coi_cli.learned.inputs import input_rows
from coi_cli.rules.batches import Batch, over_batches
from coi_cli.run import Run

OWN_INPUTS = (
    *("budget_used", "budget_at_best", "share_since_best", "budget_since_best", "record_rate"),
    *("above_best", "level_above_best", "gain", "noise_15", "noise_50", "noises_above_best"),
    *("gain_5", "gain_15", "gain_30", "gain_50", "fall_10", "fall_25", "fall_50", "pace"),
    *("power_law_gain", "linear_gain", "best_power_law_gain", "best_linear_gain"),
    *("gain_over_left", "late_gain_share", "noise_left"),
)
PAST_INPUTS = (
    *("past_runs", "nearest_distance", "near_distance", "nearest_gain", "near_gain"),
    *("near_least_gain", "near_most_gain", "weighted_gain", "gain_spread", "usual_gain"),
    *("gain_to_near_end", "gain_to_best_end", "gain_at_near_pace", "blended_gain"),
)
_NEAR, _MARKS = 3, np.array([0.3, 0.5, 0.7, 0.85, 1.0])
_SMALL_GAIN, _LARGEST_GAIN, _TINY = 0.002, 5.0, 1e-12


def as_target(gain: Floats) -> Floats:
    """Gains span decades and are often 0, so they are predicted on this scale."""
    return np.log1p(np.clip(gain, 0, _LARGEST_GAIN) / _SMALL_GAIN)


def as_gain(target: Floats) -> Floats:
    return _SMALL_GAIN * np.expm1(np.maximum(target, 0))


def logarithm(values: Floats) -> Floats:
    """Rises with the value. Between two of one sign, its difference is their relative change."""
    signed: Floats = np.sign(values + _TINY) * np.log(np.maximum(np.abs(values), _TINY) / _TINY)
    return signed


def after_gain(best: Floats, gain: Floats) -> Floats:
    return best * np.exp(-np.sign(best) * gain)


def own_inputs(runs: Sequence[Run]) -> Array:
    rows = np.empty((len(runs), len(OWN_INPUTS)), dtype=np.float32)

    def work(batch: Batch) -> None:
        last = (np.arange(len(batch.rows)), batch.lengths[:, 0] - 1)
        rows[batch.rows] = input_rows(batch.block, OWN_INPUTS, last)

    over_batches(work, runs)
    return rows


def _marks(run: Run, points: float) -> tuple[Floats, float]:
    """The best value at several shares of the first points, and the run's final best."""
    best = logarithm(np.minimum.accumulate(run.val))
    return best[np.clip(np.round(_MARKS * points).astype(int), 1, len(run)) - 1], float(best[-1])


def past_inputs(run: Run, past: Sequence[Run]) -> Floats | None:
    """How the finished runs that looked most alike at the same share of their budgets went on."""
    used = len(run) / (run.plan.budget or len(run))
    cuts = [(own, used * (own.plan.budget or len(own))) for own in past]
    found = [_marks(own, cut) for own, cut in cuts if len(own) >= round(cut)]
    if not found:
        return None
    own, marks, ends = _marks(run, len(run))[0], *map(np.array, zip(*found, strict=True))
    pace, paces = own[1] - own[-1], marks[:, 1] - marks[:, -1]
    # Alike in level, and in the shape of the way there.
    shapes = np.abs((marks - marks[:, -1:]) - (own - own[-1])).mean(axis=1)
    distance = np.abs(marks[:, -1] - own[-1]) + shapes
    near, gains = np.argsort(distance, kind="stable")[:_NEAR], marks[:, -1] - ends
    weights = 1 / (distance + 0.005) ** 2
    weighted = np.average(as_target(gains), weights=weights)
    by_end = own[-1] - np.median(ends[near])
    by_pace = np.median(gains[near] * (pace + 0.005) / (paces[near] + 0.005))
    return np.array(
        [
            len(found),
            distance[near[0]],
            distance[near].mean(),
            *as_target(
                np.array(
                    [gains[near[0]], np.median(gains[near]), gains[near].min(), gains[near].max()]
                )
            ),
            weighted,
            np.sqrt(np.average((as_target(gains) - weighted) ** 2, weights=weights)),
            *as_target(np.array([np.median(gains), by_end, own[-1] - ends.min(), by_pace])),
            np.median([weighted, *as_target(np.array([by_end, by_pace]))]),
        ]
    )
