"""Boosted trees as plain data, evaluated with NumPy so that a training job needs no XGBoost."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from coi_cli._util.arrays import Array, Floats, Ints

_DEEPEST = 12
_VISITS_AT_ONCE = 32_768


@dataclass(frozen=True, eq=False)
class Forest:
    """Full binary trees, one a row, stored level by level. It predicts exp(base + the leaves)."""

    inputs: tuple[str, ...]
    base: float
    features: Ints
    thresholds: Array
    """float32. An input at or above its threshold goes right."""
    leaves: Floats

    def predict(self, rows: Array) -> Floats:
        return np.exp(self.total(rows))

    def total(self, rows: Array) -> Floats:
        step = max(1, _VISITS_AT_ONCE // len(self.leaves))
        sums = [self._sum(rows[start : start + step]) for start in range(0, len(rows), step)]
        total: Floats = self.base + np.concatenate([np.empty(0), *sums])
        return total

    @cached_property
    def _levels(self) -> list[tuple[Array, Array]]:
        widths = [2**level for level in range(self.leaves.shape[1].bit_length() - 1)]
        spans = [slice(width - 1, 2 * width - 1) for width in widths]
        return [(self.features[:, at].ravel(), self.thresholds[:, at].ravel()) for at in spans]

    def _sum(self, rows: Array) -> Any:
        row_starts = np.arange(len(rows))[:, None] * rows.shape[1]
        node = np.arange(len(self.leaves))
        for features, thresholds in self._levels:
            right = rows.take(row_starts + features.take(node)) >= thresholds.take(node)
            node = 2 * node + right
        return self.leaves.take(node).sum(axis=1)

    def to_dict(self) -> dict[str, Any]:
        return {
            "inputs": list(self.inputs),
            "base": self.base,
            "features": self.features.tolist(),
            # Through text, which has the fewest digits that give the same float32 back.
            "thresholds": self.thresholds.astype(str).astype(float).tolist(),
            "leaves": self.leaves.tolist(),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Forest":
        inputs, base = tuple(data["inputs"]), float(data["base"])
        features = np.array(data["features"], dtype=np.int64)
        with np.errstate(over="ignore"):
            thresholds = np.array(data["thresholds"], dtype=np.float32)
        leaves = np.array(data["leaves"], dtype=float)
        full = leaves.ndim == 2 and leaves.shape[1] in [2**d for d in range(1, _DEEPEST + 1)]
        if not full or not features.shape == thresholds.shape == leaves[:, 1:].shape:
            raise ValueError("the model's trees are incomplete")
        if not ((features >= 0) & (features < len(inputs))).all():
            raise ValueError("a tree refers to an input that the model does not have")
        if not all(np.isfinite(numbers).all() for numbers in (base, thresholds, leaves)):
            raise ValueError("the model holds a value that is not a finite number")
        return cls(inputs, base, features, thresholds, leaves)
