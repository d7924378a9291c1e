"""The recommendation in a sentence, and the reasons to doubt it."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from coi_cli._util.wording import count, listing
from coi_cli.inspection.caveats import data_caveats, stopped_early
from coi_cli.output.sentences.snippets import mismatch
from coi_cli.rules.builtin.fixed import NEVER
from coi_cli.rules.registry import RULES
from coi_cli.tuning.confidence import fewest_units
from coi_cli.tuning.folds import SEARCHING_SHARE, Folds
from coi_cli.tuning.goal import USUAL_MAX_REGRET, Goal
from coi_cli.tuning.held_out import BASELINE, RECOMMENDED
from coi_cli.tuning.recommendation import Recommendation

Figures = Mapping[Any, Any]
"""A row of the summary."""

_FEW_RUNS = 20
_MANY_CUT = 0.3
_BAD_RUN = 5
"""A run that loses this many times the limit is worth a notice."""


def _rows(result: Recommendation) -> dict[str, Figures]:
    return {row["rule"]: row for row in result.summary.to_dict("records")}


def notices(result: Recommendation) -> list[str]:
    request, runs = result.request, result.per_run
    return [
        *result.left_out,
        *mismatch(request.framework, result.curves),
        *data_caveats(result.curves, request.budget),
        *risks(_rows(result)[RECOMMENDED], runs[runs["rule"] == RECOMMENDED], result.goal),
        *on_the_number_of_runs(request.folds, result.goal),
        *_worth_learning(result),
    ]


def _worth_learning(result: Recommendation) -> list[str]:
    runs, asked = len(result.curves), [spec.rule for spec in result.request.rules]
    return [
        f"{runs:,} runs are enough to learn a rule from, which often saves more. Try "
        f"`rule={rule.name!r}`."
        for rule in RULES.values()
        if rule.learner and rule.learner.fit and runs >= rule.learner.enough_runs
        if rule not in asked and not result.request.framework
    ]


def headline(result: Recommendation) -> str:
    setting, figures = result.policy.setting, _rows(result)[RECOMMENDED]
    curves, goal = result.curves, result.goal
    cut = len(stopped_early(curves.runs))
    unsure = cut >= _MANY_CUT * len(curves)
    if setting.rule is NEVER:
        shown = "could be certified" if goal.confidence else "saves any training"
        answer = f"no setting {shown} within {_limits(goal)}."
    else:
        seen = "on runs it had not seen" if len(curves) > 1 else "on this one run, in hindsight"
        rule = f"{setting} with its saved model" if setting.model else str(setting)
        answer = f"{rule}: {seen}, it {_trade(figures)}."
    if unsure:
        return (
            f"No firm recommendation: {cut:,} of these {count(len(curves), 'run')} "
            f"{'was' if cut == 1 else 'were'} already stopped early, which hides what stopping "
            f"loses. As far as the logs go, the best is {answer}"
        ).replace("the best is no setting", "no setting")
    return f"Do not stop early: {answer}" if setting.rule is NEVER else f"Use {answer}"


def _trade(figures: Figures) -> str:
    return (
        f"saved {figures['saved_pct']:.1f}% of training and lost {figures['regret_pct']:.2f}% "
        "of the best validation value"
    )


def _limits(goal: Goal) -> str:
    limits = [
        ("a mean regret of {:g}%", goal.regret_limit),
        ("a worst regret of {:g}%", goal.max_worst_regret),
        ("a mean drop of {:g}", goal.max_drop),
    ]
    return " and ".join(words.format(limit) for words, limit in limits if limit is not None)


def details(result: Recommendation) -> list[str]:
    setting, curves, goal = result.policy.setting, result.curves, result.goal
    figures, baseline = _rows(result)[RECOMMENDED], _rows(result).get(BASELINE)
    lines = []
    if setting.rule is not NEVER:
        hours = figures["gpu_hours_saved"]
        bill = "" if math.isnan(hours) else f", or {hours:,.{1 if hours >= 1 else 3}f} GPU hours"
        lines.append(
            f"Pooled over all points it saves {figures['pooled_saved_pct']:.1f}%{bill}. "
            f"The mean drop in {curves.metrics[0].val} is {figures['drop']:.3g}."
        )
        if goal.confidence:
            lines.append(
                f"With {100 * goal.confidence:g}% confidence, its mean regret on new runs like "
                f"these is at most {goal.regret_limit:g}%."
            )
    if baseline:
        saved, regret = (figures[key] - baseline[key] for key in ("saved_pct", "regret_pct"))
        lines.append(
            f"Your baseline, {baseline['setting']}, {_trade(baseline)}. Switching changes savings "
            f"by {saved:+.1f} points and regret by {regret:+.2f}."
        )
    return lines + on_the_ranking(result.summary)


def on_the_ranking(summary: pd.DataFrame) -> list[str]:
    ranks, found = summary.set_index("rule")["rank"], []
    first = summary[summary["rank"] == 1]
    if summary["setting"][0] not in [*first["setting"], NEVER.name]:
        found.append(
            f"Held out, {first['rule'].iloc[0]} ranks first, while the recommendation does best on "
            "all runs together. To use the first, pass it as `rule`."
        )
    if {"patience", "coi"} <= set(ranks.index) and ranks["patience"] < ranks["coi"]:
        found.append("Plain patience beats COI on these runs.")
    return found


def risks(figures: Figures, runs: pd.DataFrame, goal: Goal) -> list[str]:
    """`runs` has the recommendation's held-out outcome on each run."""
    found = [
        f"On held-out runs the {name} is {figures[key]:.3g}{unit}, past the limit of "
        f"{limit:g}{unit}: tuning to a limit tends to overshoot it. Lower {flag} for a margin."
        for name, key, unit, limit, flag in [
            ("mean regret", "regret_pct", "%", goal.regret_limit, "`max_regret`"),
            ("worst regret", "worst_regret_pct", "%", goal.max_worst_regret, "`max_worst_regret`"),
            ("mean drop", "drop", "", goal.max_drop, "`max_drop`"),
        ]
        if limit is not None and round(figures[key], 10) > limit
    ]
    bar = _BAD_RUN * (goal.regret_limit or USUAL_MAX_REGRET)
    bad = runs[runs["regret_pct"] > bar]
    if len(bad):
        worst = bad.nlargest(1, "regret_pct").iloc[0]
        counts = (
            bad["group"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        )
        groups = listing(f"{number} in {group}" for group, number in counts.items())
        where = f" ({groups}; see `by='group'`)" if runs["group"].nunique() > 1 else ""
        found.append(
            f"The mean hides bad runs: {count(len(bad), 'run')} lost over {bar:g}%{where}. The "
            f"worst, {worst['run']}, lost {worst['regret_pct']:.1f}%. "
            "`max_worst_regret` bounds that."
        )
    return found


def on_the_number_of_runs(folds: Folds, goal: Goal) -> list[str]:
    runs, units, found = len(folds.runs), int(folds.unit.max()) + 1, []
    if runs == 1:
        found.append(
            "With one run nothing can be held out, so these figures are hindsight and the next "
            "run will differ. Pass more runs for a setting to rely on."
        )
    elif runs < _FEW_RUNS:
        found.append(
            f"{runs} runs are few. Regret is mostly zero with rare large losses, which so few runs "
            "seldom show: take these figures as rough, and prefer a more patient setting."
        )
    if goal.confidence and goal.regret_limit:
        needed = math.ceil(fewest_units(goal.regret_limit, goal.confidence) / (1 - SEARCHING_SHARE))
        noun = "run" if units == runs else "group"
        if units < needed:
            found.append(
                f"Certifying {goal.regret_limit:g}% at {100 * goal.confidence:g}% confidence takes "
                f"at least {count(needed, noun)}, and there are {units:,}. Raise `max_regret`, or "
                "leave `confidence` out."
            )
    return found
