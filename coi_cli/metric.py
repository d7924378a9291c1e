"""What was logged, and how it maps to the lower-is-better values that rules see."""

import re
from dataclasses import dataclass, replace
from typing import TypeVar

from coi_cli._util.arrays import Floats
from coi_cli.column_names import parse_name
from coi_cli.errors import CoiError, require_choice

MODES = ("min", "max")
SCALES = ("raw", "fraction", "percent")

CLEAR_OF_ZERO = 0.05
"""A loss that is above this, and then exactly 0, did not fall or round to it."""
HIGH_FILLERS = tuple(10.0**power - less for power in range(3, 13) for less in (1, 0))
"""999, 1000, 9999 and so on, with which a loss is often set up before its first evaluation."""
_SPLIT_PREFIX = re.compile(r"(?i)^(val|valid|validation|eval|test)[_/ .-](epoch_)?")

Values = TypeVar("Values", float, Floats)


@dataclass(frozen=True)
class Metric:
    val: str = "val_loss"
    train: str | None = None
    mode: str = "min"
    scale: str = "raw"

    def __post_init__(self) -> None:
        require_choice("mode", self.mode, MODES)
        require_choice("scale", self.scale, SCALES)
        if self.mode == "min" and self.scale != "raw":
            raise CoiError(
                f"Scale '{self.scale}' is for scores where higher is better. "
                "Set mode to max, or leave scale out."
            )

    def read_as(self, mode: str | None, scale: str | None) -> "Metric":
        """With what the user said of direction and scale in place of its own."""
        mode = mode or ("max" if scale in ("fraction", "percent") else self.mode)
        return replace(self, mode=mode, scale=scale or (self.scale if mode == self.mode else "raw"))

    @property
    def factor(self) -> float:
        """How many units of error one logged unit is."""
        return 100.0 if self.scale == "fraction" else 1.0

    def to_error(self, logged: Values) -> Values:
        if self.mode == "min":
            return logged
        return -logged if self.scale == "raw" else 100.0 - self.factor * logged

    def to_logged(self, error: float) -> float:
        if self.scale == "raw":
            return float(self.to_error(error))
        # Rounding undoes the last-digit noise of subtracting from 100 twice.
        return round(float(100.0 - error) / self.factor, 13)

    @property
    def reading(self) -> str:
        if self.mode == "min":
            return "lower is better"
        return {
            "raw": "higher is better, negated",
            "fraction": "a 0..1 score, read as 100 - percent",
            "percent": "a percentage, read as 100 - percent",
        }[self.scale]

    def name_with(self, prefix: str | None) -> str:
        """The validation metric as a framework with that prefix would name it."""
        if prefix is None:
            return self.val
        name = self.val.removeprefix("epoch/")  # Added by W&B's logger for Keras.
        if name.startswith(prefix):
            return name
        if parse_name(name).key == ("loss",):  # However a job printed it, as in Validation Loss.
            return prefix + "loss"
        rest = _SPLIT_PREFIX.sub("", name)
        return prefix + ("_".join(rest.lower().split()) if " " in name else rest)

    def training_name(self) -> str:
        """The usual name of the same metric on the training set: train/acc for val/acc."""
        return _SPLIT_PREFIX.sub(lambda split: "train" + split[0][len(split[1])], self.val)

    def describe(self) -> str:
        train = f"training {self.train}" if self.train else "no training column"
        return f"validation {self.val} ({self.reading}), {train}"
