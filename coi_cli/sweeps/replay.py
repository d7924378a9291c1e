"""Replay one sweep many times at once, event by event.

Workers take turns to report one value each. One whose trial ends takes up the next in line.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coi_cli import scores
from coi_cli._util.arrays import Flags, Floats, Ints
from coi_cli.sweeps.settings import PrunerSetting
from coi_cli.sweeps.trials import NEVER, Trials

_CONTENDERS = 4


class Stops(NamedTuple):
    """(settings, orders, trials) arrays, with trials in their logged order."""

    points: Ints
    pruned: Flags


def replay(
    trials: Trials, settings: Sequence[PrunerSetting], orders: Ints | None, workers: int
) -> Stops:
    """`settings` are of one pruner. `orders` is (orders, trials), or None for the logged order."""
    size, workers = len(trials), min(workers, len(trials))
    numbers = trials.numbers if orders is None else np.arange(size)
    orders = np.arange(size)[None] if orders is None else orders
    pruner, total = settings[0].pruner, len(settings) * len(orders)
    columns = zip(*(own.for_last_step(trials.last_step).values for own in settings), strict=True)
    values = {
        p.name: np.repeat(own, len(orders)) for p, own in zip(pruner.params, columns, strict=True)
    }
    referee, queue = pruner.referee(trials, values, workers), np.tile(orders, (len(settings), 1))

    # Moments count turns: worker w makes its reports at w, w + workers, and so on.
    trial, began = queue[:, :workers].copy(), np.tile(np.arange(workers), (total, 1))
    now, taken = np.zeros(total, dtype=np.int64), np.full(total, workers)
    reports, pruned = np.zeros((total, size), dtype=np.int32), np.zeros((total, size), dtype=bool)
    replays, hands = np.nonzero(began < NEVER)
    referee.start(replays, hands, numbers[hands])
    while len(replays):
        running, since = trial[replays, hands], began[replays, hands]
        reported = np.maximum(0, -((since - now[replays]) // workers))
        look = referee.next_look(replays, hands, running, reported)
        judged = look < trials.reports[running]
        report = np.where(judged, look, np.maximum(trials.reports[running] - 1, 0))
        moment = since + report * workers
        now[:] = NEVER
        np.minimum.at(now, replays, moment)
        events = (own[moment == now[replays]] for own in (replays, hands, running, report, judged))
        replays, hands, running, report, judged = events

        cut = np.zeros(len(replays), dtype=bool)
        cut[judged] = referee.prunes(*(own[judged] for own in (replays, hands, running, report)))
        completes = ~judged & trials.completes[running]
        referee.complete(replays[completes], running[completes])
        replays, hands, running, report, cut = (
            own[cut | ~judged] for own in (replays, hands, running, report, cut)
        )
        reports[replays, running], pruned[replays, running] = report + 1, cut
        began[replays, hands] = NEVER
        replays, hands = (own[taken[replays] < size] for own in (replays, hands))
        trial[replays, hands], began[replays, hands] = (
            queue[replays, taken[replays]],
            now[replays] + workers,
        )
        referee.start(replays, hands, numbers[taken[replays]])
        taken[replays] += 1
        replays, hands = np.nonzero(began < NEVER)
    shape = (len(settings), len(orders), size)
    return Stops(trials.points_by[np.arange(size), reports].reshape(shape), pruned.reshape(shape))


def score(trials: Trials, points: Ints) -> Floats:
    """Regret, savings and whether the winner was kept, along a new first axis, in percent."""
    rows, whole = np.arange(len(trials)), trials.points_by[:, -1]
    kept, best = trials.best_by[rows, points].min(axis=-1), trials.best_by[rows, whole].min()
    if not np.isfinite(best):  # A part of a sweep in which every trial diverged at once.
        return np.zeros((3, *kept.shape))
    regret = scores.regret_pct(kept, np.full(kept.shape, best))
    return np.array([regret, 100 * (1 - points.sum(axis=-1) / whole.sum()), 100 * (kept == best)])


def contenders_regret(trials: Trials, points: Ints) -> float:
    """The mean regret if each of the best few trials had been the winner.

    One winner's fate is mostly luck. Theirs say better what the next sweep's winner will meet.
    """
    rows = np.arange(len(trials))
    kept, bests = (trials.best_by[rows, own] for own in (points, trials.points_by[:, -1]))
    order = np.argsort(bests, kind="stable")
    places = np.flatnonzero(np.isfinite(bests[order][:_CONTENDERS]))
    regrets = [
        scores.regret_pct(kept[:, order[at:]].min(axis=1), bests[order[[at]]]) for at in places
    ]
    return float(np.mean(regrets or 0))


def fewer_trials(trials: Trials, orders: Ints, points: Ints) -> Ints:
    """No pruning: in each order, the trials that fit within as many points as `points` spent."""
    lengths = trials.points_by[orders, -1]
    left = points.sum(axis=-1, keepdims=True) - (np.cumsum(lengths, axis=1) - lengths)
    trained: Ints = np.empty_like(lengths)
    np.put_along_axis(trained, orders, np.clip(left, 0, lengths), axis=1)
    return trained


def random_orders(size: int, count: int, random: np.random.Generator) -> Ints:
    return random.permuted(np.tile(np.arange(size), (count, 1)), axis=1)
