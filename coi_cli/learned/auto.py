"""auto: a ready-trained rule that needs only the budget."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from coi_cli._util.arrays import Floats
from coi_cli.learned.forecast import gain_in_words
from coi_cli.learned.inputs import input_rows, load_forest
from coi_cli.learned.shipped import shipped_data
from coi_cli.learned.trees import Forest
from coi_cli.rules.protocol import Block, Learner, Param, Rule

REGRETS = (0.25, 0.35, 0.5, 0.7, 1.0, 1.2, 1.5, 2.0)
WARMUPS = (0, "50%", "70%")
_FEWEST_POINTS = 4


@dataclass(frozen=True, eq=False)
class AutoModel:
    forest: Forest
    silent_share: float
    """It stops no run within this share of the budget."""
    gains: Floats
    regrets: Floats
    """The mean regret that stopping below each of the rising `gains` is calibrated to keep."""

    def gain(self, block: Block) -> Floats:
        """The percent still to gain for each percent of the budget left; NaN where it is silent."""
        first = max(block.needed_from, _FEWEST_POINTS)
        speaks = (block.points >= first) & (
            block.points > self.silent_share * block.budget[:, None]
        )
        where, gain = np.nonzero(speaks & ~np.isnan(block.val)), block.blank()
        if len(where[0]):
            gain[where] = self.forest.predict(input_rows(block, self.forest.inputs, where))
        return gain

    def to_dict(self) -> dict[str, Any]:
        calibration = {"gains": self.gains.tolist(), "regrets": self.regrets.tolist()}
        return {"silent_share": self.silent_share, **calibration, "forest": self.forest.to_dict()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "AutoModel":
        gains, regrets = np.array([data["gains"], data["regrets"]], dtype=float)
        if gains.ndim != 1 or len(gains) < 2 or not (np.diff([gains, regrets]) > 0).all():
            raise ValueError("the model's calibration does not rise")
        return cls(load_forest(data["forest"]), float(data["silent_share"]), gains, regrets)


@cache
def shipped() -> AutoModel:
    return AutoModel.from_dict(shipped_data("auto"))


def expected_gain(block: Block, model: AutoModel) -> Floats:
    return block.cached(model.gain)


def regret_of_stopping(block: Block, model: AutoModel) -> Floats:
    return np.interp(expected_gain(block, model), model.gains, model.regrets, right=np.inf)


AUTO = Rule(
    name="auto",
    measures="mean regret of stopping at such points",
    summary="Ready-trained on public runs: little is left to gain. It needs only the budget.",
    formula="the mean regret that stopping at points like this one cost on public runs",
    source="Fitted on the collections that the manual's page on auto credits",
    statistic=regret_of_stopping,
    params=[Param("regret", 1.0, "the mean regret to allow, in percent", low=0.25, high=2)],
    threshold="regret",
    fires="<=",
    needs_budget=True,
    wide=lambda scale, given: {"warmup": []},
    learner=Learner(
        AutoModel.from_dict, shipped=shipped, tuned_axes={"regret": REGRETS, "warmup": WARMUPS}
    ),
    reason=lambda block, point, model: gain_in_words(block, point, model.forest),
    outlook=lambda block, point, setting: gain_in_words(block, point, setting.model.forest),
)
