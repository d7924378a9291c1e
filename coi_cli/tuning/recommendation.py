"""`tune`: which rule and setting the next run should use, and what that will save."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property

import pandas as pd

from coi_cli._util.parallel import Progress, no_progress
from coi_cli._util.wording import count
from coi_cli.curves import Curves
from coi_cli.errors import CoiError, require_choice
from coi_cli.forecast import fitting
from coi_cli.inspection.caveats import data_caveats
from coi_cli.output.sentences import advice
from coi_cli.policy import Policy, usual_cadence
from coi_cli.replay.evaluation import GRIDS
from coi_cli.replay.hindsight import usable_specs
from coi_cli.rules.syntax import RuleSpec, parse_rule, parse_rules
from coi_cli.scores import Scoring
from coi_cli.tuning import frameworks, held_out
from coi_cli.tuning.bound import known_future
from coi_cli.tuning.fold_totals import Ledger
from coi_cli.tuning.folds import Folds
from coi_cli.tuning.goal import Goal
from coi_cli.tuning.held_out import BASELINE, RECOMMENDED, Hardware
from coi_cli.tuning.search import Tried, choose

_PER_RUN_COLUMNS = [
    *("run", "group", "fold", "rule", "setting", "stop", "points", "regret_pct", "saved_pct"),
    *("drop", "distance", "gpu_hours_saved"),
]
_STORED_FIGURES = ("regret_pct", "saved_pct", "worst_regret_pct", "runs_over_limit", "runs")


@dataclass(eq=False)
class Tuning:
    """The result of `tune`. Its figures are held out, unless there was only one run."""

    headline: str
    """The recommendation, in one sentence."""
    details: list[str]
    notices: list[str]
    snippet: str
    """With `framework`, the lines that set up its own early stopping."""
    policy: Policy = field(repr=False)
    summary: pd.DataFrame = field(repr=False)
    """The row `recommended`, then one per rule, best first."""
    curves: Curves = field(repr=False)
    goal: Goal = field(repr=False)
    _scored: pd.DataFrame = field(repr=False)
    _tried: dict[str, Tried] = field(repr=False)
    _scoring: Scoring = field(repr=False)
    _seed: int = field(repr=False)

    @property
    def per_run(self) -> pd.DataFrame:
        """One row per run and rule, with the setting that the other folds chose."""
        return self._scored[_PER_RUN_COLUMNS]

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """The recommendation's figures in each group."""
        own = self._scored[self._scored["rule"] == RECOMMENDED]
        return held_out.summarise(own, ["group", "rule"], self.goal, self._seed)

    @cached_property
    def frontiers(self) -> pd.DataFrame:
        """Each rule's settings that none of its others beats, on the runs they were tuned on."""
        rows = [
            (label, str(own.grid.setting(at)), own.means.regret[at], own.means.saved[at])
            for label, own in self._tried.items()
            for at in own.means.frontier().tolist()
        ]
        return pd.DataFrame(rows, columns=["rule", "setting", "regret_pct", "saved_pct"])

    @cached_property
    def bound(self) -> pd.DataFrame:
        """The most `saved_pct` at each `regret_pct`, if every run's future were known."""
        return known_future(self.curves.runs, self._scoring)


def tune(
    curves: Curves,
    rules: str | Iterable[str] | None = None,
    *,
    objective: str = "savings",
    max_regret: float | None = None,
    max_worst_regret: float | None = None,
    max_drop: float | None = None,
    confidence: float | None = None,
    hold_out: str = "run",
    folds: int = 5,
    seed: int = 0,
    grid: str = "wide",
    framework: str | None = None,
    baseline: str | None = None,
    seconds_per_epoch: float | None = None,
    gpus: int = 1,
    horizon: int | None = None,
    epoch_weight: float = 0.5,
    error_weight: float = 0.5,
    keep: str = "best",
    budget: int | None = None,
    progress: Progress = no_progress,
) -> Tuning:
    """Recommend one rule and setting for the next run. The options are those of `coi tune`.

    By default it saves the most training at a mean regret of at most 1%. `framework` is `--for`.
    """
    require_choice("--grid", grid, GRIDS)
    goal = Goal(objective, max_regret, max_worst_regret, max_drop, confidence)
    scoring, hardware = Scoring(epoch_weight, error_weight, keep), Hardware(seconds_per_epoch, gpus)
    if framework and rules:
        raise CoiError("--for searches the framework's own rule, patience. Leave --rule out.")
    asked = [frameworks.expressible(framework)] if framework else parse_rules(rules)
    today = parse_rule(baseline).live_setting() if baseline else None
    curves = curves.head(horizon)
    specs, notices = _usable(asked, curves)
    labels = [spec.label for spec in specs]

    dealt = Folds.deal(curves.runs, hold_out, folds, seed, certify=confidence is not None)
    ledger = Ledger(curves.runs, dealt.cell, scoring, goal)
    choices = choose(
        specs, dealt.splits(budget), ledger, wide=grid == "wide", seed=seed, progress=progress
    )
    scored = held_out.score_runs(choices, labels, today, scoring, hardware)
    final = choices[-1]
    summary = held_out.ranked(held_out.summarise(scored, ["rule"], goal, seed), goal)
    settings = held_out.with_names(final, labels, today)
    summary.insert(0, "rank", summary.pop("rank"))
    summary.insert(2, "setting", [str(settings[label]) for label in summary["rule"]])
    summary["held_out"] = len(curves) > 1

    rows = {row["rule"]: row for row in summary.to_dict("records")}
    figures, setting, metric = rows[RECOMMENDED], final.recommended, curves.metrics[0]
    stored = {key: figures[key] for key in _STORED_FIGURES}
    stored |= {"hold_out": hold_out if len(curves) > 1 else None, "goal": asdict(goal)}
    considered = [spec.rule.name for spec in asked] + ["forecast"] * bool(framework)
    notices += [
        *frameworks.mismatch(framework, metric),
        *data_caveats(curves),
        *advice.risks(figures, scored[scored["rule"] == RECOMMENDED], goal),
        *advice.on_the_number_of_runs(dealt, goal, considered),
    ]
    return Tuning(
        headline=advice.headline(setting, figures, curves, goal),
        details=advice.details(setting, figures, rows.get(BASELINE), curves, goal)
        + advice.on_the_ranking(summary),
        notices=notices,
        snippet=frameworks.lines_to_paste(framework, setting, metric, keep) if framework else "",
        policy=Policy(setting, metric, final.split.budgets, usual_cadence(curves), stored),
        summary=summary,
        curves=curves,
        goal=goal,
        _scored=scored,
        _tried=dict(zip(labels, final.tried, strict=True)),
        _scoring=scoring,
        _seed=seed,
    )


def _usable(specs: Sequence[RuleSpec], curves: Curves) -> tuple[list[RuleSpec], list[str]]:
    with_train = sum(run.train is not None for run in curves)
    specs, notices = usable_specs(specs, with_train, len(curves), "never fire")
    plain = [spec for spec in specs if not spec.rule.learned]
    if len(plain) == len(specs) or len(curves) >= fitting.FEWEST_RUNS:
        return specs, notices
    too_few = (
        f"{count(len(curves), 'run')} are too few to learn forecast from: it needs "
        f"{fitting.FEWEST_RUNS}, and does best from about {fitting.ENOUGH_RUNS}."
    ).replace("1 run are", "1 run is")
    if not plain:
        raise CoiError(f"{too_few} Use --rule patience, or leave --rule out.")
    return plain, [*notices, f"{too_few} It is left out."]
