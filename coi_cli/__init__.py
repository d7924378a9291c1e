"""Know when to stop training: replay, tune and run early-stopping rules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coi_cli.curves import Curves
    from coi_cli.errors import CoiError
    from coi_cli.experiments.checking import predict_calibration, predict_check, predict_importance
    from coi_cli.experiments.features import predict_features
    from coi_cli.experiments.filling import predict_fill
    from coi_cli.experiments.records import Records, read_records
    from coi_cli.inspection.joining import join_settings
    from coi_cli.inspection.overview import list_runs
    from coi_cli.jobs.status import Status, status
    from coi_cli.lengths.planning import Budget, budget
    from coi_cli.live.stopper import Stopper
    from coi_cli.policy import Policy
    from coi_cli.readers import read_curves
    from coi_cli.replay.evaluation import Evaluation, evaluate
    from coi_cli.replay.explanation import Explanation, explain
    from coi_cli.rules.protocol import Block, Param, Rule
    from coi_cli.rules.registry import register_rule
    from coi_cli.sweeps.ranking import Sweep, sweep
    from coi_cli.tuning.recommendation import Tuning
    from coi_cli.tuning.request import tune

__version__ = "0.1.0"

__all__ = [
    "Block",
    "Budget",
    "CoiError",
    "Curves",
    "Evaluation",
    "Explanation",
    "Param",
    "Policy",
    "Records",
    "Rule",
    "Status",
    "Stopper",
    "Sweep",
    "Tuning",
    "__version__",
    "budget",
    "evaluate",
    "explain",
    "join_settings",
    "list_runs",
    "predict_calibration",
    "predict_check",
    "predict_features",
    "predict_fill",
    "predict_importance",
    "read_curves",
    "read_records",
    "register_rule",
    "status",
    "sweep",
    "tune",
]

# Imported on first use, so that `coi --help` and a training job pay only for what they touch.
_MODULES = {
    "curves": "Curves",
    "errors": "CoiError",
    "experiments.checking": "predict_calibration predict_check predict_importance",
    "experiments.features": "predict_features",
    "experiments.filling": "predict_fill",
    "experiments.records": "Records read_records",
    "inspection.joining": "join_settings",
    "inspection.overview": "list_runs",
    "jobs.status": "Status status",
    "lengths.planning": "Budget budget",
    "live.stopper": "Stopper",
    "policy": "Policy",
    "readers": "read_curves",
    "replay.evaluation": "Evaluation evaluate",
    "replay.explanation": "Explanation explain",
    "rules.protocol": "Block Param Rule",
    "rules.registry": "register_rule",
    "sweeps.ranking": "Sweep sweep",
    "tuning.recommendation": "Tuning",
    "tuning.request": "tune",
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
