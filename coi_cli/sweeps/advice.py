"""The recommended pruner in a sentence, the line to paste, and what a replay cannot know."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from coi_cli._util.wording import count, hours_in_words
from coi_cli.cadence import EVALUATION, STEP
from coi_cli.run import TRAINER
from coi_cli.sweeps.settings import FEWER_TRIALS
from coi_cli.tuning.held_out import RECOMMENDED

if TYPE_CHECKING:
    from coi_cli.sweeps.ranking import Sweep

_MANY_PRUNED = 0.3
_FEW_TRIALS = 15


def _last_step(result: Sweep) -> int:
    return max(own.trials.last_step for own in result.replayed)


def _pruned_before(result: Sweep) -> tuple[int, int]:
    runs = [run for own in result.replayed for run in own.trials.runs]
    return sum(run.stopped_early for run in runs), len(runs)


def headline(result: Sweep) -> str:
    setting, row, limit = (
        result.settings[RECOMMENDED],
        result.summary.iloc[0],
        result.request.max_regret,
    )
    if setting is None:
        return (
            f"Do not prune: no setting is expected to save training within a regret of {limit:g}%."
        )
    pruned, trials = _pruned_before(result)
    opening = "Use"
    if pruned >= _MANY_PRUNED * trials:
        opening = (
            f"No firm recommendation: {pruned:,} of {trials:,} trials were already pruned, so "
            "their futures are unknown. The best guess is"
        )
    elif round(row["held_out_regret_pct"], 10) > limit:
        opening = (
            f"No firm recommendation: on held-out trials this way of choosing lost "
            f"{row['held_out_regret_pct']:.3g}%, past the limit of {limit:g}%. The best guess is"
        )
    shown = setting.for_last_step(_last_step(result))
    return (
        f"{opening} {setting.pruner.optuna_class}: {setting.pruner.words.format_map(shown.texts)}. "
        f"{_what_to_report(result)}"
        f"Replayed on your trials, it saved {row['saved_pct']:.0f}% of training, kept the winner "
        f"in {row['winner_kept_pct']:.0f}% of replays, and lost {row['regret_pct']:.2f}% of "
        "the best value on average."
    )


def _what_to_report(result: Sweep) -> str:
    """The line is right only if the next sweep counts its steps as this one did."""
    trials = result.replayed[0].trials
    if trials.runs[0].origin.trial:
        return ""
    if trials.runs[0].origin.tool == TRAINER and trials.unit == STEP:
        return "These are optimiser steps, as the Trainer's hyperparameter_search reports them. "
    noun = (
        "the evaluation's number, from 1"
        if trials.unit == EVALUATION
        else f"the log's {trials.unit}"
    )
    return f"As the step, report {noun}. "


def line_to_paste(result: Sweep) -> str:
    setting = result.settings[RECOMMENDED]
    if setting is None:
        return "pruner = optuna.pruners.NopPruner()"
    texts = setting.for_last_step(_last_step(result)).texts
    arguments = ", ".join(
        f"{n}={own!r}" if own == "auto" else f"{n}={own}" for n, own in texts.items()
    )
    line = f"pruner = optuna.pruners.{setting.pruner.optuna_class}({arguments})"
    return line if len(line) <= 80 else line.replace("(", "(\n    ")


def details(result: Sweep) -> list[str]:
    rows, several = result.summary.set_index("pruner"), len(result.replayed) > 1
    row, fewer, lines = rows.iloc[0], rows.iloc[rows.index.tolist().index(FEWER_TRIALS)], []
    if result.settings[RECOMMENDED] is not None:
        if hours := hours_in_words(row["gpu_hours_saved"], result.request.hardware.gpus):
            lines.append(f"That is {hours}.")
        if not math.isnan(row["held_out_regret_pct"]):
            how = (
                "without each sweep in turn"
                if several
                else "on half of the trials, and replayed on the other half"
            )
            lines.append(
                f"The table's settings were chosen with these trials in view. Chosen {how}, the "
                f"recommendation saved {row['held_out_saved_pct']:.0f}% at a regret of "
                f"{row['held_out_regret_pct']:.2f}%."
            )
        if result.public:
            regret, saved = result.public
            lines.append(
                f"On public sweeps, such a setting saved {saved:.0f}% at a regret of {regret:.2f}%."
            )
        if fewer["regret_pct"] <= row["regret_pct"]:
            lines.append("Simply running fewer trials, at the same cost, does as well here.")
        if len({own.trials.last_step for own in result.replayed}) > 1:
            lines.append(
                f"The line is for trials that end at step {_last_step(result):,}. For others, "
                "scale its steps by the percentages in the table."
            )
    orders = count(len(result.replayed[0].orders), "random order")
    replays = orders if result.request.order == "random" else "the logged order"
    trials = count(_pruned_before(result)[1], "trial")
    sweeps = f" in {len(result.replayed):,} sweeps" if several else ""
    return [
        *lines,
        f"Replayed {trials}{sweeps} in {replays}, with {count(result.request.workers, 'worker')}.",
    ]


def notices(result: Sweep) -> list[str]:
    (pruned, trials), found = _pruned_before(result), []
    if pruned:
        found.append(
            f"{pruned:,} of {trials:,} trials were already pruned, so their futures are unknown. "
            "Savings and regret are both understated. Run one sweep without a pruner."
        )
    if result.curves.runs[0].origin.trial:
        found.append(
            "A replay assumes that the sampler would have proposed the same trials. That is true "
            "of grid and random search, but not of TPE, Optuna's default."
        )
    if result.request.order == "logged":
        found.append("One order says little about the next sweep. `order='random'` replays many.")
    if trials < _FEW_TRIALS * len(result.replayed):
        found.append(
            "With so few trials a pruner has little to compare, and larger sweeps save more."
        )
    if lone := len(result.curves.groups) - len(result.replayed):
        found.append(f"Left out {count(lone, 'group')} with only one trial.")
    return found
