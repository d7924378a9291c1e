"""How much training lies between two evaluations. Rules count points, so this sets their pace."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coi_cli._util.arrays import Array
from coi_cli.curves import Run

_ALIKE = 1.2
"""Cadences within this factor count as the same."""
_SAMPLE = 100


@dataclass(frozen=True)
class Cadence:
    epochs: float | None = None
    steps: float | None = None

    @classmethod
    def of(cls, run: Run) -> "Cadence":
        steps = run.epoch if run.unit == "step" else run.steps
        return cls(_gap(run.epoch) if run.unit == "epoch" else None, _gap(steps))

    @classmethod
    def usual(cls, runs: Sequence[Run]) -> "Cadence":
        sample = [cls.of(run) for run in runs[:: max(1, len(runs) // _SAMPLE)]]
        epochs = sorted(own.epochs for own in sample if own.epochs)
        steps = sorted(own.steps for own in sample if own.steps)
        return cls(*(own[len(own) // 2] if own else None for own in (epochs, steps)))

    @property
    def in_whole_epochs(self) -> bool:
        return self.epochs is not None and self.epochs == round(self.epochs)

    def points_per_point(self, other: "Cadence") -> float | None:
        """How many of the other's points fall within one of these. None if nothing says."""
        pairs = [(self.steps, other.steps), (self.epochs, other.epochs)]
        # An epoch on a larger data set has more steps, and is still one epoch.
        for own, theirs in reversed(pairs) if self.in_whole_epochs else pairs:
            if own and theirs:
                return 1.0 if 1 / _ALIKE < own / theirs < _ALIKE else own / theirs
        return None

    def __str__(self) -> str:
        if self.steps and not self.in_whole_epochs:
            return "every step" if self.steps == 1 else f"every {self.steps:,.10g} steps"
        return "every epoch" if self.epochs == 1 else f"every {self.epochs or 0:,.4g} epochs"


def mixed_cadences(runs: Sequence[Run]) -> list[str]:
    """A notice, if runs of one group were evaluated at different intervals."""
    first: dict[str, tuple[Run, Cadence]] = {}
    for run in runs[:: max(1, len(runs) // (3 * _SAMPLE))]:
        own = Cadence.of(run)
        other, usual = first.setdefault(run.group, (run, own))
        if not 0.6 < (usual.points_per_point(own) or 1) < 1.7:
            return [
                f"These runs mix cadences: {other.name} was evaluated {usual}, and {run.name} "
                f"{own}. A number of points means something else in each, so tune on one cadence, "
                "or use shares of the budget."
            ]
    return []


def _gap(counts: Array | None) -> float | None:
    gaps = np.empty(0) if counts is None else np.sort(np.diff(counts))
    gaps = gaps[gaps > 0]
    return round(float(gaps[len(gaps) // 2]), 6) or None if len(gaps) else None
