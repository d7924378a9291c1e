"""Know when to stop training: replay, tune and run early-stopping rules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coi_cli.api.evaluation import Evaluation, Explanation, evaluate, explain
    from coi_cli.api.outlook import Status, status
    from coi_cli.api.sweeping import Sweep, sweep
    from coi_cli.api.tuning import Tuning, tune
    from coi_cli.curves import Curves
    from coi_cli.errors import CoiError
    from coi_cli.inspection.joining import join_settings
    from coi_cli.inspection.overview import list_runs
    from coi_cli.live.stopper import Stopper
    from coi_cli.policy import Policy
    from coi_cli.prediction.checking import predict_calibration, predict_check, predict_importance
    from coi_cli.prediction.features import predict_features
    from coi_cli.prediction.filling import predict_fill
    from coi_cli.prediction.records import Records, read_records
    from coi_cli.readers import read_curves
    from coi_cli.rules.protocol import Block, Param, Rule
    from coi_cli.rules.registry import register_rule

__version__ = "0.1.0"

__all__ = [
    "Block",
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
_HOMES = {
    "status": "api.outlook",
    "Status": "api.outlook",
    "explain": "api.evaluation",
    "Explanation": "api.evaluation",
    "sweep": "api.sweeping",
    "Sweep": "api.sweeping",
    "Block": "rules.protocol",
    "CoiError": "errors",
    "Curves": "curves",
    "Evaluation": "api.evaluation",
    "Param": "rules.protocol",
    "Policy": "policy",
    "Records": "prediction.records",
    "Rule": "rules.protocol",
    "Stopper": "live.stopper",
    "Tuning": "api.tuning",
    "evaluate": "api.evaluation",
    "join_settings": "inspection.joining",
    "list_runs": "inspection.overview",
    "predict_calibration": "prediction.checking",
    "predict_check": "prediction.checking",
    "predict_features": "prediction.features",
    "predict_fill": "prediction.filling",
    "predict_importance": "prediction.checking",
    "read_curves": "readers",
    "read_records": "prediction.records",
    "register_rule": "rules.registry",
    "tune": "api.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
