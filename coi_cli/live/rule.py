"""One setting, tested on a history that is still growing."""

import warnings
from dataclasses import dataclass

import numpy as np

from coi_cli._util.arrays import Floats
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

    @classmethod
    def of(
        cls, rule: str | Policy, budget: int | None, on_nan: str, group: str | None = None
    ) -> "LiveRule":
        require_choice("`on_nan`", on_nan, ("stop", "skip"))
        require(budget is None or budget >= 1, "The budget", "at least 1", budget)
        if isinstance(rule, Policy):
            planned = rule.budgets
            if not budget and (problem := unknown_group(rule, group)):
                warnings.warn(f"{problem} Its longest budget is used.", stacklevel=3)
            usual = planned.fixed or planned.by_group.get(group or "", planned.longest)
            return cls(rule.setting, budget or usual, on_nan)
        if not isinstance(rule, str) or rule.endswith(".json"):
            raise CoiError(
                f"{rule} is not a rule such as patience:n=5. Open a policy file with Policy.load "
                "or Stopper.load, or pass it as `policy`."
            )
        setting = parse_rule(rule).live_setting()
        engine.require_model(setting)
        if setting.uses_budget and budget is None:
            raise CoiError(f"{rule} needs the run's planned number of points. Pass a budget.")
        return cls(setting, budget, on_nan)

    def first_firing(self, val: Floats, train: Floats, start: int = 1) -> Firing | None:
        """The first true point from `start` on. Values are errors, so lower is better."""
        if start > len(val):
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
