"""`sweep`: which pruner the next sweep should use, and what that will save."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from coi_cli._util.arrays import Floats, Ints
from coi_cli._util.parallel import Progress, in_parallel
from coi_cli._util.resampling import bootstrap_interval
from coi_cli.curves import Curves
from coi_cli.errors import CoiError
from coi_cli.scores import to_tie_precision
from coi_cli.sweeps.prior import SweepPrior, public_figures, weight_of
from coi_cli.sweeps.replay import (
    Stops,
    contenders_regret,
    fewer_trials,
    random_orders,
    replay,
    score,
)
from coi_cli.sweeps.settings import PRUNERS, PrunerSetting
from coi_cli.sweeps.trials import Trials, sweeps_in
from coi_cli.tuning.held_out import RECOMMENDED, Hardware

FEWER_TRIALS, NO_PRUNER = "fewer trials", "none"
FIGURES = ("regret_pct", "saved_pct", "winner_kept_pct")
_MOST_ORDERS, _FEWEST_ORDERS, _TRIALS_IN_ALL_ORDERS = 50, 2, 2000
_FEWEST_TO_HALVE = 8
_DEFAULTS = {
    f"{name} (default)": PrunerSetting.default(PRUNERS[name])
    for name in ("median", "asha", "hyperband")
}


@dataclass(frozen=True)
class Request:
    pruners: Mapping[str, Sequence[PrunerSetting]]
    order: str
    workers: int
    max_regret: float
    seed: int
    hardware: Hardware
    prior: SweepPrior | None


@dataclass(frozen=True, eq=False)
class Replayed:
    """Every setting on one sweep, or on half of one."""

    trials: Trials
    orders: Ints
    stops: Mapping[PrunerSetting | None, Stops]
    """(orders, trials) arrays. None is no pruner."""

    @cached_property
    def figures(self) -> dict[PrunerSetting | None, Floats]:
        """(3, orders) arrays."""
        return {setting: score(self.trials, own.points) for setting, own in self.stops.items()}

    @cached_property
    def contenders(self) -> dict[PrunerSetting | None, float]:
        return {key: contenders_regret(self.trials, own.points) for key, own in self.stops.items()}


@dataclass(eq=False, repr=False)
class Ranking:
    """What the replays found, as data."""

    curves: Curves
    request: Request
    replayed: list[Replayed]
    settings: dict[str, PrunerSetting | None]
    """The setting of each row of the summary."""
    public: tuple[float, float] | None
    """The regret and savings of the recommended setting on the public sweeps."""
    _held_out: dict[str, Floats]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The row `recommended`, the pruners by rank, Optuna's defaults, and fewer trials."""
        points = {
            label: [own.stops[setting].points for own in self.replayed]
            for label, setting in self.settings.items()
        }
        pairs = zip(self.replayed, points[RECOMMENDED], strict=True)
        points[FEWER_TRIALS] = [fewer_trials(own.trials, own.orders, spent) for own, spent in pairs]
        table = pd.DataFrame([self._row(label, own) for label, own in points.items()])
        asked = table[table["pruner"].isin(list(self.request.pruners))]
        regret = asked[["regret_pct", "held_out_regret_pct"]].max(axis=1)
        behind = regret.round(10) > self.request.max_regret
        ranks = (1000 * behind - asked["saved_pct"]).round(8).rank(method="min").astype("Int64")
        table.insert(0, "rank", ranks)
        first = table["pruner"] == RECOMMENDED
        return pd.concat(
            [table[first], table[~first].sort_values("rank", kind="stable")], ignore_index=True
        )

    @cached_property
    def per_trial(self) -> pd.DataFrame:
        """One row for each pruner and trial, in the first order that was replayed."""
        rows = []
        for own, (label, setting) in product(self.replayed, self.settings.items()):
            stops, trials = own.stops[setting], own.trials
            text = str(setting.for_last_step(trials.last_step)) if setting else NO_PRUNER
            for at in own.orders[0].tolist():
                stop, pruned = stops.points[0, at], stops.pruned[0, at]
                rows.append((trials.name, trials.runs[at].name, label, text, stop, pruned))
        return pd.DataFrame(rows, columns=["group", "run", "pruner", "setting", "stop", "pruned"])

    @cached_property
    def tried(self) -> pd.DataFrame:
        """Every setting's figures."""
        rows = [
            (label, self.text_of(setting), *_mean(self.replayed, setting))
            for label, settings in self.request.pruners.items()
            for setting in settings
        ]
        return pd.DataFrame(rows, columns=["pruner", "setting", *FIGURES])

    def text_of(self, setting: PrunerSetting | None) -> str:
        """In steps, unless the sweeps differ in length."""
        last_steps = {own.trials.last_step for own in self.replayed}
        if setting is None:
            return NO_PRUNER
        return str(setting.for_last_step(*last_steps) if len(last_steps) == 1 else setting)

    def _row(self, label: str, points: Sequence[Ints]) -> dict[str, object]:
        pairs = list(zip((own.trials for own in self.replayed), points, strict=True))
        figures = [score(*pair) for pair in pairs]
        units = np.array([own.mean(axis=1) for own in figures]).T if figures[1:] else figures[0]
        setting = self.text_of(self.settings.get(label))
        row: dict[str, object] = {"pruner": label, "setting": setting}
        row |= dict(zip(FIGURES, units.mean(axis=1), strict=True))
        for name, own in zip(FIGURES, units, strict=True):
            bounds = bootstrap_interval(own, np.ones(len(own)), self.request.seed)
            row[f"{name}_low"], row[f"{name}_high"] = bounds
        row["gpu_hours_saved"] = sum(_hours_saved(*pair, self.request.hardware) for pair in pairs)
        held_out = self._held_out.get(label, np.full(2, np.nan))
        return row | {"held_out_regret_pct": held_out[0], "held_out_saved_pct": held_out[1]}


