"""`status`: one row for each unfinished run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from coi_cli._util.wording import count, listing
from coi_cli.cadence import Cadence
from coi_cli.curves import DEFAULT_GROUP, Budgets, Curves, Run
from coi_cli.errors import CoiError
from coi_cli.live.rule import LiveRule
from coi_cli.outlook.model import shipped
from coi_cli.outlook.prediction import FEWEST_POINTS, final_bests
from coi_cli.outlook.verdicts import verdicts


@dataclass(eq=False, repr=False)
class Standing:
    """Where the runs stand, as data."""

    runs: list[Run]
    table: pd.DataFrame
    level: float
    rule: str
    helped: int
    """How many predictions had finished runs to go by."""
    notices: list[str]


def stand(
    curves: Curves, past: Curves | None, rule: LiveRule, budget: int | None, level: float
) -> Standing:
    logged = sorted([*curves.runs, *curves.left_out], key=lambda run: (run.group, run.name))
    cadences = [Cadence.of(run) for run in logged]
    rules = list(map(rule.for_job, (run.stated_budget for run in logged), cadences))
    planned = [
        budget or run.stated_budget or own.budget for run, own in zip(logged, rules, strict=True)
    ]
    if unknown := [
        run.name for run, own in zip(logged, planned, strict=True) if not own and len(run) > 1
    ]:
        raise CoiError(
            f"How many evaluations is {listing(unknown)} planned to have? The log does not say. "
            "Pass that number as `budget`."
        )
    runs = [replace(run, budget=own) for run, own in zip(logged, planned, strict=True)]
    notices = list(dict.fromkeys(filter(None, map(rule.cadence_notice, cadences))))
    if over := [run.name for run in runs if len(run) > (run.budget or np.inf) + 1]:
        notices.append(f"The budget is less than the points of {listing(over)}. Check `budget`.")

    bests = np.array([run.val[run.oracle - 1] if len(run) else np.nan for run in runs])
    ended = np.array([_has_ended(run) for run in runs])
    bounds = np.where(ended, np.tile(bests, (3, 1)), np.nan)
    rows = np.flatnonzero(~ended & [len(run) >= FEWEST_POINTS for run in runs])
    helped = np.zeros(0, dtype=bool)
    if len(rows):
        going = [runs[row] for row in rows.tolist()]
        finished, past_budgets = _finished(past, going[0], notices)
        pasts = [_same_task(run, finished) for run in going]
        bounds[:, rows], helped = final_bests(
            going, Budgets(1), pasts, past_budgets, level, shipped()
        )
        if past and not helped.all():
            notices.append(
                "No finished run in `past` is of the same task as "
                f"{count(int((~helped).sum()), 'run')}."
            )

    leaders = pd.Series(bests).groupby([run.group for run in runs]).transform("min").to_numpy()
    values = [
        [run.metric.to_logged(own) for own in errors]
        for run, errors in zip(runs, np.vstack([bests, bounds]).T, strict=True)
    ]
    best, worst, predicted, boldest = np.array(values).T
    table = pd.DataFrame(
        {
            "run": [run.name for run in runs],
            "group": [run.group for run in runs],
            "points": [len(run) for run in runs],
            "budget": pd.array(planned, dtype="Int64"),
            "best_val": best,
            "since_best": [len(run) - run.oracle if len(run) else 0 for run in runs],
            "predicted_best": predicted,
            "lower": np.minimum(worst, boldest),
            "upper": np.maximum(worst, boldest),
            "verdict": verdicts(runs, rules, ended),
            "seconds_left": [
                0.0 if done else _seconds_left(run) for run, done in zip(runs, ended, strict=True)
            ],
            "can_beat_best": ~(bounds[2] > leaders),
        }
    )
    return Standing(
        runs,
        table,
        level,
        str(rule.setting.without_idle_values()),
        int(helped.sum()),
        [*curves.notices, *notices],
    )


def _has_ended(run: Run) -> bool:
    return len(run) > 0 and (
        run.diverged or run.stopped_early or len(run) >= (run.budget or np.inf)
    )


def _finished(past: Curves | None, like: Run, notices: list[str]) -> tuple[list[Run], Budgets]:
    if past is None:
        return [], Budgets(1)
    if (past.metrics[0].mode, past.metrics[0].scale) != (like.metric.mode, like.metric.scale):
        raise CoiError(
            f"The runs in `past` were read by {past.metrics[0].val}, and these by "
            f"{like.metric.val}. "
            "Pick one metric with `metric`."
        )
    finished = [run for run in past if not run.is_unfinished()]
    if len(finished) < len(past):
        notices.append(f"Left out {count(len(past) - len(finished), 'unfinished run')} of `past`.")
    return finished, Budgets.learn(past)


def _same_task(run: Run, finished: Sequence[Run]) -> list[Run]:
    """Never the run itself: a log of it that goes on past its last point would tell its future."""
    groups = {own.group for own in finished}
    any_group = run.group not in groups and DEFAULT_GROUP in (run.group, *groups)
    return [
        own
        for own in finished
        if (any_group or own.group == run.group)
        and not np.array_equal(own.val[: len(run)], run.val)
    ]


def _seconds_left(run: Run) -> float:
    """At the pace of its latest evaluations."""
    if run.seconds is None or len(run) < 2 or not run.budget:
        return np.nan
    return float(np.median(np.diff(run.seconds[-20:]))) * (run.budget - len(run))
