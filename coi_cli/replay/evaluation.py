"""`evaluate`: how close each rule, at its best, comes to the oracle."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from coi_cli import scores
from coi_cli._util.arrays import Array, Floats, Ints, whole_if_possible
from coi_cli._util.parallel import Progress
from coi_cli.cadence import Cadence
from coi_cli.curves import Budgets, Curves, Run
from coi_cli.errors import require_choice
from coi_cli.inspection.caveats import data_caveats
from coi_cli.policy import Policy
from coi_cli.replay import significance
from coi_cli.replay.hindsight import BatchTuner, Search, usable_specs
from coi_cli.rules.batches import Batch, at, data_scale, over_batches
from coi_cli.rules.protocol import Value
from coi_cli.rules.settings import Setting
from coi_cli.rules.syntax import RuleSpec, parse_rules

GRIDS = ("paper", "wide")


@dataclass(frozen=True)
class _Outcomes:
    """(runs, rules) arrays. The stop is 0 where a rule was left out for a run."""

    stops: Ints
    fired: Array
    val: Floats
    kept: Floats
    choices: Ints


@dataclass(eq=False, repr=False)
class Replay:
    """Every rule's outcome on every run, as data."""

    curves: Curves
    rules: list[str]
    """The rules' labels, as they were asked for."""
    notices: list[str]
    budgets: Budgets
    _scoring: scores.Scoring
    _searches: list[list[Search | None]]
    """For each run. Runs that are alike share one list."""
    _planned: list[Budgets]
    _outcomes: _Outcomes

    @property
    def hindsight(self) -> bool:
        """Whether any rule had more than one setting to choose from."""
        return any(s and s.largest_grid > 1 for own in _distinct(self._searches) for s in own)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per rule, best first."""
        return _summarise(self._scored, [])

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """One row per group and rule."""
        return _summarise(self._scored, ["group"])

    @cached_property
    def per_run(self) -> pd.DataFrame:
        """One row per run and rule, with the oracle first."""
        runs = self.curves.runs
        oracle = np.array([run.oracle for run in runs])
        best = np.array([run.val[run.oracle - 1] for run in runs])
        oracles = pd.DataFrame(
            {
                "row": np.arange(len(runs)),
                "column": -1,
                "group": [run.group for run in runs],
                "rule": "oracle",
                "stop": oracle,
                "out_of_range": False,
                "val": best,
                "kept": best,
                "nemesid": 0.0,
                "regret_pct": 0.0,
                "saved_pct": scores.saved_pct(oracle, np.array([len(run) for run in runs])),
            }
        )
        frame = pd.concat([oracles, self._scored]).sort_values(["row", "column"], ignore_index=True)
        owners = [runs[row] for row in frame["row"].tolist()]
        frame = frame.assign(
            run=[run.name for run in owners],
            setting=pd.Series(self._setting_texts(frame["row"].tolist(), frame["column"].tolist())),
            stop_epoch=whole_if_possible(
                [run.label(stop) for run, stop in zip(owners, frame["stop"].tolist(), strict=True)]
            ),
            cost=self._scoring.cost(frame["stop"].to_numpy(), frame["val"].to_numpy()),
            rank=frame["rank"].astype("Int64"),
            kept_val=[
                run.metric.to_logged(val)
                for run, val in zip(owners, frame["kept"].tolist(), strict=True)
            ],
            val_logged=[
                run.metric.to_logged(val)
                for run, val in zip(owners, frame["val"].tolist(), strict=True)
            ],
        )
        return frame.loc[:, _PER_RUN_COLUMNS]

    def wide(self) -> pd.DataFrame:
        """One row per run, with each rule's stop and NEMESID side by side, as in the paper."""
        runs = self.curves.runs
        columns: dict[str, object] = {
            "run": [run.name for run in runs],
            "group": [run.group for run in runs],
            "oracle_stop": [run.oracle for run in runs],
        }
        later: dict[str, object] = {}
        for column, label in enumerate(self.rules):
            own = self._scored[self._scored["rule"] == label].set_index("row")
            own = own.reindex(range(len(runs)))
            columns[f"{label}_stop"] = own["stop"].astype("Int64").array
            columns[f"{label}_nemesid"] = own["nemesid"].array
            later[f"{label}_rank"] = own["rank"].astype("Int64").array
            later[f"{label}_out_of_range"] = own["out_of_range"].astype("boolean").array
            texts = self._setting_texts(list(range(len(runs))), [column] * len(runs))
            later[f"{label}_setting"] = pd.Series(texts).where(own["stop"].notna().to_numpy())
        return pd.DataFrame(columns | later)

    def against(self, rule: str, seed: int = 0, unit: str | None = None) -> pd.DataFrame:
        """The summary, with each rule's paired difference in |NEMESID| from `rule`.

        `unit` is run or group; the default is groups, if there are several.
        """
        require_choice("rule for `against`", rule, self.rules)
        sizes = self._scored.assign(size=self._scored["nemesid"].abs())
        return self.summary.merge(
            significance.compare(sizes, "size", rule, unit, seed), on="rule", how="left"
        )

    def tuned_values(self, run: int, rule: int) -> dict[str, Value]:
        """The parameters of `setting` that had several values to choose from."""
        search, setting = self._searches[run][rule], self.setting(run, rule)
        if not search or not setting:
            return {}
        return {name: setting[name] for name, own in search.grid.axes.items() if len(own) > 1}

    def setting(self, run: int, rule: int) -> Setting | None:
        """The setting chosen for a run and a rule, both given by position."""
        search = self._searches[run][rule]
        return search.setting(self._outcomes.choices[run, rule].tolist()) if search else None

    def budgets_for(self, run: int) -> Budgets:
        return self._planned[run]

    def _setting_texts(self, rows: list[int], columns: list[int]) -> list[str | None]:
        texts: dict[object, str] = {}
        choices = self._outcomes.choices

        def text(row: int, column: int) -> str:
            key = (column, id(self._searches[row]), choices[row, column].tobytes())
            if key not in texts:
                texts[key] = str(self.setting(row, column))
            return texts[key]

        pairs = zip(rows, columns, strict=True)
        return [None if column < 0 else text(row, column) for row, column in pairs]

    @cached_property
    def _scored(self) -> pd.DataFrame:
        runs, outcomes = self.curves.runs, self._outcomes
        points = np.array([[len(run)] for run in runs])
        oracle = np.array([[run.oracle] for run in runs])
        best = np.array([[run.val[run.oracle - 1]] for run in runs])
        last = np.array([[run.val[-1]] for run in runs])
        nemesid = scores.nemesid(
            self._scoring.deviation(outcomes.stops, outcomes.val, oracle, best),
            self._scoring.deviation(points, last, oracle, best)[:, 0],
        )
        ranks = scores.ranks_within_runs(nemesid, ~outcomes.fired & (oracle < points))
        rows, columns = present = np.nonzero(outcomes.stops)
        return pd.DataFrame(
            {
                "row": rows,
                "column": columns,
                "group": np.array([run.group for run in runs], dtype=object)[rows],
                "rule": np.array(self.rules, dtype=object)[columns],
                "stop": outcomes.stops[present],
                "out_of_range": ~outcomes.fired[present],
                "val": outcomes.val[present],
                "kept": outcomes.kept[present],
                "nemesid": nemesid[present],
                "rank": ranks[present],
                "regret_pct": scores.regret_pct(outcomes.kept, best)[present],
                "saved_pct": scores.saved_pct(outcomes.stops, points)[present],
            }
        )


