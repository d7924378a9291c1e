"""What public runs say of a setting, and how far a user's own runs move that.

Regret is rare and large, so a few runs hide it, and a search then picks the luckiest setting.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import numpy as np

from coi_cli._util.arrays import Floats
from coi_cli.curves import Budgets, Run
from coi_cli.forecast import auto
from coi_cli.forecast.auto import AutoModel
from coi_cli.rules.builtin.patience import PATIENCE
from coi_cli.rules.settings import Grid
from coi_cli.tuning.goal import Means
from coi_cli.tuning.public_table import PublicTable

MARGIN = 0.8
"""Public regret must stay within this share of a limit, since a new task may be harder."""
RUNS_FOR_REGRET, _RUNS_FOR_SAVINGS = 10, 2
"""How many of the user's runs the public figures count as."""
_STANDARD_ERRORS = 0.5
"""Added to the user's mean regret, against the luck of the best among many settings."""


@dataclass(frozen=True)
class Evidence:
    """What the prior needs to know of the user's runs."""

    runs: int
    sound_runs: float
    """Less those that cannot show a stop to be safe, such as unfinished ones."""
    budget: float
    level: float
    """The typical size of a best value, as rules see it."""
    logged_level: float

    @classmethod
    def of(cls, runs: Sequence[Run], budgets: Budgets, sound_runs: float) -> "Evidence":
        levels = np.array([min(abs(run.val[run.oracle - 1]), 1e100) for run in runs])
        level = float(np.median(levels)) or 1.0
        budget = float(np.median([budgets.of(run) for run in runs]))
        return cls(len(runs), sound_runs, budget, level, level / runs[0].metric.factor)


@dataclass(frozen=True, eq=False)
class Prior:
    model: AutoModel
    auto: PublicTable
    patience: PublicTable

    def public(self, grid: Grid, evidence: Evidence) -> tuple[Floats, Floats] | None:
        """Each setting's public savings and regret, if settings like it were replayed there."""

        def shares(name: str) -> Floats:
            return np.array(
                [
                    float(own[:-1]) if isinstance(own, str) else 100 * own / evidence.budget
                    for own in grid.axis(name)
                ]
            )

        if grid.rule is auto.AUTO:
            table, values = self.auto, {"regret": np.array(grid.axis("regret"))}
        elif grid.rule is PATIENCE and grid.axis("growth") == (0,):
            unit = 1.0 if all(grid.axis("relative")) else evidence.level
            deltas = np.array(grid.axis("min_delta")) / unit
            table, values = self.patience, {"n": shares("n"), "min_delta": deltas}
        else:
            return None
        # The grid lists its axes in the table's order, with others between them.
        shape = [len(own) if name in table.axes else 1 for name, own in grid.axes.items()]
        saved, regret = (
            np.broadcast_to(own.reshape(shape), grid.shape).ravel()
            for own in table.at(values | {"warmup": shares("warmup")})
        )
        return saved, regret

    def expected(self, grid: Grid, own: Means, evidence: Evidence) -> Means:
        """How each setting should do on the next run, from the user's runs and the public ones."""
        # Of other rules, assume that saving as much costs what it did for the best public settings.
        saved, regret = self.public(grid, evidence) or (
            own.saved,
            self.patience.regret_at(own.saved),
        )
        # The largest regret and the mean bound the spread, and half of that bound is typical.
        error = np.sqrt(own.regret * own.worst_regret / 2 / evidence.runs)
        luck = 0 if grid.rule.needs_fitting else _STANDARD_ERRORS * error

        def blend(public: Floats, seen: Floats) -> Floats:
            """Runs that cannot show safety still count where they show a loss."""
            means = [
                (RUNS_FOR_REGRET * public + runs * seen) / (RUNS_FOR_REGRET + runs)
                for runs in (evidence.runs, evidence.sound_runs)
            ]
            return np.maximum(means[0], means[1])

        weight = evidence.sound_runs / (evidence.sound_runs + _RUNS_FOR_SAVINGS)
        return replace(
            own,
            saved=weight * own.saved + (1 - weight) * saved,
            regret=blend(regret / MARGIN, own.regret + luck),
            drop=blend(regret / MARGIN / 100 * evidence.logged_level, own.drop),
        )


@cache
def shipped() -> Prior:
    data = json.loads((files(__package__) / "data/prior.json").read_bytes())
    return Prior(
        auto.shipped(), *(PublicTable.from_dict(data[own]) for own in ("auto", "patience"))
    )
