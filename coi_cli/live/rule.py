"""One setting, tested on a history that is still growing."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from coi_cli._util.arrays import Floats
from coi_cli.cadence import Cadence
from coi_cli.errors import CoiError, require, require_choice, suggest
from coi_cli.policy import Policy
from coi_cli.rules import engine
from coi_cli.rules.protocol import Block
from coi_cli.rules.reasons import why_true
from coi_cli.rules.settings import Setting
from coi_cli.rules.syntax import parse_rule

DIVERGED = "diverged"


@dataclass(frozen=True)
class Firing:
    point: int
    reason: str


@dataclass(frozen=True)
class LiveRule:
    setting: Setting
    budget: int | None
    on_nan: str
    _asked: "tuple[str | Policy, int | None, str | None]"
    """The rule, budget and group that the user gave."""

    @classmethod
    def of(
        cls, rule: str | Policy, budget: int | None, on_nan: str, group: str | None = None
    ) -> "LiveRule":
        require_choice("`on_nan`", on_nan, ("stop", "skip"))
        require(budget is None or budget >= 1, "The budget", "at least 1", budget)
        if isinstance(rule, Policy):
            if not budget and (problem := unknown_group(rule, group)):
                warnings.warn(f"{problem} Its longest budget is used.", stacklevel=3)
            return cls(
                rule.setting, budget or _own_budget(rule, group), on_nan, (rule, budget, group)
            )
        if not isinstance(rule, str) or rule.endswith(".json"):
            raise CoiError(
                f"{rule} is not a rule such as patience:n=5. Open a policy file with Policy.load "
                "or Stopper.load, or pass it as `policy`."
            )
        setting = parse_rule(rule).live_setting()
        engine.require_model(setting)
        return cls(setting, budget, on_nan, (rule, budget, group))

    def for_job(self, planned: int | None, cadence: Cadence) -> "LiveRule":
        """With what the framework or the log says of the run. The user's own budget still wins."""
        rule, budget, group = self._asked
        if not isinstance(rule, Policy):
            return replace(self, budget=budget or planned)
        if rule.spacing is None:  # A version 1 policy stops as it always did.
            return self
        adapted = rule.stretched(rule.stretch_for(cadence))
        budget = budget or (None if group else planned) or _own_budget(adapted, group)
        return replace(self, setting=adapted.setting, budget=budget)

    def cadence_notice(self, cadence: Cadence) -> str | None:
        rule = self._asked[0]
        return rule.cadence_notice(cadence) if isinstance(rule, Policy) else None

    @property
    def lacks_budget(self) -> bool:
        return self.budget is None and self.setting.uses_budget

    def require_budget(self) -> None:
        if self.lacks_budget:
            raise CoiError(
                f"{self._asked[0]} needs a budget: the number of evaluations that the run is "
                "planned to have. Pass it as `budget`."
            )

    def first_firing(self, val: Floats, train: Floats, start: int = 1) -> Firing | None:
        """The first true point from `start` on. Values are errors, so lower is better."""
        if start > len(val) or self.lacks_budget:
            return None
        block = Block(val[None], train[None], np.array([self.budget or 1]), needed_from=start)
        true = engine.truth(self.setting, block)[0, start - 1 :]
        if not true.any():
            return None
        point = start + int(true.argmax())
        return Firing(point, f"{self.setting.rule.name}: {why_true(self.setting, block, point)}")


def unknown_group(policy: Policy, group: str | None) -> str | None:
    known = policy.budgets.by_group
    if group is None or not known or group in known:
        return None
    return f"The policy has no group '{group}'. {suggest(group, known)}"


def _own_budget(policy: Policy, group: str | None) -> int:
    planned = policy.budgets
    return planned.fixed or planned.by_group.get(group or "", planned.longest)
