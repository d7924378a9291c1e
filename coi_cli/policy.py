"""A frozen rule, and the file that carries it from `tune` to a training job."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from coi_cli._util.atomic_files import write_atomically
from coi_cli._util.stored_formats import check_version, damaged
from coi_cli.cadence import Cadence
from coi_cli.curves import Budgets, Curves
from coi_cli.errors import CoiError
from coi_cli.metric import Metric
from coi_cli.rules.settings import Setting
from coi_cli.rules.syntax import parse_rule

FORMAT = "coi-policy"
FORMAT_VERSION = 2
_LARGEST_FILE = 64 * 2**20
_REMEDY = "Tune again, and save the new policy."


@dataclass(frozen=True)
class Policy:
    """A rule with every parameter fixed, and what it was tuned on."""

    setting: Setting
    metric: Metric
    budgets: Budgets
    cadence: float | None = None
    """The usual gap between two points, in logged epochs or steps."""
    held_out: Mapping[str, Any] = field(default_factory=dict)
    spacing: Cadence | None = None
    """That gap with its units, by which the policy adapts to another. Version 1 has none."""

    def __str__(self) -> str:
        return str(self.setting)

    def save(self, path: str | os.PathLike[str]) -> None:
        data = self.to_dict()
        # One line a key: a model's trees would take a line a number otherwise.
        lines = [f' "{key}": {json.dumps(item, allow_nan=False)}' for key, item in data.items()]
        write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Policy":
        try:
            with Path(path).open(encoding="utf-8-sig") as file:
                data = json.loads(file.read(_LARGEST_FILE))
        except OSError as error:
            raise CoiError(
                f"Cannot read policy {path}: {error.strerror}. Check the path."
            ) from error
        except (ValueError, RecursionError) as error:
            raise _damaged(f"Policy {path}", f"not valid JSON: {error}") from error
        return cls.from_dict(data, f"Policy {path}")

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": 1 if self.spacing is None else FORMAT_VERSION,
            "rule": str(self.setting.spelled_out()),
            "metric": asdict(self.metric),
            "cadence": self.cadence,
            "budgets": asdict(self.budgets),
            "held_out": dict(self.held_out),
            "model": None if self.setting.model is None else self.setting.model.to_dict(),
        } | ({} if self.spacing is None else {"spacing": asdict(self.spacing)})

    @classmethod
    def from_dict(cls, data: Any, what: str = "The policy") -> "Policy":
        check_version(data, FORMAT, FORMAT_VERSION, what, _REMEDY)
        try:
            setting = parse_rule(data["rule"]).live_setting()
            if setting.rule.learner:
                setting = replace(setting, model=setting.rule.learner.load(data["model"]))
            metric = Metric(*(data["metric"][key] for key in ("val", "train", "mode", "scale")))
            budgets = Budgets(**data["budgets"])
            planned = [budgets.longest, *budgets.by_group.values()]
            planned += [] if budgets.fixed is None else [budgets.fixed]
            if not all(isinstance(points, int) and 1 <= points < 2**53 for points in planned):
                raise ValueError("a budget is not a positive whole number")
            if not isinstance(metric.val, str) or not isinstance(metric.train, str | None):
                raise ValueError("a metric's name is not text")
            cadence = None if data["cadence"] is None else float(data["cadence"])
            spacing = Cadence(**data["spacing"]) if data["version"] > 1 else None
            if spacing and not all(own is None or 0 < own < np.inf for own in astuple(spacing)):
                raise ValueError("its spacing is not a positive number")
            return cls(setting, metric, budgets, cadence, dict(data["held_out"]), spacing)
        except KeyError as error:
            raise _damaged(what, f"it has no {error}") from error
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise _damaged(what, str(error).rstrip(".")) from error

    def stretch_for(self, cadence: Cadence) -> float:
        """By what factor to multiply its counts of points, for a run with that cadence."""
        return (self.spacing.points_per_point(cadence) if self.spacing else None) or 1.0

    def stretched(self, factor: float) -> "Policy":
        if factor == 1:
            return self
        return replace(
            self, setting=self.setting.stretched(factor), budgets=self.budgets.stretched(factor)
        )

    def cadence_notice(self, cadence: Cadence) -> str | None:
        """What a run with that cadence does to the policy, if anything."""
        if self.spacing is None:
            gaps = [own for own in astuple(cadence) if own]
            if not self.cadence or not gaps or any(0.67 < own / self.cadence < 1.5 for own in gaps):
                return None
            return (
                f"The policy was tuned with a point every {self.cadence:g} epochs or steps, and "
                f"this run has one {cadence}. Its parameters count points, and its file is too "
                "old to convert them. Tune again."
            )
        factor = self.spacing.points_per_point(cadence)
        tuned = f"The policy was tuned with an evaluation {self.spacing}"
        if factor is None and self.spacing not in (Cadence(), Cadence(1, self.spacing.steps)):
            return (
                f"{tuned}, and this run's cadence is unknown. Evaluate as often, "
                "or it will stop elsewhere."
            )
        if factor is None or factor == 1:
            return None
        if self.setting.rule.needs_fitting:
            return (
                f"{tuned}, and this run has one {cadence}. Its model may misjudge that: tune again."
            )
        setting = self.stretched(factor).setting.without_idle_values()
        return f"{tuned}, and this run has one {cadence}, so it runs as {setting.brief}."

    def mismatches(self, curves: Curves) -> list[str]:
        """How these runs differ from those that the policy was tuned on."""
        found = []
        metric = curves.metrics[0]
        if metric.val != self.metric.val or metric.mode != self.metric.mode:
            found.append(
                f"The policy was tuned on {self.metric.val}, and these runs were read by "
                f"{metric.val}. If those are different metrics, pass `val`."
            )
        if notice := self.cadence_notice(Cadence.usual(curves.runs)):
            found.append(notice)
        return found


def usual_cadence(curves: Curves) -> float | None:
    sample = curves.runs[:: max(1, len(curves) // 100)]
    cadence = float(np.median([np.median(np.diff(run.epoch)) for run in sample]))
    return cadence if cadence > 0 else None


def _damaged(what: str, cause: str) -> CoiError:
    return damaged(what, cause, _REMEDY)
