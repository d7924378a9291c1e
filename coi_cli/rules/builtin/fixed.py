"""Rules that do not look at the curve."""

import numpy as np

from coi_cli._util.arrays import Floats
from coi_cli.rules import grid_values
from coi_cli.rules.protocol import Block, Param, Rule


def point_number(block: Block) -> Floats:
    return np.broadcast_to(block.points.astype(float), block.val.shape)


MNE = Rule(
    name="mne",
    measures="point",
    summary="Maximum number of epochs: stop at a fixed point.",
    formula="e",
    source="Vilares Ferro et al. 2024",
    statistic=point_number,
    params=[
        Param("m", 100, "the point to stop at", grid=range(10, 101, 10), low=1, counts_points=True)
    ],
    threshold="m",
    fires=">=",
    wide=lambda scale, given: {"m": grid_values.lengths(scale.most_points), "warmup": []},
)

NEVER = Rule(
    name="never",
    summary="Do not stop early. It is what tune recommends when no setting is safe.",
    formula="none, so it is never true",
    statistic=Block.blank,
    params=[Param("alpha", 0.0, "has no effect")],
    wide=lambda scale, given: {"warmup": []},
)
