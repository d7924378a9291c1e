"""Folds and bootstrap intervals, fixed by a seed."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from coi_cli._util.arrays import Array, Floats, Ints
from coi_cli.errors import require

_RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 100
_MOST_UNITS_KEPT = 5000


def shuffled_places(units: Array, seed: int) -> Ints:
    """Each item's place in a random order of the units. `place % k` deals k folds."""
    require(seed >= 0, "`seed`", "at least 0", seed)
    distinct, unit = np.unique(units, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[unit]


def bootstrap_interval(totals: Floats, sizes: Floats, seed: int) -> tuple[float, float]:
    """A 95% interval for sum(totals) / sum(sizes), resampling whole units. NaN for one unit."""
    require(seed >= 0, "`seed`", "at least 0", seed)
    units = len(totals)
    if units < 2:
        return np.nan, np.nan
    is_even, means = (sizes == 1).all(), []
    for drawn in _kept_draws(units, seed) if units <= _MOST_UNITS_KEPT else _draws(units, seed):
        means.append(
            totals.take(drawn).sum(axis=1) / (units if is_even else sizes.take(drawn).sum(axis=1))
        )
    low, high = np.percentile(np.concatenate(means), [2.5, 97.5])
    return float(low), float(high)


def _draws(units: int, seed: int) -> Iterator[Ints]:
    random = np.random.default_rng(seed)
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        yield random.integers(units, size=(_RESAMPLES_AT_ONCE, units))


@lru_cache(maxsize=1)
def _kept_draws(units: int, seed: int) -> list[Ints]:
    """Every row of a table resamples the same units."""
    return [own.astype(np.int16) for own in _draws(units, seed)]
