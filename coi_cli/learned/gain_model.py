"""The shipped models of how much a run will still gain, with an interval."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from coi_cli._util.arrays import Array, Floats
from coi_cli.learned.past import as_gain
from coi_cli.learned.shipped import shipped_data
from coi_cli.learned.trees import Forest

QUANTILES = (0.05, 0.5, 0.95)
LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_LEAST_REACH = 0.05


@dataclass(frozen=True, eq=False)
class GainModel:
    forests: tuple[Forest, ...]
    """One for each of `QUANTILES`."""
    stretches: Floats
    """For each of `LEVELS`, the multiple of the quantiles' reach that covered so much."""
    start: int | None = None
    """The input that the trees correct, if they do not start from nothing."""

    def targets(self, rows: Array) -> Floats:
        """(3, rows): the reach below the median, the median, and the reach above it."""
        start = 0 if self.start is None else rows[:, self.start]
        low, median, high = (forest.total(rows) + start for forest in self.forests)
        median = np.maximum(median, 0)
        return np.array(
            [
                np.maximum(median - low, _LEAST_REACH),
                median,
                np.maximum(high - median, _LEAST_REACH),
            ]
        )

    def gains(self, rows: Array, level: float) -> Floats:
        """(3, rows): the least, the expected and the largest gain."""
        below, median, above = self.targets(rows)
        stretch = np.interp(level, LEVELS, self.stretches)
        return as_gain(np.array([median - stretch * below, median, median + stretch * above]))

    def to_dict(self) -> dict[str, Any]:
        forests = [forest.to_dict() for forest in self.forests]
        return {"stretches": self.stretches.tolist(), "start": self.start, "forests": forests}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "GainModel":
        forests = tuple(map(Forest.from_dict, data["forests"]))
        return cls(forests, np.array(data["stretches"]), data["start"])


@dataclass(frozen=True)
class Models:
    alone: GainModel
    with_past: GainModel


@cache
def shipped() -> Models:
    data = shipped_data("final_best")
    return Models(GainModel.from_dict(data["alone"]), GainModel.from_dict(data["with_past"]))