_PER_RUN_COLUMNS = [
    *("run", "group", "rule", "setting", "stop", "stop_epoch", "out_of_range", "val", "cost"),
    *("nemesid", "rank", "regret_pct", "saved_pct", "val_logged", "kept_val"),
]


def _summarise(scored: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    summary = (
        scored.assign(size=scored["nemesid"].abs(), won=scored["rank"] == 1)
        .groupby([*keys, "column"])
        .agg(
            rule=("rule", "first"),
            runs=("row", "size"),
            mean_abs_nemesid=("size", "mean"),
            mean_nemesid=("nemesid", "mean"),
            var_nemesid=("nemesid", "var"),
            wins=("won", "sum"),
            out_of_range=("out_of_range", "sum"),
            regret_pct=("regret_pct", "mean"),
            saved_pct=("saved_pct", "mean"),
        )
        .reset_index()
    )
    size = summary["mean_abs_nemesid"].round(scores.TIE_DECIMALS)
    ranks = size.groupby(summary["group"]).rank(method="min") if keys else size.rank(method="min")
    summary.insert(len(keys), "rank", ranks.astype(int))
    return summary.sort_values([*keys, "rank", "column"], ignore_index=True).drop(columns="column")


def replay(
    curves: Curves,
    rules: str | Iterable[str] | None,
    policy: Policy | None,
    grid: str,
    horizon: int | None,
    scoring: scores.Scoring,
    budget: int | None,
    progress: Progress,
) -> Replay:
    require_choice("`grid`", grid, GRIDS)
    specs = parse_rules(rules) if rules or policy is None else []
    budgets = Budgets.learn(curves, budget)
    curves = curves.head(horizon)
    runs = curves.runs
    with_train = sum(run.train is not None for run in runs)
    notices = []
    if policy is not None:
        specs.insert(0, RuleSpec.fixed("policy", policy.setting))
        notices += policy.mismatches(curves)
    specs, left_out = usable_specs(specs, with_train, len(runs), "are left out")
    wide = data_scale(runs) if grid == "wide" else None
    own_budgets = policy is not None and budget is None and policy.setting.uses_budget

    # A policy has another setting for each cadence.
    kinds = [
        (run.train is not None, policy.stretch_for(Cadence.of(run)) if policy else 1)
        for run in runs
    ]
    searches, planned = {}, {}
    for kind in set(kinds):
        asked, planned[kind] = list(specs), budgets
        if policy is not None:
            adapted = policy.stretched(kind[1])
            asked[0] = RuleSpec.fixed("policy", adapted.setting)
            planned[kind] = adapted.budgets if own_budgets else budgets
        searches[kind] = [Search.of(spec, wide, kind[0]) for spec in asked]
    outcomes = _empty_outcomes(len(runs), list(searches.values()))
    for kind, own in searches.items():
        rows = np.flatnonzero([other == kind for other in kinds])
        _replay_alike(runs, rows, own, planned[kind], scoring, outcomes, progress)
    notices += [*left_out, *data_caveats(curves, budget), *curves.unseen_notices]
    return Replay(
        curves,
        [spec.label for spec in specs],
        notices,
        policy.budgets if policy and own_budgets else budgets,
        scoring,
        [searches[kind] for kind in kinds],
        [planned[kind] for kind in kinds],
        outcomes,
    )


def _distinct(searches: list[list[Search | None]]) -> Iterable[list[Search | None]]:
    return {id(own): own for own in searches}.values()


def _empty_outcomes(runs: int, searches: list[list[Search | None]]) -> _Outcomes:
    shape = (runs, len(searches[0]))
    most_choices = 1 + max(len(search.member_grids) for own in searches for search in own if search)
    return _Outcomes(
        stops=np.zeros(shape, dtype=np.int64),
        fired=np.zeros(shape, dtype=bool),
        val=np.full(shape, np.nan),
        kept=np.full(shape, np.nan),
        choices=np.zeros((*shape, most_choices), dtype=np.int32),
    )


def _replay_alike(
    runs: list[Run],
    rows: Ints,
    searches: list[Search | None],
    budgets: Budgets,
    scoring: scores.Scoring,
    outcomes: _Outcomes,
    progress: Progress,
) -> None:
    """Fill in the outcomes of the runs at `rows`."""

    def work(batch: Batch) -> None:
        tuner, kept, own = (
            BatchTuner(batch, scoring),
            scoring.kept(batch.block.val),
            rows[batch.rows],
        )
        for column, search in enumerate(searches):
            if search is not None:
                picks, place = tuner.tune(search), (own, column)
                outcomes.stops[place], outcomes.fired[place] = picks.stops, picks.fired
                outcomes.val[place] = at(batch.block.val, picks.stops[:, None])[:, 0]
                outcomes.kept[place] = at(kept, picks.stops[:, None])[:, 0]
                outcomes.choices[own, column, : picks.choices.shape[1]] = picks.choices

    settings = max((search.largest_grid for search in searches if search), default=1)
    over_batches(work, [runs[row] for row in rows.tolist()], budgets, settings, progress)
