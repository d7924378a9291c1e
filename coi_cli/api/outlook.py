"""`status`, and its result with the sentences that go with it."""

from functools import cached_property
from typing import Any

from coi_cli.api.display import as_html
from coi_cli.curves import Curves
from coi_cli.errors import CoiError, require
from coi_cli.live.rule import LiveRule
from coi_cli.outlook.standing import Standing, stand
from coi_cli.output.figures.layout import Layout
from coi_cli.output.sentences import standing
from coi_cli.policy import Policy
from coi_cli.readers import as_curves, read_curves


class Status(Standing):
    """The result of `status`."""

    @cached_property
    def headline(self) -> str:
        return standing.headline(self)

    @cached_property
    def details(self) -> list[str]:
        return standing.details(self)

    def plot(self) -> Layout:
        """Each run's curve, with its forecast band."""
        from coi_cli.output.figures.standing import standing_figure

        return standing_figure(self)

    def __repr__(self) -> str:
        return f"<Status: {self.headline}>"

    def _repr_html_(self) -> str:
        return as_html([self.headline], self.table, [*self.details, *self.notices])


def status(
    curves: Any,
    *,
    budget: int | None = None,
    level: float = 0.9,
    past: Any = None,
    rule: str | None = None,
    policy: Policy | None = None,
) -> Status:
    """Where unfinished runs stand and will probably end. The options are those of `coi status`.

    `curves` and `past` are anything that `read_curves` takes or gives. It stops nothing.
    """
    require(0.5 <= level <= 0.99, "`level`", "from 0.5 to 0.99", level)
    if rule and policy:
        raise CoiError("The verdict comes from one rule. Pass `rule` or `policy`, not both.")
    live = LiveRule.of(policy or rule or "auto", budget, "stop")
    curves = curves if isinstance(curves, Curves) else read_curves(curves, running=True)
    return Status(
        **vars(stand(curves, None if past is None else as_curves(past), live, budget, level))
    )
