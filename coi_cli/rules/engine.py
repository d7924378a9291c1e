"""From a rule's statistic to where it is true and where it first fires."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, product, repeat

import numpy as np

from coi_cli._util.arrays import Array, Flags, Floats, Ints
from coi_cli.errors import CoiError
from coi_cli.rules.protocol import EVERY, TOLERANCE, WARMUP, Block, Param, Rule, Value
from coi_cli.rules.settings import Grid, Setting, member_names
from coi_cli.rules.values import in_points, is_share

Votes = Mapping[str, Flags]
"""Where each of COI's members is true."""

_SHORT_RUNS = 200
"""Up to this length, one search over a whole block is quicker than one for each run."""
_FEW_CUTOFFS = 16
"""Up to here, comparing with each threshold is quicker than one running maximum."""


def statistic(setting: Setting, block: Block, votes: Votes | None = None) -> Floats:
    rule = setting.rule
    shape = {p.name: setting[p.name] for p in rule.params if p.name != rule.threshold}
    if any(is_share(rule.all_params[name], value) for name, value in shape.items()):
        return _statistic_by_budget(setting, block, votes)
    if rule.has_members:
        votes = member_votes(setting.members, block) if votes is None else votes
        ballots = [votes[name] for name in member_names(shape.pop("members"))]
        return rule.statistic(block, ballots, **shape)
    if rule.learned:
        require_model(setting)
        shape["model"] = setting.model
    return block.cached(rule.statistic, **shape)


def _statistic_by_budget(setting: Setting, block: Block, votes: Votes | None) -> Floats:
    """A window that is a share of the budget has another length for each budget."""
    result = block.blank()
    for budget in np.unique(block.budget).tolist():
        rows = block.budget == budget
        their_votes = None if votes is None else {name: vote[rows] for name, vote in votes.items()}
        result[rows] = statistic(for_budget(setting, budget), block.part(rows), their_votes)
    return result


def for_budget(setting: Setting, budget: int) -> Setting:
    """The setting with its own shares of the budget as points."""
    params = setting.rule.all_params
    values = {
        name: in_points(params[name], value, budget) for name, value in setting.values.items()
    }
    return replace(setting, values=values)


def require_model(setting: Setting) -> None:
    if setting.rule.learned and setting.model is None:
        raise missing_model(setting.rule)


def missing_model(rule: Rule) -> CoiError:
    return CoiError(
        f"{rule.name} is learned from your runs, so it needs a model. Tune it first with "
        f"`rules={rule.name!r}`, save the result, and pass that as `policy`."
    )


def member_votes(members: Sequence[Setting], block: Block) -> dict[str, Flags]:
    return {member.rule.name: truth(member, block) for member in members}


def truth(setting: Setting, block: Block) -> Flags:
    """Where the rule is true, as (runs, points)."""
    return truth_by_run(setting, block, [setting[setting.rule.threshold]])


def truth_by_run(setting: Setting, block: Block, thresholds: Sequence[Value]) -> Flags:
    """As `truth`, with a threshold of its own for each run."""
    param = setting.rule.all_params[setting.rule.threshold]
    if any(is_share(param, threshold) for threshold in thresholds):
        thresholds = list(map(partial(in_points, param), cycle(thresholds), block.budget.tolist()))
    values, cutoffs = statistic(setting, block), _cutoffs(setting.rule, thresholds)[:, None]
    true = values > cutoffs if _sign(setting.rule) > 0 else values < -cutoffs
    allowed = _allowed(block, setting["every"], setting["warmup"])
    return true if allowed is None else true & allowed


def first_firings(grid: Grid, block: Block, votes: Votes | None = None) -> Ints:
    """The first true point of every setting, as (runs, settings).

    Where a setting is never true, the result is past the run's last point.
    """
    rule, runs = grid.rule, len(block.val)
    votes = member_votes(grid.members, block) if votes is None else votes
    gates = [name for name in ("every", "warmup") if name in grid.axes]
    shapes = [name for name in grid.axes if name != rule.threshold and name not in gates]
    cutoffs = _cutoffs(
        rule, _by_run(rule.all_params[rule.threshold], grid.axis(rule.threshold), block)
    )
    parts: list[Ints] = []
    for values in product(*(grid.axes[name] for name in shapes)):
        shaped = Setting(rule, dict(zip(shapes, values, strict=True)), model=grid.model)
        raw = statistic(shaped, block, votes)
        strength = raw if _sign(rule) > 0 else -raw
        for every in grid.axis("every"):
            allowed = _allowed(block, every, 0)
            gated = strength if allowed is None else np.where(allowed, strength, -np.inf)
            parts += _after_warmups(gated, cutoffs, _by_run(WARMUP, grid.axis("warmup"), block))

    order = [*shapes, *gates, *([rule.threshold] if rule.threshold in grid.axes else [])]
    firings = np.stack(parts, axis=1).reshape(runs, *(len(grid.axes[name]) for name in order))
    return firings.transpose(0, *(order.index(name) + 1 for name in grid.axes)).reshape(runs, -1)


