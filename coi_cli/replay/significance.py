"""Intervals and paired tests."""

import numpy as np
import pandas as pd

from coi_cli._util.arrays import Floats
from coi_cli.errors import require
from coi_cli.scores import TIE_DECIMALS

_RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 100


def bootstrap_interval(totals: Floats, sizes: Floats, seed: int) -> tuple[float, float]:
    """A 95% interval for sum(totals) / sum(sizes), resampling whole units. NaN for one unit."""
    require(seed >= 0, "--seed", "at least 0", seed)
    units = len(totals)
    if units < 2:
        return np.nan, np.nan
    random, means = np.random.default_rng(seed), []
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        drawn = random.integers(units, size=(_RESAMPLES_AT_ONCE, units))
        means.append(totals[drawn].sum(axis=1) / sizes[drawn].sum(axis=1))
    low, high = np.percentile(np.concatenate(means), [2.5, 97.5])
    return float(low), float(high)


def holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def compare(scored: pd.DataFrame, baseline: str, seed: int) -> pd.DataFrame:
    """Each rule's |NEMESID| less the baseline's. Groups are the unit, if there are several."""
    from scipy.stats import wilcoxon

    sizes = scored.pivot(index=["group", "row"], columns="rule", values="nemesid").abs()
    unit = "group" if scored["group"].nunique() > 1 else "row"
    rows = []
    for rule in sizes.columns.drop(baseline):
        paired = (sizes[rule] - sizes[baseline]).dropna().groupby(level=unit).mean()
        differences = paired.round(TIE_DECIMALS).to_numpy()
        low, high = bootstrap_interval(differences, np.ones(len(differences)), seed)
        moved = differences[differences != 0]
        p_value = float(wilcoxon(moved).pvalue) if len(moved) > 1 else 1.0
        rows.append((rule, len(differences), differences.mean(), low, high, p_value))
    table = pd.DataFrame(
        rows, columns=["rule", "units", "diff", "diff_low", "diff_high", "p_value"]
    ).astype({"units": "Int64", "rule": scored["rule"].dtype})
    return table.assign(p_holm=holm(table["p_value"].to_numpy(dtype=float)))
