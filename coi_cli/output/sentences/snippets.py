"""The lines that set up a framework's own early stopping."""

import json

from coi_cli.metric import Metric
from coi_cli.rules.builtin.patience import PATIENCE
from coi_cli.tuning.recommendation import Recommendation


def lines_to_paste(result: Recommendation) -> str:
    framework, setting, metric = (
        result.request.framework,
        result.policy.setting,
        result.policy.metric,
    )
    keep = result.request.scoring.keep
    if framework is None:
        return ""
    if setting.rule is not PATIENCE:
        return "model.train(..., patience=0)" if framework == "ultralytics" else ""
    n, delta = setting["n"], f"{setting['min_delta'] / metric.factor:.12g}"
    name = json.dumps(metric.name_with({"keras": "val_", "hf": "eval_"}.get(framework)))
    watched = f'monitor={name}, mode="{metric.mode}"'
    lines = {
        "keras": [
            "callbacks = [keras.callbacks.EarlyStopping(",
            f"    {watched}, patience={n}, min_delta={delta},",
            f"    restore_best_weights={keep == 'best'})]",
        ],
        "lightning": [
            "from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint",
            "callbacks = [",
            f"    EarlyStopping({watched}, patience={n}, min_delta={delta}),",
            *[f"    ModelCheckpoint({watched}),"] * (keep == "best"),
            "]",
        ],
        "hf": [
            "from transformers import EarlyStoppingCallback",
            "callbacks = [EarlyStoppingCallback(",
            f"    early_stopping_patience={n}, early_stopping_threshold={delta})]",
            "arguments = dict(  # for TrainingArguments",
            f"    metric_for_best_model={name}, greater_is_better={metric.mode == 'max'},",
            f"    load_best_model_at_end={keep == 'best'})",
        ],
        "ultralytics": [f"model.train(..., patience={n})"],
    }
    return "\n".join(lines[framework])


def mismatch(framework: str | None, metric: Metric) -> list[str]:
    if framework == "ultralytics" and not metric.val.endswith(("50-95(B)", "0.5:0.95")):
        return [
            "Ultralytics counts patience on its fitness, which is mAP50-95 for detection, and "
            f"these runs were read by {metric.val}. Pass `val='metrics/mAP50-95(B)'`."
        ]
    if framework and "+" in metric.val:
        return [f"{metric.val} is a sum of columns. Log it under one name, and monitor that."]
    return []