def _after_warmups(strength: Floats, cutoffs: Floats, warmups: Array) -> Iterator[Ints]:
    """`_first_above` after each warm-up. A longer one only moves the firings within it."""
    points, firsts, silent = np.arange(1, strength.shape[1] + 1), None, warmups[:, :1]
    for warmup in np.minimum(warmups, len(points)).T[:, :, None]:
        if firsts is None or (warmup < silent).any():
            firsts = _first_above(strength, cutoffs)
        rows, silent = np.flatnonzero(firsts.min(axis=1) <= warmup[:, 0]), warmup
        if len(rows):
            their_warmup, their_cutoffs = (a if len(a) == 1 else a[rows] for a in (warmup, cutoffs))
            skipped = min(int(their_warmup.min()), len(points) - 1)
            rest = np.where(points[skipped:] > their_warmup, strength[rows, skipped:], -np.inf)
            firsts = firsts.copy()
            firsts[rows] = skipped + _first_above(rest, their_cutoffs)
        yield firsts


def _first_above(strength: Floats, cutoffs: Floats) -> Ints:
    """(runs, cutoffs) points, which are one past the last where a cutoff is never passed.

    `cutoffs` has one row for all runs, or a row for each.
    """
    firsts = np.full((len(strength), cutoffs.shape[1]), strength.shape[1], dtype=np.int32)
    if cutoffs.shape[1] <= _FEW_CUTOFFS:
        above = strength[:, None, :] > cutoffs[:, :, None]
        first = above.argmax(axis=2)
        np.copyto(firsts, first, where=(first > 0) | above[:, :, 0])
    elif len(cutoffs) == 1 and strength.shape[1] <= _SHORT_RUNS:
        # A first crossing comes after the points whose running maximum has not passed the cutoff.
        order, size = cutoffs[0].argsort(), cutoffs.shape[1] + 1
        peaks = np.maximum.accumulate(np.fmax(strength, -np.inf), axis=1)
        passed = cutoffs[0, order].searchsorted(peaks) + size * np.arange(len(peaks))[:, None]
        points = np.bincount(passed.ravel(), minlength=size * len(peaks)).reshape(-1, size)
        firsts[:, order] = points.cumsum(axis=1)[:, :-1]
    else:
        # A running maximum is sorted, so one search finds the first crossing of every cutoff.
        rows = np.flatnonzero((strength > cutoffs.min()).any(axis=1))
        peaks = np.maximum.accumulate(np.fmax(strength[rows], -np.inf), axis=1)
        wanted = repeat(cutoffs[0]) if len(cutoffs) == 1 else cutoffs[rows]
        if len(rows):
            firsts[rows] = [
                peak.searchsorted(its, "right") for peak, its in zip(peaks, wanted, strict=False)
            ]
    return firsts + 1


def _by_run(param: Param, values: Sequence[Value], block: Block) -> Array:
    """The values in points: one row for all runs or, if some are shares, a row for each."""
    if not any(is_share(param, value) for value in values):
        return np.array([values])
    budgets, places = np.unique(block.budget, return_inverse=True)
    rows = [[in_points(param, value, budget) for value in values] for budget in budgets.tolist()]
    return np.array(rows)[places]


def _sign(rule: Rule) -> int:
    return 1 if rule.fires.startswith(">") else -1


def _cutoffs(rule: Rule, thresholds: Sequence[Value] | Array) -> Floats:
    """What the statistic, turned so that higher fires, has to exceed."""
    turned = _sign(rule) * np.array(thresholds, dtype=float)
    # From about a million on, the tolerance is lost in rounding.
    just_below = np.minimum(turned - TOLERANCE, np.nextafter(turned, -np.inf))
    cutoffs: Floats = just_below if rule.fires.endswith("=") else turned + TOLERANCE
    return cutoffs


def _allowed(block: Block, every: Value, warmup: Value) -> Flags | None:
    if every == 1 and warmup == 0:
        return None
    allowed: Flags = block.points > _by_run(WARMUP, [warmup], block)
    if every != 1:
        allowed = allowed & (block.points % _by_run(EVERY, [every], block) == 0)
    return allowed