def rank(curves: Curves, request: Request, progress: Progress) -> Ranking:
    sweeps, random = sweeps_in(curves), np.random.default_rng(request.seed)
    if max(map(len, sweeps)) < 2:
        raise CoiError(
            "A pruner compares the trials of a group, and no group has more than one. Pass a whole "
            "sweep, or `group_column='none'` to read all runs as one."
        )
    sweeps = [own for own in sweeps if len(own) > 1]
    options = {
        RECOMMENDED: [own for grid in request.pruners.values() for own in grid],
        **request.pruners,
    }
    halves = []
    if len(sweeps) == 1 and len(sweeps[0]) >= _FEWEST_TO_HALVE and len(options[RECOMMENDED]) > 1:
        shuffled = random.permutation(len(sweeps[0]))
        halves = [sweeps[0].part(np.sort(shuffled[half::2])) for half in (0, 1)]
    everything = list(dict.fromkeys([*options[RECOMMENDED], *_DEFAULTS.values()]))
    replayed = _replay_all([*sweeps, *halves], everything, request, random, progress)
    whole, parts = replayed[: len(sweeps)], replayed[len(sweeps) :] or replayed

    last_step = int(np.median([own.last_step for own in sweeps]))
    settings: dict[str, PrunerSetting | None] = {}
    held_out, public = {}, None
    for label, grid in options.items():
        prior = public_figures(request.prior, grid, last_step) if request.prior else None
        chooser = _Chooser(grid, prior, request.max_regret, may_decline=label == RECOMMENDED)
        settings[label] = chooser.choose(whole)
        if len(parts) > 1 and len(grid) > 1:
            chosen = (
                chooser.choose([other for other in parts if other is not own]) for own in parts
            )
            held_out[label] = np.mean(list(map(_mean, ([own] for own in parts), chosen)), axis=0)
        if label == RECOMMENDED and prior is not None and (best := settings[label]):
            public = float(prior[0, grid.index(best)]), float(prior[1, grid.index(best)])
    return Ranking(curves, request, whole, settings | _DEFAULTS, public, held_out)


