"""The recommendation in a sentence, and the reasons to doubt it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from coi_cli._util.wording import count, gpu_hours, listing
from coi_cli.inspection.caveats import hidden_losses, mixed_cadences, side_remarks, stopped_early
from coi_cli.rules.builtin.fixed import NEVER
from coi_cli.rules.registry import RULES
from coi_cli.tuning.confidence import fewest_units
from coi_cli.tuning.folds import SEARCHING_SHARE
from coi_cli.tuning.goal import USUAL_MAX_REGRET, Goal
from coi_cli.tuning.held_out import BASELINE, RECOMMENDED, kept_limits
from coi_cli.tuning.setting_words import in_words
from coi_cli.tuning.snippets import mismatch
from coi_cli.tuning.soundness import none_learned, percentages_mislead

if TYPE_CHECKING:
    from coi_cli.tuning.recommendation import Tuning

Figures = Mapping[Any, Any]
"""A row of the summary."""

_FROM_A_STUDY = (
    "These runs are the trials of a study, and tune keeps every one near its best. If only the "
    "winner matters, `coi sweep` finds a pruner that saves far more."
)
_FEW_RUNS = 20
_MANY_CUT = 0.3
_BAD_RUN = 5
"""A run that loses this many times the limit is worth a notice."""


def _rows(result: Tuning) -> dict[str, Figures]:
    return {row["rule"]: row for row in result.summary.to_dict("records")}


def notices(result: Tuning) -> list[str]:
    """The one that matters most comes first."""
    request, runs = result.request, result.per_run
    return [
        *([_FROM_A_STUDY] if result.curves.runs[0].origin.trial else []),
        *mismatch(request.framework, result.curves),
        *mixed_cadences(result.curves.runs),
        *hidden_losses(result.curves, request.budget),
        *risks(runs[runs["rule"] == RECOMMENDED], result.goal),
        *on_the_number_of_runs(result),
        *side_remarks(result.curves),
        *result.left_out,
        *_worth_learning(result),
    ]


def _worth_learning(result: Tuning) -> list[str]:
    runs, asked = len(result.curves), [spec.rule for spec in result.request.rules]
    return [
        f"{runs:,} runs are enough to learn a rule from, which often saves more. Try "
        f"`rules={rule.name!r}`."
        for rule in RULES.values()
        if rule.learner and rule.learner.fit and runs >= rule.learner.enough_runs
        if rule not in asked and not result.request.framework
    ]


def headline(result: Tuning) -> str:
    setting, goal = result.policy.setting, result.goal
    if none_learned(result.curves.runs):
        return (
            "No recommendation: no run learned, since none improved on its first evaluation. "
            "Check the column that was read, or pass runs that trained."
        )
    doubt = _doubt(result)
    if setting.rule is NEVER:
        shown = "could be certified" if goal.confidence else "is expected to save any training"
        within = f" within {_limits(goal)}" if _limits(goal) else ""
        answer = f"no setting {shown}{within}."
        return (
            f"No firm recommendation: {doubt}. So far, {answer}"
            if doubt
            else f"Do not stop early: {answer}"
        )
    rule = f"{setting} with its saved model" if setting.needs_policy else str(setting)
    answer = f"{rule}: {in_words(result.policy)}."
    is_idle = not _rows(result)[RECOMMENDED]["setting_saved_pct"]
    if result.public and (len(result.curves) == 1 or is_idle):
        regret, saved = result.public
        answer += " It would not have stopped any run of yours." if is_idle else ""
        figures = (
            f"On public runs, such a setting saved {saved:.0f}% of training at a "
            f"mean regret of {regret:.1f}%."
        )
    elif len(result.curves) == 1:
        figures = f"On this one run, in hindsight, it {_trade(_rows(result)[RECOMMENDED], result)}."
    else:
        trade = _trade(_rows(result)[RECOMMENDED], result)
        figures = f"Tested on runs it had not seen, this way of choosing {trade}."
    opening = f"No firm recommendation: {doubt}. The best guess is" if doubt else "Use"
    return f"{opening} {answer} {figures}"


def _doubt(result: Tuning) -> str | None:
    """Why the choice cannot be called safe."""
    runs, goal = result.curves.runs, result.goal
    cut = len(stopped_early(runs))
    short = sum(run.is_unfinished(result.request.budget) for run in runs)
    for number, state in [(cut, "already stopped early"), (short, "unfinished")]:
        if number >= _MANY_CUT * len(runs):
            share = f"{number:,} of these {len(runs):,} runs were" if runs[1:] else "this run was"
            return f"{share} {state}, which hides what stopping loses"
    if goal.max_drop is None and goal.objective == "savings" and percentages_mislead(runs):
        return (
            "these values lie so near 0, or so far from it, that relative regret means little "
            "here, so set a limit in logged units with `max_drop`"
        )
    if result.policy.setting.rule is NEVER:
        return None
    figures, where = _rows(result)[RECOMMENDED], "on held-out runs" if runs[1:] else "on this run"
    for name, key, unit, limit in [
        ("mean regret", "regret_pct", "%", goal.regret_limit),
        ("worst regret", "worst_regret_pct", "%", goal.max_worst_regret),
        ("mean drop", "drop", "", goal.max_drop),
    ]:
        if limit is not None and round(figures[key], 10) > limit:
            return (
                f"{where} the choice failed its check, with a {name} of "
                f"{figures[key]:.3g}{unit}, past the limit of {limit:g}{unit}"
            )
    return None


def _trade(figures: Figures, result: Tuning) -> str:
    metric, saved = result.policy.metric, f"saved {figures['saved_pct']:.1f}% of training"
    if metric.scale == "raw":
        return f"{saved} and lost {figures['regret_pct']:.2f}% of the best validation value"
    return (
        f"{saved}, while the error rose by {figures['regret_pct']:.2f}% of itself: a drop of "
        f"{figures['drop']:.2g} in {metric.val}"
    )


def _limits(goal: Goal) -> str:
    limits = [
        ("a mean regret of {:g}%", goal.regret_limit),
        ("a worst regret of {:g}%", goal.max_worst_regret),
        ("a mean drop of {:g}", goal.max_drop),
    ]
    return " and ".join(words.format(limit) for words, limit in limits if limit is not None)


def details(result: Tuning) -> list[str]:
    setting, curves, goal = result.policy.setting, result.curves, result.goal
    figures, baseline = _rows(result)[RECOMMENDED], _rows(result).get(BASELINE)
    lines = []
    if setting.rule is not NEVER:
        hours, pooled = gpu_hours(figures["gpu_hours_saved"]), figures["pooled_saved_pct"]
        bill = f", or {hours}" if hours else ""
        lines.append(f"Pooled over all points, the savings are {pooled:.1f}%{bill}.")
        if len(curves.groups) == 1:  # Other tasks may have other units.
            lines[-1] += f" The mean drop in {curves.metrics[0].val} is {figures['drop']:.3g}."
        if setting.uses_budget:
            lines.append(
                f"It needs the next run's budget, "
                f"as in `budget={result.policy.budgets.longest}`. "
                "The callbacks take that from the framework."
            )
        if goal.confidence:
            lines.append(
                f"With {100 * goal.confidence:g}% confidence, its mean regret on new runs like "
                f"these is at most {goal.regret_limit:g}%."
            )
    if baseline:
        saved, regret = (figures[key] - baseline[key] for key in ("saved_pct", "regret_pct"))
        lines.append(
            f"Your baseline, {baseline['setting']}, {_trade(baseline, result)}. Switching "
            f"changes savings by {saved:+.1f} points and regret by {regret:+.2f}."
        )
    return lines + on_the_ranking(result.summary, goal)


def on_the_ranking(summary: pd.DataFrame, goal: Goal) -> list[str]:
    kept = summary[kept_limits(summary, goal)]
    ranks, found = summary.set_index("rule")["rank"], []
    first = kept[kept["rank"] == 1]
    if len(first) and summary["setting"][0] not in [*first["setting"], NEVER.name]:
        found.append(
            f"Held out, {first['rule'].iloc[0]} ranks first, which may be luck: the recommendation "
            "weighs all the evidence. To use the first, pass it as `rule`."
        )
    if "patience" in kept["rule"].tolist() and "coi" in ranks and ranks["patience"] < ranks["coi"]:
        found.append("Plain patience beats COI on these runs.")
    return found


def risks(runs: pd.DataFrame, goal: Goal) -> list[str]:
    """`runs` has the recommendation's held-out outcome on each run."""
    found = []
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


def on_the_number_of_runs(result: Tuning) -> list[str]:
    folds, goal = result.request.folds, result.goal
    runs, units, found = len(folds.runs), int(folds.unit.max()) + 1, []
    if result.request.prior and runs < _FEW_RUNS:
        found.append(
            f"{'1 run is' if runs == 1 else f'{runs} runs are'} few, so the choice leans on public "
            f"runs, and the figures on yours are {'hindsight' if runs == 1 else 'rough'}."
        )
    elif runs == 1:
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
