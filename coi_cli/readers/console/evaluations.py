"""From the values that a log printed to a table with one row for each evaluation."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from coi_cli._util.arrays import Flags, Floats, Ints
from coi_cli._util.wording import count
from coi_cli.column_names import parse_name
from coi_cli.errors import CoiError
from coi_cli.readers.assembly.columns import Roles, find_roles
from coi_cli.readers.assembly.numbered_sets import numbered_sets_as_splits, with_first_set_checked
from coi_cli.readers.console.lines import (
    COUNTERS,
    EPOCH,
    LAST_EPOCH,
    LAST_STEP,
    RATE,
    SECONDS,
    STEP,
    printable,
)
from coi_cli.readers.console.scanning import Printed
from coi_cli.readers.options import ReadOptions
from coi_cli.readers.source import NoColumnYetError, NoCurveError
from coi_cli.readers.table import Table

PATTERN_ADVICE = (
    "To say how to read it, pass a regular expression with groups named val and, if you like, "
    r"train and epoch, as in `pattern='val=(?P<val>\\S+)'`."
)
_ORDER = "order"
_FEW = 5


class PrintedLog:
    def __init__(
        self,
        printed: Printed,
        path: Path,
        options: ReadOptions,
        growing: bool,
        mode: str | None = None,
    ) -> None:
        """`mode` is the direction of a value that is called only "val", if that is known."""
        self.mode = mode
        self.printed, self.path, self.options, self.growing = printed, path, options, growing
        self.notices: list[str] = []
        forms = printed.forms
        announced = np.append(False, printed.where(own.announces for own in forms))[:-1]
        self.summaries = printed.where(own.is_summary for own in forms)
        self.counts = ~announced & ~self.summaries
        self.echoes = printed.where(own.is_echo for own in forms)
        self.progress = printed.where(own.is_progress for own in forms)

    def table(self) -> Table:
        names = self._metric_names()
        roles = self._roles(names)
        name = roles.val if roles.val in names else roles.val.split("+")[0]
        rows, values = self._column(name)
        self.trained = (
            self._training_rows(roles.train.split("+")[0])[0] if roles.train else rows[:0]
        )
        self.counter = self._choose_counter(rows)
        labels = self._counter_at(self.counter, rows)
        kept = self._evaluations(rows, values, labels)
        self.rows, self.labels = rows[kept], labels[kept]
        if self.counter == STEP and self.progress[self.rows].all():
            self.labels = self.labels * np.nan  # Those steps count an evaluation's batches.
        self._check_is_curve(name, values[kept])
        return self._as_table(names, roles, name)

    def _column(self, name: str) -> tuple[Ints, Floats]:
        rows, values = self.printed.column(name)
        kept = self.counts[rows]
        return (rows, values) if kept.all() else (rows[kept], values[kept])

    def _has(self, name: str) -> bool:
        return any(name in own.names for own in self.printed.forms)

    def _metric_names(self) -> list[str]:
        """Less the validation names that only a progress bar, a summary or an echo uses."""
        forms = self.printed.forms
        lines = np.bincount(self.printed.form[self.counts & ~self.echoes], minlength=len(forms))
        settled: Counter[str] = Counter()
        for form, number in zip(forms, lines.tolist(), strict=True):
            if number:
                settled.update(dict.fromkeys(form.names, 0 if form.is_progress else number))
        splits = {
            name: parse_name(name).split
            for name in settled
            if name not in (*COUNTERS, RATE, SECONDS)
        }

        def is_rare(name: str) -> bool:
            usual = max(settled[other] for other in splits if splits[other] == splits[name])
            return (
                splits[name] in ("val", "test") and settled[name] <= 2 and 2 * settled[name] < usual
            )

        return [name for name in splits if name == self.options.val or not is_rare(name)]

    def _roles(self, names: list[str]) -> Roles:
        scored = [name for name in names if parse_name(name).split in ("val", "test")]
        if not scored and not self.options.val:
            error = NoColumnYetError if names and self.growing else NoCurveError
            found = f" It prints only {', '.join(names[:5])}." if names else ""
            raise error(f"{self.path} is text with no validation curve.{found} {PATTERN_ADVICE}")
        mode = self.mode or ("min" if self._falls(names) else None)
        self.modes = {name: mode for name in scored if mode and not parse_name(name).key}
        self.aliases = numbered_sets_as_splits(names, self.options.val)
        outline = Table(self.path, names, 0, str).with_hints(modes=self.modes, aliases=self.aliases)
        try:
            return find_roles(outline, replace(self.options, epoch_column=None))
        except CoiError as error:
            if max((len(self._column(own)[0]) for own in scored), default=2) < 2:
                raise NoCurveError(
                    f"{self.path} is text with no validation curve. {PATTERN_ADVICE}"
                ) from None
            if self.growing and any(not parse_name(own).key for own in scored):
                raise NoColumnYetError(str(error)) from None
            raise

    def _falls(self, names: list[str]) -> bool:
        """A number that is called only "val" is a loss if the one called "train" goes down."""
        bare = [
            name for name in names if parse_name(name).split == "train" and not parse_name(name).key
        ]
        values = self._column(bare[0])[1] if bare else np.empty(0)
        values = values[np.isfinite(values)]
        return len(values) > 1 and bool(values[-1] < values[0])

    def _training_rows(self, name: str) -> tuple[Ints, Floats]:
        """An epoch's own figure, where there is one, rather than its batches' running ones."""
        rows, values = self._column(name)
        for worse in (self.echoes, self.progress):
            if not (unwanted := worse[rows]).all() and (
                worse is self.echoes or (~unwanted).sum() > 1
            ):
                rows, values = rows[~unwanted], values[~unwanted]
        return rows, values

    def _choose_counter(self, rows: Ints) -> str:
        """The epoch, unless several evaluations share one and their own steps tell them apart."""
        if not self._has(EPOCH):
            return STEP
        shared = np.diff(self._counter_at(EPOCH, rows)) == 0
        steps_rise = (
            self._own(STEP, rows).all() and (np.diff(self._counter_at(STEP, rows)) > 0).all()
        )
        return STEP if 2 * shared.sum() > len(shared) and steps_rise else EPOCH

    def _own(self, name: str, rows: Ints) -> Flags:
        return np.array([name in own.names for own in self.printed.forms])[self.printed.form[rows]]

    def _counter_at(self, name: str, rows: Ints) -> Floats:
        """A line's own counter, or else the one before it, or after it if that is the habit."""
        known, values = self._column(name)
        if np.array_equal(known, rows) and len(rows):
            return values
        usable = ~self.echoes[known] | np.isin(known, rows) if self.echoes.any() else slice(None)
        known, values = known[usable], values[usable]
        if not len(known) or not len(rows):
            return np.full(len(rows), np.nan)
        before, after = known.searchsorted(rows, "right") - 1, known.searchsorted(rows)
        if before[0] < 0 and after[-1] < len(known) and len(known) <= len(rows):
            return values[after]
        return np.where(before < 0, values[0] - 1, values[before])

    def _evaluations(self, rows: Ints, values: Floats, labels: Floats) -> Ints:
        """Which of the lines that hold the validation value are evaluations of their own."""
        kept = np.flatnonzero(~self._after_summary(rows, labels))
        kept = kept[self._in_main_forms(rows[kept], labels[kept])]
        if len(kept) and self.progress[rows[kept]].all():
            # A running value is final only when its epoch ends.
            moves = (np.diff(labels[kept]) != 0) & np.isfinite(labels[kept][1:])
            steps = self._counter_at(STEP, rows[kept])
            moves |= (np.diff(steps) < 0) & self._own(STEP, rows[kept])[1:]
            kept = kept[np.append(moves, not self.growing)]
        same = np.diff(labels[kept]) == 0
        trained = np.diff(self.trained.searchsorted(rows[kept], "right")) > 0
        on_own_line = np.isin(rows[kept][1:], self.trained)
        doubled = (np.diff(values[kept]) == 0) & same & (on_own_line | ~trained)
        if not np.isfinite(labels[kept]).any() and len(kept) > 3:
            doubled = np.arange(len(kept) - 1) % 2 == 0
            doubled &= (np.diff(values[kept])[doubled] == 0).all()
        untrained = ~trained if len(self.trained) else ~self._own(self.counter, rows[kept])[1:]
        extra = same & ~doubled & untrained
        if extra.sum() > 1 + (np.diff(labels[kept]) < 0).sum():
            line = self.printed.line[rows[kept][1:][extra][0]]
            raise CoiError(
                f"{self.path}, line {line}: one {self.counter} has several validation values, and "
                f"it is unclear which is the evaluation's. {PATTERN_ADVICE}"
            )
        if extra.any() and self.options.after_fit == "drop":
            self.notices.append(
                f"{self.path}: left out {count(int(extra.sum()), 'evaluation')} with no training "
                f"before it, first on line {self.printed.line[rows[kept][1:][extra][0]]}."
            )
            doubled |= extra
        return kept[np.append(True, ~doubled)] if len(kept) else kept

    def _after_summary(self, rows: Ints, labels: Floats) -> Flags:
        """Evaluations that follow a fit's closing summary, with no training or new start since."""
        if not self.summaries.any():
            return np.zeros(len(rows), dtype=bool)
        closings = np.append(-1, np.flatnonzero(self.summaries))
        closed = closings[closings.searchsorted(rows) - 1]
        untrained = self.trained.searchsorted(rows, "right") == self.trained.searchsorted(closed)
        reached = self._counter_at(self.counter, np.maximum(closed, 0))
        late: Flags = (closed >= 0) & untrained & ~(labels < reached)
        return late & (self.options.after_fit == "drop")

    def _in_main_forms(self, rows: Ints, labels: Floats) -> Flags:
        """The lines of the usual form, and those of others that fill a gap in the counter."""
        if not len(rows):
            return np.zeros(0, dtype=bool)
        kinds: dict[object, int] = {}
        keys = ((own.names, own.is_echo, own.is_progress) for own in self.printed.forms)
        kind = np.array([kinds.setdefault(key, len(kinds)) for key in keys])[
            self.printed.form[rows]
        ]
        weak = self.echoes[rows] | self.progress[rows]
        if (~weak).sum() < min(2, len(rows)):
            weak = self.echoes[rows]
            if self.progress[rows].any():  # A bar's fields change from one line to the next.
                return ~weak & self.progress[rows]
        main = kind == np.bincount(kind, ~weak).argmax() if not weak.all() else ~weak
        usual = np.flatnonzero(main)
        if main.all() or not len(usual):
            return main
        at = usual.searchsorted(np.arange(len(rows)))
        before, after = np.append(-np.inf, labels[usual])[at], np.append(labels[usual], np.inf)[at]
        # Another fit, which prints other metrics, is kept too. An echo must lie between two others.
        rises = np.append(np.diff(labels) > 0, False) & np.append(np.diff(kind) == 0, False)
        is_fit = ~weak & (rises | np.append(False, rises[:-1]))
        fills = (before < labels) & (labels < after) & ~self.progress[rows]
        kept: Flags = main | is_fit | (fills & (self._own(self.counter, rows) | ~weak))
        return kept

    def _check_is_curve(self, name: str, values: Floats) -> None:
        """Prose, code and settings mention a value too, but not repeatedly in the same words."""
        wordings = Counter(
            self.printed.forms[own].wording for own in self.printed.form[self.rows[: 4 * _FEW]]
        )
        repeats, counted = max(wordings.values(), default=0), np.isfinite(self.labels).all()
        if counted and (
            repeats >= 2
            or (repeats and (self.growing or "table" in wordings or self._has(LAST_EPOCH)))
        ):
            return
        if (
            repeats >= 3
            and (self.growing or len(np.unique(values)) > 1)
            and (values % 1 != 0).any()
        ):
            return
        raise NoCurveError(
            f"{self.path} is text with no curve: it mentions {name}, but not as a series. "
            + PATTERN_ADVICE
        )

    def _as_table(self, names: list[str], roles: Roles, name: str) -> Table:
        rows, labels, columns = self.rows, self.labels, {}
        counted = bool(np.isfinite(labels).all())
        if counted:
            # Evaluations within one epoch share its number.
            within = np.arange(len(rows)) - np.maximum.accumulate(
                np.arange(len(rows)) * np.append(True, np.diff(labels) != 0)
            )
            columns = {self.counter: labels}
            if within.any() and (self.growing or len(np.unique(labels)) > 1):
                columns[_ORDER] = labels + within * 1e-7
            last = LAST_EPOCH if self.counter == EPOCH else LAST_STEP
            if np.isfinite(ends := self._counter_at(last, rows)).all() and (ends >= labels).all():
                from_zero = (
                    labels.min() == 0 and self.counter == EPOCH and not (ends == labels).any()
                )
                columns[last] = ends - (from_zero & (ends % 5 != 4))
        if np.isfinite(stamps := self.printed.stamps[rows]).all():
            columns["timestamp"] = stamps
        extras = [own for own in (RATE, SECONDS) if self._has(own)]

        def load(column: str) -> Any:
            if column in columns:
                return pa.array(columns[column])
            is_score = parse_name(self.aliases.get(column, column)).split in (
                "val",
                "test",
            ) or column in (
                name,
                RATE,
                SECONDS,
            )
            values, present = self._nearest(column) if is_score else self._mean_before(column)
            return pa.array(values, mask=~present)

        table = Table(
            self.path,
            [*columns, *names, *extras],
            len(rows),
            load,
            lambda row: f"line {self.printed.line[rows[row]]}",
            notices=(self._reading(roles, load, counted), *self.notices),
        )
        ends_in = [own for own in (LAST_EPOCH, LAST_STEP) if own in columns]
        if self.aliases and not self.options.val:
            table = with_first_set_checked(table, self.aliases)
        return table.with_hints(
            modes=self.modes,
            aliases=self.aliases,
            printed=True,
            order_column=_ORDER if _ORDER in columns else None,
            planned=(self.counter, ends_in[0]) if ends_in else None,
        )

    def _owners(self, rows: Ints) -> Ints:
        """Each line's evaluation: the next one, unless it shares the last one's counter."""
        owner = self.rows.searchsorted(rows)
        if np.isfinite(self.labels).all() and len(rows):
            own = self._counter_at(self.counter, rows)
            padded = np.concatenate([[np.nan], self.labels, [np.nan]])
            owner -= (own == padded[owner]) & (own != padded[owner + 1])
        return owner

    def _nearest(self, name: str) -> tuple[Floats, Flags]:
        """For each evaluation, the value on its line or else the nearest that belongs with it."""
        rows, values = self._column(name)
        if np.array_equal(rows, self.rows):
            return values, np.ones(len(rows), dtype=bool)
        found, distance = np.full(len(self.rows), np.nan), np.full(len(self.rows), np.inf)
        if len(rows):
            after = np.minimum(rows.searchsorted(self.rows), len(rows) - 1)
            gaps = np.diff(self.rows, prepend=-(2**30), append=2**30)
            for at, room in [(np.maximum(after - 1, 0), gaps[:-1]), (after, gaps[1:])]:
                away = np.abs(rows[at] - self.rows)
                closer = (
                    (away <= distance) & (2 * away <= room) & ((away == 0) | ~self.echoes[rows[at]])
                )
                found[closer], distance[closer] = values[at[closer]], away[closer]
        return found, np.isfinite(distance)

    def _mean_before(self, name: str) -> tuple[Floats, Flags]:
        rows, values = self._column(name)
        if np.array_equal(rows, self.rows):
            return values, np.ones(len(rows), dtype=bool)
        beside = np.isin(rows, self.rows)
        rows, values = (
            (rows[beside], values[beside])
            if beside.sum() == len(self.rows)
            else self._training_rows(name)
        )
        owner, size = self._owners(rows), len(self.rows) + 1
        totals, counts = (
            np.bincount(owner, values, size)[:-1],
            np.bincount(owner, minlength=size)[:-1],
        )
        return totals / np.maximum(counts, 1), counts > 0

    def _reading(self, roles: Roles, load: Any, counted: bool) -> str:
        """One line of the log, and what was read from it."""
        firsts = {
            self.printed.examples[own][0]: own
            for own in np.unique(self.printed.form[self.rows]).tolist()
        }
        lines = self.printed.line[self.rows]
        row = int(np.isin(lines, list(firsts)).argmax())
        number, text = self.printed.examples[int(self.printed.form[self.rows[row]])]
        text = printable(text)
        names = [self.counter] if counted else []
        names += [*(roles.train or "").split("+"), *roles.val.split("+")]
        cells = {name: load(name)[row].as_py() for name in names if name}
        read = ", ".join(f"{name} {own:.10g}" for name, own in cells.items() if own is not None)
        shown = text if len(text) <= 160 else f"{text[:77]} ... {text[-78:]}"
        source = f'line {number}, "{shown}"' if number == lines[row] else f"line {lines[row]}"
        return f"{self.path}: read {read}, at {source}."
