"""Ultralytics and YOLOv5, which log the parts of their loss and fitness but not the totals."""

import numpy as np
import pyarrow as pa

from coi_cli.column_names import normalise
from coi_cli.readers.options import ReadOptions
from coi_cli.readers.table import Table

FITNESS = "metrics/fitness"
_BOX = "metrics/mAP50-95(B)"
# Each task's fitness, the most specific first: the tool, and its columns' weights.
_FITNESS_BY_TASK: list[tuple[str, dict[str, float]]] = [
    ("ultralytics", {_BOX: 1, "metrics/mAP50-95(M)": 1}),
    ("ultralytics", {_BOX: 1, "metrics/mAP50-95(P)": 1}),
    ("ultralytics", {_BOX: 1}),
    ("ultralytics", {"metrics/accuracy_top1": 0.5, "metrics/accuracy_top5": 0.5}),
    ("ultralytics", {"metrics/mIoU": 1}),
    (
        "yolov5",
        {
            "metrics/mAP_0.5(B)": 0.1,
            "metrics/mAP_0.5:0.95(B)": 0.9,
            "metrics/mAP_0.5(M)": 0.1,
            "metrics/mAP_0.5:0.95(M)": 0.9,
        },
    ),
    ("yolov5", {"metrics/mAP_0.5": 0.1, "metrics/mAP_0.5:0.95": 0.9}),
]


def adapt(table: Table, options: ReadOptions) -> Table:
    names = {name.lower(): name for name in table.names}
    scores = [names[name] for name in names if name.startswith("metrics/")]
    parts = [names[name] for name in names if name.startswith("val/") and name.endswith("_loss")]
    is_its_log = scores or "val/box_loss" in names
    if is_its_log and len(parts) > 1 and names.keys().isdisjoint({"val/loss", "val/total_loss"}):
        table = table.with_hints(default_val="+".join(parts))
    if scores and table.hints.stamps:
        table = _without_final_evaluation(table, scores)
    by_words = {normalise(name): name for name in scores}
    for tool, weights in _FITNESS_BY_TASK:
        if all(normalise(name) in by_words for name in weights):
            own = {by_words[normalise(name)]: weight for name, weight in weights.items()}
            return _with_fitness(table, tool, own, options)
    return table


def _without_final_evaluation(table: Table, scores: list[str]) -> Table:
    """The best model is scored again after training, and logged as one more epoch."""
    trained = [name for name in table.names if name.startswith("train/")]
    if not trained or table.rows < 2:
        return table
    before, last = table.numbers(trained[0]).present[-2:]
    if last or not before:
        return table
    rows = pa.array(np.arange(table.rows), mask=np.arange(table.rows) == table.rows - 1)
    return table.with_columns({name: table.load(name).take(rows) for name in scores})


def _with_fitness(
    table: Table, tool: str, weights: dict[str, float], options: ReadOptions
) -> Table:
    equal = [FITNESS]
    if len(set(weights.values())) == 1:
        equal += ["+".join(weights), "+".join(reversed(weights))]
    table = table.with_hints(fitness_of=dict.fromkeys(equal, tool))
    asked = options.val or options.metric or (options.policy_metric and options.policy_metric.val)
    if "fitness" not in normalise(asked or "") or FITNESS in table.names:
        return table
    columns = {name: table.numbers(name) for name in weights}
    total = sum(weight * columns[name].values for name, weight in weights.items())
    logged = np.logical_and.reduce([own.present for own in columns.values()])
    table = table.with_columns({FITNESS: pa.array(total, mask=~logged)})
    return (
        table.with_hints(unbounded=frozenset({FITNESS})) if sum(weights.values()) > 1.5 else table
    )