@dataclass(frozen=True)
class _Chooser:
    grid: Sequence[PrunerSetting]
    public: Floats | None
    limit: float
    may_decline: bool

    def choose(self, seen: Sequence[Replayed]) -> PrunerSetting | None:
        """The most savings within the limit or, for a pruner with none there, the least regret."""
        own = np.array([_mean(seen, setting)[:2] for setting in self.grid]).T
        regret, saved = own
        if self.public is not None:
            weight = weight_of(
                [sum(not run.stopped_early for run in one.trials.runs) for one in seen]
            )
            steadier = [np.mean([one.contenders[setting] for one in seen]) for setting in self.grid]
            regret, saved = weight * np.array([steadier, saved]) + (1 - weight) * self.public
        # However it does on public sweeps, it must also keep the limit on these.
        regret, saved = to_tie_precision(np.maximum(regret, own[0])), to_tie_precision(saved)
        allowed = (regret <= self.limit) & (own[1] > 0)
        if allowed.any():
            return self.grid[int(np.lexsort((regret, -saved, ~allowed))[0])]
        return None if self.may_decline else self.grid[int(np.lexsort((-saved, regret))[0])]


def _replay_all(
    sweeps: Sequence[Trials],
    settings: Sequence[PrunerSetting],
    request: Request,
    random: np.random.Generator,
    progress: Progress,
) -> list[Replayed]:
    largest = max(map(len, sweeps))
    count = int(np.clip(_TRIALS_IN_ALL_ORDERS // largest, _FEWEST_ORDERS, _MOST_ORDERS))
    orders = {
        own: random_orders(len(own), count, random) if request.order == "random" else None
        for own in sweeps
    }

    def work(job: tuple[Trials, str]) -> dict[PrunerSetting | None, Stops]:
        trials, name = job
        # On a short sweep, several shares come to the same step.
        in_steps = {s: s.for_last_step(trials.last_step) for s in settings if s.pruner.name == name}
        distinct = list(dict.fromkeys(in_steps.values()))
        stops = replay(trials, distinct, orders[trials], request.workers)
        places = {setting: distinct.index(own) for setting, own in in_steps.items()}
        return {
            setting: Stops(stops.points[at], stops.pruned[at]) for setting, at in places.items()
        }

    jobs = list(product(sweeps, dict.fromkeys(own.pruner.name for own in settings)))
    found: dict[Trials, dict[PrunerSetting | None, Stops]] = {own: {} for own in sweeps}
    for (trials, _), stops in zip(
        jobs, in_parallel(work, jobs, progress, "Replaying pruners"), strict=True
    ):
        found[trials] |= stops
    replayed = []
    for trials, order in orders.items():
        order = np.arange(len(trials))[None] if order is None else order
        whole = np.broadcast_to(trials.points_by[:, -1], order.shape)
        unpruned = Stops(whole, np.zeros(order.shape, dtype=bool))
        replayed.append(Replayed(trials, order, found[trials] | {None: unpruned}))
    return replayed


def _mean(replayed: Sequence[Replayed], setting: PrunerSetting | None) -> Floats:
    mean: Floats = np.mean([own.figures[setting].mean(axis=1) for own in replayed], axis=0)
    return mean


def _hours_saved(trials: Trials, points: Ints, hardware: Hardware) -> float:
    seconds, rows = trials.seconds_by(hardware.seconds_per_epoch), np.arange(len(trials))
    saved = seconds[rows, trials.points_by[:, -1]] - seconds[rows, points]
    if np.isnan(seconds).any() and not np.nansum(saved):
        return np.nan
    return float(np.nansum(saved, axis=1).mean()) * hardware.gpus / 3600
