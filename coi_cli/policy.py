"""A frozen rule, and the file that carries it from `tune` to a training job."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from coi_cli._util.atomic_files import write_atomically
from coi_cli._util.stored_formats import check_version, damaged
from coi_cli.curves import Budgets, Curves
from coi_cli.errors import CoiError
from coi_cli.metric import Metric
from coi_cli.rules.settings import Setting
from coi_cli.rules.syntax import parse_rule

FORMAT = "coi-policy"
FORMAT_VERSION = 1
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
            "version": FORMAT_VERSION,
            "rule": str(self.setting.spelled_out()),
            "metric": asdict(self.metric),
            "cadence": self.cadence,
            "budgets": asdict(self.budgets),
            "held_out": dict(self.held_out),
            "model": None if self.setting.model is None else self.setting.model.to_dict(),
        }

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
            return cls(setting, metric, budgets, cadence, dict(data["held_out"]))
        except KeyError as error:
            raise _damaged(what, f"it has no {error}") from error
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise _damaged(what, str(error).rstrip(".")) from error

    def mismatches(self, curves: Curves) -> list[str]:
        """How these runs differ from those that the policy was tuned on."""
        found = []
        metric = curves.metrics[0]
        if metric.val != self.metric.val or metric.mode != self.metric.mode:
            found.append(
                f"The policy was tuned on {self.metric.val}, and these runs were read by "
                f"{metric.val}. If those are different metrics, pass `val`."
            )
        cadence = usual_cadence(curves)
        if cadence and self.cadence and not 0.67 < cadence / self.cadence < 1.5:
            found.append(
                f"The policy was tuned with a point every {self.cadence:g} epochs or steps, and "
                f"these runs have one every {cadence:g}. Its parameters count points."
            )
        return found


def usual_cadence(curves: Curves) -> float | None:
    sample = curves.runs[:: max(1, len(curves) // 100)]
    cadence = float(np.median([np.median(np.diff(run.epoch)) for run in sample]))
    return cadence if cadence > 0 else None


def _damaged(what: str, cause: str) -> CoiError:
    return damaged(what, cause, _REMEDY)
