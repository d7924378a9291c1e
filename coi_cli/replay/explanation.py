"""`explain`: where each rule was true on one run, and why it stopped."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coi_cli._util.arrays import Flags
from coi_cli.curves import Curves, Run
from coi_cli.errors import CoiError, suggest
from coi_cli.replay.evaluation import Replay
from coi_cli.rules import engine
from coi_cli.rules.batches import Batch
from coi_cli.rules.reasons import Agreement, best_agreement, why_true


@dataclass(frozen=True)
class Strip:
    """Where a rule, or one of COI's members, was true."""

    label: str
    true: Flags
    stop: int | None = None
    is_member: bool = False
    window: tuple[int, int] | None = None
    """For a member of the pair that fired: the points over which they agreed."""


@dataclass(eq=False, repr=False)
class Reasons:
    run: Run
    strips: list[Strip]
    table: pd.DataFrame
    hindsight: bool


def pick_run(curves: Curves, name: str | None) -> int:
    """By name or as group/name. With no name, the run whose best point comes at the median."""
    runs = curves.runs
    if name is None:
        by_turn = sorted(range(len(runs)), key=lambda row: runs[row].oracle / len(runs[row]))
        return by_turn[(len(runs) - 1) // 2]
    for names in ([run.name for run in runs], [f"{run.group}/{run.name}" for run in runs]):
        if names.count(name) == 1:
            return names.index(name)
    if groups := [run.group for run in runs if run.name == name]:
        raise CoiError(f"Several groups have a run '{name}'. Pick one: `run='{groups[0]}/{name}'`.")
    if any(run.name == name for run in curves.left_out):
        raise CoiError(f"Run '{name}' has fewer than 2 points. Pick another.")
    raise CoiError(f"No run '{name}'. {suggest(name, (run.name for run in runs))}")


def explain(evaluation: Replay, row: int) -> Reasons:
    run, rows = evaluation.curves.runs[row], evaluation.per_run
    table = rows[(rows["run"] == run.name) & (rows["group"] == run.group)].reset_index(drop=True)
    block = Batch([run], np.array([0]), evaluation.budgets_for(row)).block
    strips: list[Strip] = []
    reasons = ["the best point"]
    agreements: list[Agreement | None] = [None]
    for column, label in enumerate(evaluation.rules):
        if (setting := evaluation.setting(row, column)) is None:
            continue
        true = engine.truth(setting, block)[0]
        stop = int(true.argmax()) + 1 if true.any() else None
        agreement = best_agreement(setting, block, stop) if stop and setting.members else None
        reasons.append(why_true(setting, block, stop) if stop else "never true")
        agreements.append(agreement)
        strips.append(Strip(label, true, stop))
        for name, votes in engine.member_votes(setting.members, block).items():
            window = agreement.window if agreement and name in agreement.pair else None
            strips.append(Strip(name, votes[0], is_member=True, window=window))
    table = table.assign(
        reason=reasons,
        pair=pd.Series([own and "+".join(own.pair) for own in agreements]),
        window_start=pd.Series([own and own.window[0] for own in agreements], dtype="Int64"),
        correlation=pd.Series([own and own.correlation for own in agreements], dtype=float),
    )
    table["kept_val"] = table.pop("kept_val")
    return Reasons(run, strips, table, evaluation.hindsight)
