"""The one path from a table's columns to runs."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from coi_cli._util.arrays import Array, Flags, Floats, Ints
from coi_cli.column_names import INDEX_NAME, STEP_NAMES, normalise, parse_name
from coi_cli.curves import Run
from coi_cli.errors import CoiError
from coi_cli.metric import Metric
from coi_cli.readers.assembly.columns import find_roles, first_named
from coi_cli.readers.assembly.counters import refuse_sweep_results, unasked_labels, with_total_apart
from coi_cli.readers.assembly.elapsed_time import find_time_column
from coi_cli.readers.assembly.evaluations import (
    Evaluations,
    RestartError,
    RunRows,
    find_evaluations,
)
from coi_cli.readers.assembly.membership import Rows, split_into_runs
from coi_cli.readers.assembly.placeholders import find_placeholders, may_hold_any
from coi_cli.readers.options import ReadOptions
from coi_cli.readers.source import NoColumnYetError, NoPointsYetError
from coi_cli.readers.table import Numbers, Table

_NAMES_OF_MODELS = ("model", "model name", "name", "experiment", "config", "method", "fold", "seed")


class TableReader:
    """Runs with no name of their own get an empty one, to be named after their file."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.asked = table, options
        if table.hints.stored_metric:  # Its columns have fixed names, whatever was logged.
            options = replace(
                options, val=None, metric=None, mode=None, scale=None, policy_metric=None
            )
        if table.hints.splits_fits:
            options = replace(options, on_restart=options.on_restart or "split")
        self.options = options
        self.roles = roles = find_roles(table, options)
        self.notices = list(table.notices)
        if not table.rows:
            raise NoPointsYetError(f"{table.path} has no rows of data. Pass a log with some.")
        self._check_pairing()
        counted = roles.step or normalise(roles.epoch or INDEX_NAME) != INDEX_NAME
        if not (counted or roles.run or options.epoch_column):
            refuse_sweep_results(table, roles.lr)
        # Names first: their codes are dropped before the large columns load.
        self.members = list(split_into_runs(table, roles))
        self.val = table.numbers(roles.val)
        self.train = self._optional(roles.train)
        self.label_column = self._counter(roles.epoch or roles.step)
        self.order = self._optional(table.hints.order_column) or self.label_column
        self.val_stamps = table.hints.stamps(roles.val) if table.hints.stamps else None
        self.time = find_time_column(table, self.val_stamps)
        self.lr, self.secondary_metric = self._extra(roles.lr), self._extra(roles.secondary_metric)
        self._steps = self._extra(roles.step)
        self.budget = self._extra(first_named(table.names, ["budget"]))
        flag = first_named(table.names, ["stopped early"])
        self.stopped = table.labels(flag) if flag else None
        self.metric = self._metric()
        self._check_values()
        self._doubt = self._doubt_about_the_table()

    def runs(self) -> list[Run]:
        found = []
        for name, group, rows in self.members:
            if not name and self.roles.run:
                self._check_unnamed(rows)
                continue
            val, doubt = self._without_placeholders(name, rows)
            parts = self._evaluations(name, rows, val)
            for number, part in enumerate(parts, start=1):
                run = self._run(name, group, rows, part)
                run.doubt = self._doubt or doubt
                unnamed_number = None if name else self.table.hints.run_number
                run.number = number if len(parts) > 1 else unnamed_number
                found.append(run)
        return found

    def _optional(self, name: str | None) -> Numbers | None:
        return self.table.numbers(name) if name else None

    def _counter(self, name: str | None) -> Numbers | None:
        try:
            return self._optional(name)
        except CoiError:
            self.table = with_total_apart(self.table, str(name))
            return self._optional(name)

    def _extra(self, name: str | None) -> Floats | None:
        """A column that nobody asked for, so a flaw in it must not refuse the file."""
        try:
            return self.table.numbers(name).values.astype(float, copy=False) if name else None
        except CoiError:
            return None

    @cached_property
    def _step(self) -> Numbers | None:
        return self._optional(self.roles.step) if self.roles.epoch else self.label_column

    @cached_property
    def _train_stamps(self) -> Floats | None:
        stamps, train = self.table.hints.stamps, self.roles.train
        return stamps(train) if stamps and train else None

    def _check_pairing(self) -> None:
        table, roles = self.table, self.roles
        lengths = [table.hints.lengths.get(name or "") for name in (roles.train, roles.val)]
        if all(lengths) and lengths[0] != lengths[1]:
            raise CoiError(
                f"{table.path}: {roles.train} and {roles.val} differ in length ({lengths[0]} and "
                f"{lengths[1]}), {table.hints.uneven_advice}."
            )
        if roles.val in table.hints.sampled:
            self.notices.append(
                f"{table.path}: {roles.val} looks sampled or averaged by the export, so its points "
                "are not single evaluations. Export the full history for exact stops."
            )

    def _check_values(self) -> None:
        table, val = self.table, self.val
        if not val.present.any():
            raise NoPointsYetError(
                f"{table.path}: column {self.roles.val} has no values. Pick another with `val`."
            )
        if self.label_column and not self.roles.step and self.label_column.values.dtype.kind == "f":
            unlabelled = val.present & ~np.isfinite(self.label_column.values)
            if unlabelled.any():
                raise CoiError(
                    f"{table.path}, {table.place(int(unlabelled.argmax()))} has a validation value "
                    f"but no {self.roles.epoch}. Fill it in, or pass `epoch_column='none'`."
                )

    def _doubt_about_the_table(self) -> str | None:
        table, roles = self.table, self.roles
        if roles.is_guess:
            self.notices.append(
                f"{table.path}: no column is marked as validation, so {roles.val}, its only "
                "evaluation metric, is taken for it. To confirm that, name it with `val`."
            )
            return "its validation column is a guess"
        if roles.epoch or roles.step or roles.run or self.options.run_column:
            return None
        column = first_named(table.names, _NAMES_OF_MODELS)
        codes = unasked_labels(table, column).codes[self.val.present]
        if (models := len(np.unique(codes))) > 1:
            self.notices.append(
                f"{table.path}: its rows are read as one run, though {column} varies. Pass "
                f"`run_column={column!r}` to tell runs apart, or `run_column='none'` to confirm."
            )
        # A name for each row may be that of a checkpoint.
        return "its rows may belong to several runs" if 1 < models < len(codes) else None

    def _check_unnamed(self, rows: Rows) -> None:
        evaluated = np.arange(self.table.rows)[rows][self.val.present[rows]]
        if len(evaluated):
            raise CoiError(
                f"{self.table.path}, {self.table.place(int(evaluated[0]))} has no name in column "
                f"{self.roles.run}. Fill it in, or pass `run_column='none'`."
            )

    def _metric(self) -> Metric:
        roles, scale = self.roles, self.options.scale
        tuned = self.options.policy_metric
        if scale is None and tuned and tuned.val == roles.val and tuned.mode == roles.mode:
            scale = tuned.scale
        bounded = roles.bounded and roles.val not in self.table.hints.unbounded
        if scale is None and bounded and roles.mode == "max":
            highest = np.max(self.val.values, where=np.isfinite(self.val.values), initial=0)
            scale = "fraction" if highest <= 1 + 1e-6 else "percent" if highest <= 100.001 else None
        return Metric(roles.val, roles.train, roles.mode, scale or "raw")

    def _where(self, name: str) -> str:
        return f"{self.table.path}, run {name}" if name else str(self.table.path)

    def _without_placeholders(self, name: str, rows: Rows) -> tuple[Numbers, str | None]:
        """The run's validation column, and any doubt about its last values."""
        val, column = _cut(self.val, rows), self.roles.val
        # A converted file holds evaluations only.
        if self.table.hints.stored_metric or not may_hold_any(val.values[val.present]):
            return val, None
        at = np.flatnonzero(val.present)
        counters = [own.values[rows][at] for own in (self.order, self._step) if own]
        if counters and not any((np.diff(own) > 0).all() for own in counters):
            return val, None
        found = find_placeholders(
            val.values[at].astype(float, copy=False),
            self.roles.mode,
            parse_name(column),
            from_store=self.val_stamps is not None,
        )
        if found.rows.all() and len(self.members) == 1:
            raise NoColumnYetError(
                f"{self._where(name)}: {column} is {val.values[at[0]]:g} in every row, so it was "
                "not evaluated. Pick another column with `val` or `metric`."
            )
        if found.notice or found.doubt:
            self.notices.append(f"{self._where(name)}, {column}: {found.notice or found.doubt}.")
        present = val.present.copy()
        present[at[found.rows]] = False
        return Numbers(val.values, present), found.doubt

    def _evaluations(self, name: str, rows: Rows, val: Numbers) -> list[Evaluations]:
        if self.table.nan_may_be_blank:
            tail = _with_diverged_tail(val.present) & np.isnan(val.values)
            val = Numbers(val.values, val.present | tail)
        if self._is_plain(val, rows):
            train = self.train.values[rows] if self.train else None
            labels = self.label_column
            epochs = labels.values[rows] if labels else np.arange(1, len(val.values) + 1)
            return [Evaluations(slice(None), train, epochs)]

        def own(column: Numbers | None) -> Numbers | None:
            return _cut(column, rows) if column else None

        stamps = [None if s is None else s[rows] for s in (self.val_stamps, self._train_stamps)]
        moments = np.arange(len(val.values)) if stamps[0] is None else stamps[0]
        run = RunRows(
            where=self._where(name),
            val=val,
            train=own(self.train),
            epoch=own(self.order) if self.roles.epoch else None,
            step=own(self._step),
            val_stamps=stamps[0],
            train_stamps=stamps[1],
            after_fit=moments > self.table.hints.fit_ended,
        )
        try:
            parts = find_evaluations(run, self.options)
        except RestartError as error:
            column = self._column_that_parts(np.arange(self.table.rows)[rows][val.present])
            hint = f" Here, try `run_column={column!r}`." if column else ""
            raise RestartError(f"{error}{hint}") from None
        self.notices += run.notices
        if self.label_column and self.order is not self.label_column:
            logged = self.label_column.values[rows]
            return [Evaluations(part.rows, part.train, logged[part.rows]) for part in parts]
        return parts

    def _column_that_parts(self, rows: Ints) -> str | None:
        """A column, such as a fold or a seed, within each of whose values the counter rises."""
        if self.order is None or self.roles.run or self.table.hints.printed:
            return None
        for name in self.table.names:
            if parse_name(name).mode or name == self.roles.lr:
                continue
            with suppress(CoiError):
                codes = self.table.labels(name).codes[rows]
                by_code = np.argsort(codes, kind="stable")
                same = np.diff(codes[by_code]) == 0
                rises = np.diff(self.order.values[rows][by_code]) > 0
                if same.mean() > 0.5 and rises[same].all():
                    return name
        return None

    def _is_plain(self, val: Numbers, rows: Rows) -> bool:
        """One evaluation a row and in order, as in a tidy table: nothing needs working out."""
        if not val.present.all() or self.table.hints.fit_ended < np.inf:
            return False
        if self.roles.step and not (self.train and self.train.present[rows][-1]):
            return False
        order = self.order.values[rows] if self.order else np.empty(0)
        return bool((order[1:] > order[:-1]).all())

    def _run(self, name: str, group: str, rows: Rows, part: Evaluations) -> Run:
        first_row = rows.start if isinstance(rows, slice) else int(rows[0])
        logged = self.val.values[rows][part.rows].astype(float, copy=False)
        finite = np.isfinite(logged)
        points: slice | Flags = slice(None) if finite.all() else finite

        def at_points(own: Floats | None) -> Floats | None:
            return None if own is None else _known(own[part.rows][points])

        metric, val = self.metric, logged[points]
        train = None if part.train is None else _known(part.train[points].astype(float, copy=False))
        if self.table.hints.stored_metric:
            stored = self.table.hints.stored_metric(first_row)
            metric = stored.read_as(self.asked.mode, self.asked.scale)
            if metric != stored:
                val, train = _reread(val, stored, metric), _reread(train, stored, metric)
        else:
            val, train = metric.to_error(val), None if train is None else metric.to_error(train)
        run = Run(name, group, str(self.table.path), metric, val, train, part.labels[points])
        if not isinstance(points, slice):
            steps = None if self._steps is None else self._steps[rows][part.rows]
            run.keep_nonfinite(self.metric.to_error(logged), part.labels, steps)
        if self.time:
            run.seconds = at_points(self.time.elapsed(rows))
            run.started = self.time.start(rows)
        if self.lr is not None:
            run.lr = at_points(_carried_forward(self.lr[rows]))
        if self.secondary_metric is not None and self.roles.secondary_metric and len(run):
            epoch = _disagreeing_epoch(run, at_points(self.secondary_metric[rows]))
            run.secondary_metric = None if epoch is None else (self.roles.secondary_metric, epoch)
        if self.budget is not None and 1 <= self.budget[first_row] < 1e12:
            run.budget = int(self.budget[first_row])
        run.unit = "epoch" if self.roles.epoch else "step" if self.roles.step else "evaluation"
        if self.roles.epoch and normalise(self.roles.epoch) in STEP_NAMES:
            run.unit = "step"
        if self._steps is not None:
            run.steps = at_points(self._steps[rows])
        run.fitness_of = self.table.hints.fitness_of.get(self.roles.val)
        if self.table.hints.planned and len(run):
            counter, end = self.table.hints.planned
            counts = self.table.numbers(counter).values[rows][part.rows].astype(float)
            if isinstance(end, str):
                end = float(self.table.numbers(end).values[rows][part.rows][-1])
            run.planned = _planned_points(counts, end)
            run.ends_at = f"{normalise(counter)} {counts[-1]:.15g} of {end:.15g}"
        flag = self.stopped and self.stopped.texts[self.stopped.codes[first_row]]
        run.stopped_early = self.table.hints.stopped_early or str(flag).lower() in ("true", "1")
        return run


