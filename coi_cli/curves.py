"""Runs in memory: one array of points per run, lower is better."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from coi_cli._util.arrays import Array, Floats
from coi_cli._util.wording import count, listing
from coi_cli.errors import CoiError, require
from coi_cli.metric import Metric

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_GROUP = "all"
_PER_POINT = ("val", "train", "epoch", "seconds", "lr", "steps")


@dataclass(frozen=True)
class Trial:
    """What a hyper-parameter study records of a run."""

    number: int
    state: str
    """complete, pruned, fail, running or waiting."""
    params: Mapping[str, Any]


@dataclass(eq=False)
class Run:
    """One training run. Every array has a value per point, and `val` is finite."""

    name: str
    group: str
    source: str
    metric: Metric
    val: Floats
    train: Floats | None
    epoch: Array
    seconds: Floats | None = None
    """Time since the start of training."""
    lr: Floats | None = None
    diverged_epochs: Array = field(default_factory=lambda: np.empty(0))
    """The evaluations after the last point, which gave NaN or infinity."""
    first_nonfinite: tuple[int, float] | None = None
    """How many points came before the first NaN or infinity, and its epoch."""
    stopped_early: bool = False
    budget: int | None = None
    secondary_metric: tuple[str, float] | None = None
    """Another validation column that is best at a clearly different epoch, and that epoch."""
    number: int | None = None
    """Its place among the fits of a log that holds several under one name."""
    steps: Array | None = None
    """The optimiser's steps, where the log counts them."""
    unit: str = "epoch"
    """What `epoch` counts: epoch, step or, with no counter in the log, evaluation."""
    planned: int | None = None
    """The budget that the log's own counters imply, as in "Epoch 3/50"."""
    ends_at: str | None = None
    """Where the log ends in its own words, such as "step 5 of 20"."""
    whole_length: int | None = None
    """Its number of evaluations before a horizon cut it."""
    doubt: str | None = None
    """Why its last values may be no evaluations. Nothing live stops a run on those."""
    fitness_of: str | None = None
    """The tool, ultralytics or yolov5, whose own early stopping follows this metric."""
    trial: Trial | None = None
    started: float | None = None
    """When it began, in seconds since 1970."""
    nonfinite: tuple[Array, Floats] | None = None
    """The places, among all its evaluations, of those that gave NaN or infinity, and for each
    its value, epoch and step. A pruner sees these too."""

    def __len__(self) -> int:
        return len(self.val)

    @cached_property
    def oracle(self) -> int:
        return int(self.val.argmin()) + 1

    @property
    def censored(self) -> bool:
        return self.oracle == len(self)

    @property
    def diverged_points(self) -> int:
        return len(self.diverged_epochs)

    @property
    def diverged(self) -> bool:
        return self.diverged_points > 0

    @property
    def stated_budget(self) -> int | None:
        return self.budget or self.planned

    def is_unfinished(self, budget: int | None = None) -> bool:
        """Whether the log ends short of its budget while the run was still improving."""
        planned = budget or self.stated_budget or 0
        improving = self.oracle > 0.9 * len(self) and not (self.diverged or self.stopped_early)
        return improving and (self.whole_length or len(self)) < 0.95 * planned

    def keep_nonfinite(self, errors: Floats, epochs: Array, steps: Array | None) -> None:
        """Note the evaluations that are no points. The arrays have a value for every evaluation."""
        finite = np.isfinite(errors)
        if not finite.all():
            ends = np.flatnonzero(finite)
            self.diverged_epochs = epochs[ends[-1] + 1 if len(ends) else 0 :]
            self.first_nonfinite = int(finite.argmin()), float(epochs[finite.argmin()])
            columns = np.array([errors, epochs, epochs if steps is None else steps], dtype=float)
            self.nonfinite = np.flatnonzero(~finite), columns[:, ~finite]

    def without_first(self) -> "Run":
        return replace(self, **self._cut(slice(1, None)))

    def after(self, earlier: "Run") -> "Run":
        """This run, with the points of `earlier` that came before its first."""
        kept = earlier._cut(earlier.epoch < self.epoch[0])

        def joined(own: Array | None, before: Array | None) -> Array | None:
            return None if own is None or before is None else np.concatenate([before, own])

        arrays: dict[str, Any] = {name: joined(getattr(self, name), kept[name]) for name in kept}
        if self.first_nonfinite:
            points, epoch = self.first_nonfinite
            arrays["first_nonfinite"] = points + len(kept["val"]), epoch
        return replace(self, **arrays)

    def _cut(self, points: slice | Array) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in _PER_POINT}
        return {name: None if own is None else own[points] for name, own in arrays.items()}

    def head(self, points: int) -> "Run":
        if points >= len(self):
            return replace(self, diverged_epochs=self.diverged_epochs[: points - len(self)])
        return replace(
            self,
            **self._cut(slice(points)),
            diverged_epochs=self.diverged_epochs[:0],
            stopped_early=False,
            secondary_metric=None,
        )

    def label(self, point: int) -> float:
        """The epoch or step that was logged for a point counted from 1."""
        return float(self.epoch[point - 1])


