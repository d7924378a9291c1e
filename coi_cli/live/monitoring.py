"""What the framework callbacks share: which logged names to follow, and which way is better."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from coi_cli.column_names import parse_name
from coi_cli.errors import CoiError, suggest
from coi_cli.live.stopper import FrameworkStopper
from coi_cli.metric import CLEAR_OF_ZERO, HIGH_FILLERS, Metric
from coi_cli.policy import Policy

RuleOrPolicy = str | os.PathLike[str] | Policy
"""A rule such as "patience:n=5", a `Policy`, or the path of a policy's .json file."""


def open_rule(rule: RuleOrPolicy) -> str | Policy:
    if isinstance(rule, os.PathLike) or (isinstance(rule, str) and rule.endswith(".json")):
        return Policy.load(rule)
    return rule


def tuned_metric(rule: str | Policy) -> Metric:
    return rule.metric if isinstance(rule, Policy) else Metric()


def direction(rule: str | Policy, monitor: str, mode: str | None, scale: str | None) -> str:
    """From what the user said, the policy or the monitored name; never from values."""
    if mode or scale in ("fraction", "percent"):
        return mode or "max"
    by_name = parse_name(monitor).mode
    if not isinstance(rule, Policy):
        if by_name is None:
            raise CoiError(f"Is lower or higher better for {monitor}? Set mode to min or max.")
        return by_name
    if by_name not in (None, rule.metric.mode) and monitor != rule.metric.val:
        raise CoiError(
            f"The policy was tuned on {rule.metric.val}, and {monitor} improves in the opposite "
            "direction. Follow the same metric, or tune again on this one."
        )
    return rule.metric.mode


@dataclass(frozen=True)
class Monitor:
    """A stopper, and the names under which a framework logs its inputs."""

    stopper: FrameworkStopper
    val: str
    train: str

    @classmethod
    def of(cls, rule: str | Policy, val: str, train: str, options: Mapping[str, Any]) -> "Monitor":
        mode = direction(rule, val, options.get("mode"), options.get("scale"))
        return cls(FrameworkStopper(rule, **{**options, "mode": mode}), val, train)

    def update(self, logs: Mapping[str, Any]) -> bool:
        return self.stopper.update(self.evaluated(logs.get(self.val)), logs.get(self.train))

    def evaluated(self, value: Any) -> Any:
        """None for the 0, -1 or 999 that some jobs log as a loss when they skip an evaluation."""
        if value is None or value not in (0, -1, *HIGH_FILLERS) or not parse_name(self.val).is_loss:
            return value
        best = self.stopper.best_value
        if best is not None and value <= 0 and best <= (CLEAR_OF_ZERO if value == 0 else 0):
            return value
        notice = f"{self.val} is exactly {float(value):g}, which coi reads as not evaluated."
        warnings.warn(notice, stacklevel=2)
        return None

    def absence(self, logged: Iterable[str]) -> str:
        return f"coi monitors '{self.val}', which was not logged. {suggest(self.val, logged)}"
