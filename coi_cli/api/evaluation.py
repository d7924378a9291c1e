"""`evaluate` and `explain`, with results that can draw themselves."""

from collections.abc import Iterable
from typing import Any

from coi_cli._util.parallel import Progress, no_progress
from coi_cli.api.display import as_html
from coi_cli.errors import require, require_choice
from coi_cli.output.figures.layout import Layout
from coi_cli.policy import Policy
from coi_cli.readers import as_curves
from coi_cli.replay import evaluation, explanation
from coi_cli.scores import Scoring

HINDSIGHT = (
    "Each rule was tuned on each run with hindsight, which no live run has and which favours big "
    "grids. For a setting to use, run `coi tune`."
)


class Evaluation(evaluation.Replay):
    """The result of `evaluate`."""

    def plot(self, kind: str = "ranks", by: str | None = None) -> Layout:
        """How often each rule takes each rank or, with "box", its NEMESID on every run."""
        from coi_cli.output.figures import ranking

        require_choice("`plot`", kind, ["ranks", "box"])
        require_choice("`by`", by or "group", ["group"])
        if kind == "box":
            return ranking.nemesid_boxes(self)
        return ranking.rank_shares_by_group(self) if by else ranking.rank_bars(self)

    def __repr__(self) -> str:
        return f"<Evaluation: {self.summary['rule'][0]} ranks first on {self.curves.describe()}>"

    def _repr_html_(self) -> str:
        below = [HINDSIGHT, *self.notices] if self.hindsight else self.notices
        return as_html([self.curves.describe()], self.summary, below)


class Explanation(explanation.Reasons):
    """The result of `explain`."""

    def plot(self) -> Layout:
        """The run's curves, and a strip for each rule that shows where it was true."""
        from coi_cli.output.figures.runs import explained

        return explained(self)

    def __repr__(self) -> str:
        return f"<Explanation of run {self.run.name}>"

    def _repr_html_(self) -> str:
        table = self.table[["rule", "stop", "regret_pct", "saved_pct", "reason"]]
        return as_html([f"Run {self.run.name}"], table, [])


def evaluate(
    curves: Any,
    rules: str | Iterable[str] | None = None,
    *,
    policy: Policy | None = None,
    grid: str = "paper",
    horizon: int | None = None,
    epoch_weight: float = 0.5,
    error_weight: float = 0.5,
    keep: str = "best",
    budget: int | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Tune every rule on every run with hindsight, and rank the rules by NEMESID.

    `curves` is anything that `read_curves` takes or gives. `rules` are written as
    "patience:n=5/10"; the default is the paper's eight and patience. A `policy` is replayed
    untouched as the rule `policy`, alone unless `rules` adds others.
    """
    require(
        isinstance(policy, Policy | None), "`policy`", "a Policy, as from Policy.load", repr(policy)
    )
    scoring = Scoring(epoch_weight, error_weight, keep)
    replayed = evaluation.replay(
        as_curves(curves), rules, policy, grid, horizon, scoring, budget, progress
    )
    return Evaluation(**vars(replayed))


def explain(
    curves: Any, rules: str | Iterable[str] | None = None, *, run: str | None = None, **options: Any
) -> Explanation:
    """Why each rule stopped one run where it did. The options are those of `evaluate`.

    With no `run` it takes a typical one.
    """
    curves = as_curves(curves)
    row = explanation.pick_run(curves, run)
    return Explanation(**vars(explanation.explain(evaluate(curves, rules, **options), row)))