@dataclass(eq=False, repr=False)
class Curves:
    """The runs that `read_curves` found, in order of group and name."""

    runs: list[Run]
    left_out: list[Run] = field(default_factory=list)
    """Runs with fewer than 2 points."""
    notices: list[str] = field(default_factory=list)
    """What the reader did that the user should know."""
    files: list[str] = field(default_factory=list)
    """Every file that was read."""
    unseen_notices: list[str] = field(default_factory=list)
    """The notices, if a verb did the reading itself, so that its result must pass them on."""

    @classmethod
    def of(
        cls, runs: Iterable[Run], notices: list[str], files: list[str], may_be_short: bool = False
    ) -> "Curves":
        # A fixed order keeps folds and sums the same however the input was arranged.
        ordered = sorted(runs, key=lambda run: (run.group, run.name))
        usable = [run for run in ordered if len(run) >= 2]
        short = [run for run in ordered if len(run) < 2]
        if not (usable or may_be_short):
            found = listing(f"{run.source} ({count(len(run), 'point')})" for run in short)
            raise CoiError(
                f"Nothing to replay in {found}: no run has more than one validation point. "
                "Pass a log with at least 2 finite validation values in a run."
            )
        return cls(usable, short, notices, files)

    def __len__(self) -> int:
        return len(self.runs)

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)

    def __repr__(self) -> str:
        return f"<Curves: {self.describe()}>"

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(own)}</p>" for own in [self.describe(), self.census(), *self.notices]
        )

    def to_frame(self) -> "pd.DataFrame":
        """One row per evaluation, with the columns that `coi convert` writes."""
        from coi_cli.tidy import to_arrow

        frame: pd.DataFrame = to_arrow(self).to_pandas()
        return frame

    @cached_property
    def metrics(self) -> list[Metric]:
        """The distinct readings, the most used first."""
        return [metric for metric, _ in Counter(run.metric for run in self.runs).most_common()]

    @property
    def groups(self) -> list[str]:
        return sorted({run.group for run in self.runs})

    def head(self, horizon: int | None) -> "Curves":
        if horizon is None:
            return self
        require(horizon >= 2, "`horizon`", "at least 2", horizon)

        def cut(run: Run) -> Run:
            whole = run.whole_length or len(run) + run.diverged_points
            return replace(run.head(horizon), whole_length=whole)

        return replace(self, runs=[*map(cut, self.runs)], left_out=[*map(cut, self.left_out)])

    def describe(self) -> str:
        """One line on what was read, and from which columns."""
        groups = f" in {len(self.groups):,} groups" if len(self.groups) > 1 else ""
        readings = "; ".join(metric.describe() for metric in self.metrics[:3])
        more = f"; and {len(self.metrics) - 3} more" if len(self.metrics) > 3 else ""
        return f"{count(len(self), 'run')}{groups}: {readings}{more}."

    def census(self) -> str:
        """One line on the runs that are censored, diverged or left out."""
        censored = sum(run.censored for run in self.runs)
        diverged = sum(run.diverged for run in self.runs)
        names = f": {listing(run.name for run in self.left_out)}" if self.left_out else ""
        return (
            f"Runs: {censored:,} censored (best at the last point), {diverged:,} diverged, "
            f"{len(self.left_out):,} left out (fewer than 2 points{names})."
        )


@dataclass(frozen=True)
class Budgets:
    """The planned number of points of a run, known before it starts."""

    longest: int
    by_group: dict[str, int] = field(default_factory=dict)
    fixed: int | None = None
    """A budget that the user gave, which holds for every run."""

    @classmethod
    def learn(cls, runs: Iterable[Run], fixed: int | None = None) -> "Budgets":
        require(fixed is None or fixed >= 1, "`budget`", "at least 1", fixed)
        if fixed is not None:
            return cls(fixed, fixed=fixed)
        by_group: dict[str, int] = {}
        for run in runs:
            planned = run.stated_budget or run.whole_length or len(run) + run.diverged_points
            by_group[run.group] = max(planned, by_group.get(run.group, 0))
        return cls(max(by_group.values()), by_group)

    def of(self, run: Run) -> int:
        return self.fixed or run.stated_budget or self.by_group.get(run.group, self.longest)

    def stretched(self, factor: float) -> "Budgets":
        def points(budget: int) -> int:
            return max(1, round(budget * factor))

        by_group = {group: points(own) for group, own in self.by_group.items()}
        return Budgets(points(self.longest), by_group, self.fixed and points(self.fixed))
