"""What a rule says of each run now, and how close it is to firing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coi_cli._util.arrays import Flags
from coi_cli._util.wording import count
from coi_cli.curves import Budgets, Run
from coi_cli.forecast.auto import AUTO, expected_gain
from coi_cli.live.rule import LiveRule
from coi_cli.outlook.prediction import FEWEST_POINTS
from coi_cli.rules import engine
from coi_cli.rules.batches import Batch, over_batches
from coi_cli.rules.settings import Setting


def verdicts(runs: Sequence[Run], rules: Sequence[LiveRule], ended: Flags) -> list[str]:
    said = [_without_rule(run, done) for run, done in zip(runs, ended, strict=True)]
    alike: dict[str, list[int]] = {}
    for row, rule in enumerate(rules):
        if not said[row]:
            alike.setdefault(str(rule.setting), []).append(row)
    for rows in alike.values():
        setting = rules[rows[0]].setting

        def work(batch: Batch, setting: Setting = setting, rows: list[int] = rows) -> None:
            for at, verdict in zip(batch.rows.tolist(), _by_rule(setting, batch), strict=True):
                said[rows[at]] = verdict

        over_batches(
            work, [replace(runs[row], budget=rules[row].budget) for row in rows], Budgets(1)
        )
    return said


def _without_rule(run: Run, ended: bool) -> str:
    if ended:
        return "stop: diverged" if run.diverged else "finished"
    if run.doubt:
        return f"unsure: {run.doubt}"
    return "too few points to say" if len(run) < FEWEST_POINTS else ""


def _by_rule(setting: Setting, batch: Batch) -> list[str]:
    rule, block = setting.rule, batch.block
    true = engine.truth(setting, block)
    # auto's own statistic ends at its largest regret, so its model's gain shows the distance.
    values = (
        expected_gain(block, setting.model) if rule is AUTO else engine.statistic(setting, block)
    )
    found = []
    for row, run in enumerate(batch.runs):
        own, value = engine.for_budget(setting, int(block.budget[row])), values[row, len(run) - 1]
        fired, limit = np.flatnonzero(true[row, : len(run)]), own[rule.threshold]
        if rule is AUTO:
            limit = np.interp(limit, setting.model.regrets, setting.model.gains)
        if len(fired):
            since = "" if true[row, len(run) - 1] else ", though it would not now"
            found.append(
                f"stop: {rule.name} fired at {run.unit} {run.label(fired[0] + 1):.10g}{since}"
            )
        elif np.isnan(value) or len(run) <= own["warmup"]:
            found.append(f"continue: too early for {rule.name}")
        elif rule is AUTO:
            times = f"{value / limit:.{1 if value < 10 * limit else 0}f}"
            found.append(f"continue: gain left is {times} times auto's limit")
        elif rule.name == "patience":
            found.append(
                "continue: patience fires in "
                f"{count(max(1, int(np.ceil(limit - value))), 'point')} without a gain"
            )
        else:
            found.append(f"continue: {rule.measures} {value:.3g}, fires at {limit:g}")
    return found
