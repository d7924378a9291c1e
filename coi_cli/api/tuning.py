"""`tune`, and its result with the sentences that go with it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from coi_cli._util.parallel import Progress, no_progress
from coi_cli.api.display import as_html
from coi_cli.errors import CoiError, require_choice
from coi_cli.forecast.auto import AUTO, REGRETS, WARMUPS
from coi_cli.output.figures.layout import Layout
from coi_cli.output.sentences import advice
from coi_cli.output.sentences.snippets import lines_to_paste
from coi_cli.readers import as_curves
from coi_cli.replay.evaluation import GRIDS
from coi_cli.rules.syntax import RuleSpec, parse_rule, parse_rules
from coi_cli.scores import Scoring
from coi_cli.tuning import frameworks
from coi_cli.tuning.folds import Folds
from coi_cli.tuning.goal import Goal
from coi_cli.tuning.held_out import Hardware
from coi_cli.tuning.prior import Prior, shipped
from coi_cli.tuning.recommendation import Recommendation, Request, recommend


class Tuning(Recommendation):
    """The result of `tune`. Its figures are held out, unless there was only one run."""

    @cached_property
    def headline(self) -> str:
        """The recommendation, in plain words."""
        return advice.headline(self)

    @cached_property
    def details(self) -> list[str]:
        return advice.details(self)

    @cached_property
    def notices(self) -> list[str]:
        return advice.notices(self) + self.curves.unseen_notices

    @property
    def warning(self) -> str | None:
        """The notice that matters most."""
        return next(iter(self.notices), None)

    @cached_property
    def snippet(self) -> str:
        """With `framework`, the lines that set up its own early stopping."""
        return lines_to_paste(self)

    def plot(self) -> Layout:
        """Regret against savings, for every rule's best settings."""
        from coi_cli.output.figures.tradeoff import tradeoff

        return tradeoff(self)

    def _repr_html_(self) -> str:
        table = self.summary[
            [
                "rank",
                "rule",
                "regret_pct",
                "saved_pct",
                "setting",
                "setting_regret_pct",
                "setting_saved_pct",
            ]
        ]
        return as_html([self.headline], table, [*self.details, *self.notices], self.snippet)

    def __repr__(self) -> str:
        return f"<Tuning: {self.headline}>"


def tune(
    curves: Any,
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
    prior: str | Prior = "public",
    progress: Progress = no_progress,
) -> Tuning:
    """Recommend one rule and setting for the next run. The options are those of `coi tune`.

    By default it saves the most training at a mean regret of at most 1%.
    """
    curves = as_curves(curves)
    require_choice("`grid`", grid, GRIDS)
    goal = Goal(objective, max_regret, max_worst_regret, max_drop, confidence)
    scoring, hardware = Scoring(epoch_weight, error_weight, keep), Hardware(seconds_per_epoch, gpus)
    if framework and rules:
        raise CoiError("`framework` searches the framework's own rule, patience. Leave `rule` out.")
    asked = [frameworks.expressible(framework, curves)] if framework else parse_rules(rules)
    start = _prior(prior, goal)
    if start and not (framework or rules):
        asked.append(parse_rule(AUTO.name))
    asked = [_tuned_auto(spec, start) if spec.rule is AUTO else spec for spec in asked]
    curves = frameworks.as_seen_by(framework, curves).head(horizon)
    request = Request(
        rules=asked,
        goal=goal,
        scoring=scoring,
        hardware=hardware,
        folds=Folds.deal(curves.runs, hold_out, folds, seed, certify=confidence is not None),
        hold_out=hold_out,
        seed=seed,
        wide=grid == "wide",
        budget=budget,
        framework=framework,
        baseline=parse_rule(baseline).live_setting() if baseline else None,
        prior=None if confidence else start,
    )
    return Tuning(**vars(recommend(curves, request, progress)))


def _prior(prior: str | Prior, goal: Goal) -> Prior | None:
    if not isinstance(prior, Prior):
        require_choice("`prior`", prior, ("public", "none"))
    if prior == "none" or goal.objective != "savings":
        return None
    return prior if isinstance(prior, Prior) else shipped()


def _tuned_auto(spec: RuleSpec, prior: Prior | None) -> RuleSpec:
    """`auto` has no grid of its own, so that `evaluate` replays it without hindsight."""
    given = {"regret": REGRETS, "warmup": WARMUPS, **spec.given}
    return replace(spec, given=given, model=prior.model if prior else spec.model)
