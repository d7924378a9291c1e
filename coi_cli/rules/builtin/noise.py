"""The high noise ratio."""

import numpy as np

from coi_cli._util.arrays import Floats
from coi_cli.rules import grid_values
from coi_cli.rules.protocol import Axes, Block, DataScale, Param, Rule, steps


def noise_ratio(block: Block, k: int, absolute: bool, scale: float) -> Floats:
    result = block.blank()
    train = block.train
    windows = train.shape[1] - k - 2
    if windows < 1:
        return result
    bends = train[:, 2:] - 2 * train[:, 1:-1] + train[:, :-2]
    if absolute:
        np.abs(bends, out=bends)
    noise, level = bends[:, :windows].copy(), train[:, 2 : 2 + windows].copy()
    for i in range(1, k):
        noise += bends[:, i : i + windows]
        level += train[:, 2 + i : 2 + i + windows]
    noise *= scale
    np.divide(noise, np.abs(level), out=result[:, k + 2 :], where=level != 0)
    return result


def _wide(scale: DataScale, given: Axes) -> Axes:
    unit = float(given.get("scale", [1.0])[0])
    axes: Axes = {
        "k": grid_values.windows(scale),
        "alpha": grid_values.round_numbers(1e-3 * unit, 30 * unit),
    }
    # A threshold that the user chose was meant for the printed form.
    return axes if "alpha" in given else {**axes, "absolute": [False, True]}


HNR = Rule(
    name="hnr",
    measures="noise ratio",
    summary="High noise ratio: the training curve bends a lot for its level.",
    formula="scale * sum(t[i] - 2 t[i-1] + t[i-2]) / |sum(t[i])|, i = e-k..e-1",
    source="Vilares Ferro et al. 2024",
    statistic=noise_ratio,
    params=[
        Param("k", 5, "window length", grid=[5], low=1, high=10_000, counts_points=True),
        Param("alpha", 5.0, "largest ratio", grid=steps(5, 25, 0.5)),
        Param("absolute", False, "sum the terms' magnitudes, which measures jitter"),
        Param("scale", 1.0, "multiplies the ratio", low=1e-12),
    ],
    needs_train=True,
    wide=_wide,
)
