"""`sweep`, and its result with the sentences that go with it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from coi_cli._util.parallel import Progress, no_progress
from coi_cli.api.display import as_html
from coi_cli.errors import require, require_choice
from coi_cli.output.figures.layout import Layout
from coi_cli.output.sentences import pruning
from coi_cli.readers import as_curves
from coi_cli.sweeps.prior import SweepPrior, shipped
from coi_cli.sweeps.ranking import FIGURES, Ranking, rank
from coi_cli.sweeps.search import Request
from coi_cli.sweeps.settings import parse_pruners
from coi_cli.tuning.held_out import Hardware


class Sweep(Ranking):
    """The result of `sweep`."""

    @cached_property
    def headline(self) -> str:
        return pruning.headline(self)

    @cached_property
    def snippet(self) -> str:
        """The line that makes the recommended pruner in Optuna."""
        return pruning.line_to_paste(self)

    @cached_property
    def details(self) -> list[str]:
        return pruning.details(self)

    @cached_property
    def notices(self) -> list[str]:
        return pruning.notices(self) + self.curves.unseen_notices

    def plot(self) -> Layout:
        """Regret against savings, and where the recommendation prunes each trial."""
        from coi_cli.output.figures.sweeps import sweep_figure

        return sweep_figure(self)

    def __repr__(self) -> str:
        return f"<Sweep: {self.headline}>"

    def _repr_html_(self) -> str:
        table = self.summary[["rank", "pruner", "setting", *FIGURES]]
        return as_html([self.headline], table, [*self.details, *self.notices], self.snippet)


def sweep(
    curves: Any,
    pruners: str | Iterable[str] | None = None,
    *,
    order: str = "random",
    workers: int = 1,
    max_regret: float = 1.0,
    prior: str | SweepPrior = "public",
    seed: int = 0,
    seconds_per_epoch: float | None = None,
    gpus: int = 1,
    progress: Progress = no_progress,
) -> Sweep:
    """Recommend a pruner for the next sweep. The options are those of `coi sweep`.

    `curves` is anything that `read_curves` takes or gives. Each group is a sweep.
    """
    require_choice("`order`", order, ("random", "logged"))
    require(isinstance(workers, int) and workers >= 1, "`workers`", "at least 1", workers)
    require(0 <= max_regret <= 100, "`max_regret`", "a percentage from 0 to 100", max_regret)
    require(seed >= 0, "`seed`", "at least 0", seed)
    if isinstance(prior, str):
        require_choice("`prior`", prior, ("public", "none"))
    start = (shipped() if prior == "public" else None) if isinstance(prior, str) else prior
    hardware = Hardware(seconds_per_epoch, gpus)
    request = Request(parse_pruners(pruners), order, workers, max_regret, seed, hardware, start)
    return Sweep(**vars(rank(as_curves(curves), request, progress)))
