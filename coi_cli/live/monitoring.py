"""What the framework callbacks share: the names to follow, and what is no evaluation."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from coi_cli.column_names import parse_name
from coi_cli.errors import suggest
from coi_cli.gaps import is_filler
from coi_cli.live.stopper import FrameworkStopper
from coi_cli.metric import Metric
from coi_cli.policy import Policy


def tuned_metric(rule: str | Policy) -> Metric:
    return rule.metric if isinstance(rule, Policy) else Metric()


@dataclass(frozen=True)
class Monitor:
    """A stopper, and the names under which a framework logs its inputs."""

    stopper: FrameworkStopper
    val: str
    train: str

    @classmethod
    def of(cls, rule: str | Policy, val: str, train: str, options: Mapping[str, Any]) -> "Monitor":
        return cls(FrameworkStopper(rule, monitor=val, **options), val, train)

    def update(self, logs: Mapping[str, Any]) -> bool:
        return self.stopper.update(self.evaluated(logs.get(self.val)), logs.get(self.train))

    def evaluated(self, value: Any) -> Any:
        """None for what some jobs log as a loss when they skip an evaluation."""
        is_loss = value is not None and parse_name(self.val).is_loss
        if not (is_loss and is_filler(value, self.stopper.best_value)):
            return value
        notice = f"{self.val} is exactly {float(value):g}, which coi reads as not evaluated."
        warnings.warn(notice, stacklevel=2)
        return None

    def absence(self, logged: Iterable[str]) -> str:
        return f"coi monitors '{self.val}', which was not logged. {suggest(self.val, logged)}"
