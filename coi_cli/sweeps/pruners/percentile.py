"""Prune a trial whose best so far is behind a percentile of the completed trials at that step."""

from collections.abc import Mapping

import numpy as np

from coi_cli._util.arrays import Array, Flags, Floats, Ints
from coi_cli.errors import CoiError
from coi_cli.rules.protocol import Param
from coi_cli.sweeps.protocol import Pruner
from coi_cli.sweeps.trials import NEVER, Trials

_MOST_CELLS, _CELLS_AT_ONCE = 20_000_000, 4_000_000

PARAMS = (
    Param("n_startup_trials", 5, "trials to complete first", grid=(2, 3, 4, 5), low=0),
    Param(
        "n_warmup_steps",
        0,
        "steps before a trial is judged",
        grid=(0, "3%", "5%", "7%", "10%", "15%", "25%", "50%"),
        low=0,
        counts_points=True,
    ),
    Param("interval_steps", 1, "steps between two checks", low=1, counts_points=True),
    Param("n_min_trials", 1, "trials that must have reported at a step", low=1),
)


class PercentileReferee:
    def __init__(self, trials: Trials, settings: Mapping[str, Array], workers: int) -> None:
        self._trials, self._settings = trials, settings
        replays = len(settings["n_min_trials"])
        steps, columns = np.unique(trials.steps, return_inverse=True)
        if len(steps) * max(len(trials), replays) > _MOST_CELLS:
            raise CoiError(
                f"The trials of {trials.name} report at {len(steps):,} different steps, so few can "
                "be compared. Pass `epoch_column='none'` to count evaluations instead."
            )
        self._columns = columns.reshape(trials.steps.shape)
        # One more trial, which reported nothing, pads the lists of completed ones.
        rows = np.arange(len(trials))[:, None]
        logged = np.full((len(trials) + 1, len(steps)), np.nan)
        logged[rows, self._columns] = trials.sign * trials.values
        # Ranks at each step stand in for the values, since they are quicker to gather and sort.
        self._sorted = np.sort(logged.T)
        self._ranks = np.ascontiguousarray(logged.T.argsort().argsort(), dtype=np.int32)
        self._is_number = ~np.isnan(logged)
        self._made = np.zeros(logged.shape, dtype=bool)
        self._made[rows, self._columns] = trials.steps < NEVER
        self._best = np.fmin.accumulate(trials.values, axis=1)
        self._completed = np.full((replays, len(trials)), len(trials), dtype=np.int32)
        self._count = np.zeros(replays, dtype=int)
        self._reported = np.zeros((replays, len(steps)), dtype=np.int32)
        self._numbers = np.zeros_like(self._reported)
        self._bar = np.full((replays, len(steps)), np.nan)

    def start(self, replays: Ints, workers: Ints, numbers: Ints) -> None:
        """It keeps nothing for a running trial."""

    def next_look(self, replays: Ints, workers: Ints, trials: Ints, reported: Ints) -> Ints:
        startup, warmup, interval, _ = (self._settings[own.name][replays, None] for own in PARAMS)
        steps, best = self._trials.steps[trials], self._best[trials]
        behind = np.isnan(best) | (best > self._bar[replays[:, None], self._columns[trials]])
        behind &= (steps >= warmup) & (np.arange(steps.shape[1]) >= reported[:, None])
        behind &= self._count[replays, None] >= np.maximum(startup, 1)
        if (interval > 1).any():
            due = (steps - warmup) // interval * interval + warmup
            behind[:, 1:] &= steps[:, :-1] < due[:, 1:]
        return np.where(behind.any(axis=1), behind.argmax(axis=1), NEVER)

    def prunes(self, replays: Ints, workers: Ints, trials: Ints, reports: Ints) -> Flags:
        return np.ones(len(replays), dtype=bool)

    def complete(self, replays: Ints, trials: Ints) -> None:
        self._completed[replays, self._count[replays]] = trials
        self._count[replays] += 1
        self._reported[replays] += self._made[trials]
        self._numbers[replays] += self._is_number[trials]
        replays = replays[np.argsort(self._count[replays])]
        cells = int(self._count[replays].max(initial=0)) * len(self._ranks) * len(replays)
        for part in np.array_split(replays, 1 + cells // _CELLS_AT_ONCE) if len(replays) else ():
            if len(part):
                enough = self._reported[part] >= self._settings["n_min_trials"][part, None]
                self._bar[part] = np.where(
                    enough, self._trials.sign * self._percentiles(part), np.nan
                )

    def _percentiles(self, replays: Ints) -> Floats:
        """NumPy's nanpercentile to the last bit, since ties decide, but with a level per row."""
        completed = self._completed[replays, : self._count[replays].max()]
        ranks = self._ranks.take(completed, axis=1)
        ranks.sort(axis=2)
        last = np.maximum(self._numbers[replays] - 1, 0)
        percent = self._settings["percentile"][replays, None]
        place = last * ((percent if self._trials.sign > 0 else 100 - percent) / 100)
        below = place.astype(int)
        steps, rows = np.arange(len(ranks)), np.arange(len(replays))[:, None]
        low, high = (
            self._sorted[steps, ranks[steps, rows, at]]
            for at in (below, np.minimum(below + 1, last))
        )
        with np.errstate(invalid="ignore", over="ignore"):
            share, gap = place - below, high - low
            found: Floats = np.where(share < 0.5, low + gap * share, high - gap * (1 - share))
        return found


PERCENTILE = Pruner(
    "percentile",
    "PercentilePruner",
    (
        Param(
            "percentile",
            25.0,
            "the share of trials to keep",
            grid=(25.0, 60.0, 75.0),
            low=0,
            high=100,
        ),
        *PARAMS,
    ),
    PercentileReferee,
    "once {n_startup_trials} trials are complete, and from step {n_warmup_steps} on, prune a trial "
    "that is not among the best {percentile}% of them",
)