def _cut(column: Numbers, rows: Rows) -> Numbers:
    return Numbers(column.values[rows], column.present[rows])


def _known(values: Floats) -> Floats | None:
    """NaN for what is not finite, and None if nothing is."""
    finite = np.isfinite(values)
    if finite.all():
        return values if len(values) else None
    return np.where(finite, values, np.nan) if finite.any() else None


def _with_diverged_tail(present: Flags) -> Flags:
    """Where NaN and blank look alike, missing values that end a gapless run are NaN."""
    if present[-1]:
        return present
    end = len(present) - int(present[::-1].argmax()) if present.any() else 0
    gapless = present[:end].sum() >= 0.9 * end
    return present | (np.arange(len(present)) >= end) if gapless else present


def _carried_forward(values: Array) -> Array:
    missing = np.isnan(values)
    if not missing.any():
        return values
    carried: Array = values[np.maximum.accumulate(np.arange(len(values)) * ~missing)]
    return carried


def _disagreeing_epoch(run: Run, scores: Floats | None) -> float | None:
    """Where the score is best, if that is far from the loss's best and clearly better there."""
    if scores is None:
        return None
    best = int(np.fmax(scores, -np.inf).argmax())
    distance = abs(best + 1 - run.oracle)
    gain = (scores[best] - scores[run.oracle - 1]) / (abs(scores[best]) or 1.0)
    clear = (distance > 0.1 * len(run) and gain > 0.01) or (distance > len(run) / 2 and gain > 0)
    return run.label(best + 1) if clear and distance > 2 else None


def _reread(errors: Any, stored: Metric, asked: Metric) -> Any:
    return (
        None
        if errors is None
        else asked.to_error(np.vectorize(stored.to_logged, otypes=[float])(errors))
    )


def _planned_points(counts: Floats, end: float) -> int | None:
    """How many evaluations there would be by `end`, at the spacing so far."""
    gap = float(np.median(np.diff(counts))) if len(counts) > 1 else float(counts[0])
    if not gap > 0 or not np.isfinite(end - counts[-1]):
        return None
    return len(counts) + int(max(0, end - counts[-1]) / gap + 1e-9)
