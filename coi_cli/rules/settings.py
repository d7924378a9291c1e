"""A rule with one value per parameter, and a rule with a grid of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from coi_cli.rules.protocol import Param, Rule, Value
from coi_cli.rules.values import format_value, is_share


@dataclass(frozen=True)
class Setting:
    """A complete rule. `str()` gives it in the rule syntax."""

    rule: Rule
    values: Mapping[str, Value] = field(default_factory=dict)
    """The parameters that were given or tuned. The rest have their defaults."""
    members: tuple["Setting", ...] = ()
    model: Any = None

    def __getitem__(self, name: str) -> Any:
        return self.values[name] if name in self.values else self.rule.all_params[name].default

    def __str__(self) -> str:
        parts = [f"{name}={format_value(value)}" for name, value in self.values.items()]
        parts += [
            f"{member.rule.name}.{name}={format_value(value)}"
            for member in self.members
            for name, value in member.values.items()
        ]
        return f"{self.rule.name}:{','.join(parts)}" if parts else self.rule.name

    @property
    def brief(self) -> str:
        """For a table: without the members' parameters, which would fill the page."""
        has_more = any(member.values for member in self.members)
        return f"{replace(self, members=())},..." if has_more else str(self)

    @property
    def uses_budget(self) -> bool:
        return self.as_grid().uses_budget

    @property
    def needs_policy(self) -> bool:
        """Whether it holds something learned from the user's runs, which its text does not."""
        return self.rule.needs_fitting or getattr(self.model, "is_personal", False)

    @property
    def uses_train(self) -> bool:
        return (
            self.rule.needs_train
            or self.rule.needs_fitting
            or any(m.uses_train for m in self.members)
        )

    def spelled_out(self) -> "Setting":
        """The same setting with every default written down."""
        return replace(
            self,
            values={
                name: self[name]
                for name, param in self.rule.all_params.items()
                if not param.optional or self[name] != param.default
            },
            members=tuple(member.spelled_out() for member in self.members),
        )

    def stretched(self, factor: float) -> "Setting":
        """The same rule for a run with `factor` times as many points over the same training."""
        values = dict(self.values)
        for name, param in self.rule.all_params.items():
            is_off = self[name] == param.default and (name == "every" or param.optional)
            if param.counts_points and not (is_off or is_share(param, self[name])):
                points = math.ceil(round(self[name] * factor, 6))
                values[name] = int(min(max(points, param.low), param.high))
        members = tuple(member.stretched(factor) for member in self.members)
        return replace(self, values=values, members=members)

    def without_idle_values(self) -> "Setting":
        """The same setting, less the values that leaving out would give anyway."""
        params = self.rule.all_params

        def matters(param: Param) -> bool:
            if param.modifies and self[param.modifies] == params[param.modifies].default:
                return False
            return bool(param.grid) or self[param.name] != param.default

        values = {name: value for name, value in self.values.items() if matters(params[name])}
        members = tuple(member.without_idle_values() for member in self.members)
        return replace(self, values=values, members=members)

    def as_grid(self) -> "Grid":
        axes = {name: (value,) for name, value in self.values.items()}
        return Grid(self.rule, axes, self.members, self.model)


@dataclass(frozen=True)
class Grid:
    """Every combination of the axes' values, numbered with the first axis slowest."""

    rule: Rule
    axes: Mapping[str, tuple[Value, ...]]
    members: tuple[Setting, ...] = ()
    """The fixed settings of every member that the `members` axis names."""
    model: Any = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(values) for values in self.axes.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def uses_budget(self) -> bool:
        params = self.rule.all_params
        shares = any(
            is_share(params[name], value) for name in self.axes for value in self.axes[name]
        )
        return (
            self.rule.needs_budget or shares or any(member.uses_budget for member in self.members)
        )

    def axis(self, name: str) -> tuple[Value, ...]:
        return self.axes.get(name) or (self.rule.all_params[name].default,)

    def setting(self, number: int) -> Setting:
        places = np.unravel_index(number, self.shape) if self.axes else ()
        values = {name: self.axes[name][at] for name, at in zip(self.axes, places, strict=True)}
        setting = Setting(self.rule, values, model=self.model)
        if not self.members:
            return setting
        by_name = {member.rule.name: member for member in self.members}
        names = member_names(setting["members"])
        return replace(setting, members=tuple(by_name[name] for name in names))


def member_names(members: Value) -> list[str]:
    return str(members).split("+")
