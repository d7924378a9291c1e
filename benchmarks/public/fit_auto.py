"""Fit `auto`, and the public figures that `tune` starts from."""

from functools import cache

import numpy as np
import xgboost

from benchmarks.public.collections import sample, thinned
from coi_cli.learned.auto import REGRETS, AutoModel
from coi_cli.learned.fitting import average, gain_left
from coi_cli.learned.inputs import input_rows
from coi_cli.learned.public_table import PublicTable
from coi_cli.rules.batches import over_batches
from coi_cli.rules.protocol import Learner, Param, Rule
from coi_cli.rules.settings import Grid
from coi_cli.rules.syntax import parse_rule
from coi_cli.scores import Scoring
from coi_cli.tuning.outcomes import replay_grids
from coi_cli.tuning.prior import MARGIN, Prior

SEED = 0
# Only inputs that are free of units carry over to other tasks. The sign is the way in which
# the expected gain must move with each.
INPUTS = {
    **dict.fromkeys(["budget_at_best", "record_rate", "late_gain_share", "gain_over_left"], 1),
    **dict.fromkeys(
        ["gain_5", "gain_15", "gain_30", "gain_50", "fall_10", "fall_25", "fall_50"], 1
    ),
    **dict.fromkeys(
        ["power_law_gain", "linear_gain", "best_power_law_gain", "best_linear_gain"], 1
    ),
    **dict.fromkeys(
        ["share_since_best", "budget_since_best", "wait_over_left", "noises_above_best"], -1
    ),
    **dict.fromkeys(["budget_used", "above_best", "level_above_best", "gain", "pace"], 0),
    **dict.fromkeys(["noise_15", "noise_50", "noise_left"], 0),
}
SILENT_SHARE, FIRST_EXAMPLE = 0.3, 0.15
HEAVIEST_RUN = 0.02
TREES, DEPTH, INNER_FOLDS = 80, 4, 4
BOOSTING = {
    "objective": "reg:tweedie",
    "tweedie_variance_power": 1.2,
    "eta": 0.1,
    "max_depth": DEPTH,
    "min_child_weight": 30,
    "reg_lambda": 50,
    "subsample": 0.7,
    "colsample_bynode": 0.3,
    "max_bin": 64,
    "monotone_constraints": tuple(INPUTS.values()),
    "seed": SEED,
    "nthread": 1,
}
GAINS = np.geomspace(1e-3, 2, 100)
WARMUPS = (0, 30, 50, 70)
PATIENCE_AXES = {
    "n": (1, 2, 3, 5, 7.5, 10, 15, 20, 25, 30, 40, 50, 60, 80, 100),
    "min_delta": (0, 0.001, 0.005, 0.01, 0.02, 0.05, 0.2),
    "warmup": (0, 10, 30, 50, 70, 100),
}
RAW_GAIN = Rule(
    "gain",
    lambda block, model: model.gain(block),
    [Param("alpha", 0.0)],
    fires="<=",
    learner=Learner(AutoModel.from_dict),
)


@cache
def examples(collection):
    """Points spread over each run, as logged and at a third of its cadence."""
    own, random = sample(collection, SEED), np.random.default_rng(SEED)
    pairs = [*zip(own.runs, own.weights, strict=True)]
    pairs += [(thinned(run, 3), weight) for run, weight in pairs if len(run) >= 30]
    pairs = [(run, w) for run, w in pairs if int(FIRST_EXAMPLE * run.plan.budget) < len(run) - 1]
    runs, weights = [run for run, _ in pairs], np.array([weight for _, weight in pairs])
    each = int(np.clip(3000 / len(own.runs), 8, 40))
    shares = (np.arange(each) + random.random((len(runs), each))) / each

    def work(batch):
        first = (FIRST_EXAMPLE * batch.block.budget[:, None]).astype(int)
        columns = first + (shares[batch.rows] * (batch.lengths - 1 - first)).astype(int)
        where = (np.repeat(np.arange(len(columns)), each), columns.ravel())
        gains = gain_left(batch, columns, Scoring(), steepness=0.2).ravel()
        weight = np.minimum(weights[batch.rows[where[0]]], HEAVIEST_RUN) / each
        return input_rows(batch.block, list(INPUTS), where), gains, weight

    return [*map(np.concatenate, zip(*over_batches(work, runs), strict=True))]


def fit_forest(collections):
    rows, gains, weights = map(np.concatenate, zip(*map(examples, collections), strict=True))
    start = float(np.average(gains, weights=weights))
    data = xgboost.QuantileDMatrix(rows, gains, weight=weights / weights.mean(), max_bin=64)
    booster = xgboost.train(BOOSTING | {"base_score": start}, data, TREES)
    return average([booster], tuple(INPUTS), start, DEPTH)


def figures(collection, grid):
    """The savings and the regret of each setting."""
    outcomes = replay_grids([grid], collection.runs, None, Scoring())
    return collection.weights @ np.array([outcomes.saved_pct, outcomes.regret_pct])


@cache
def patience_figures(collection):
    n, deltas, warmups = ("/".join(map(str, own)) for own in PATIENCE_AXES.values())
    n, warmups = (own.replace("/", "%/") + "%" for own in (n, warmups))
    rule = parse_rule(f"patience:n={n},min_delta={deltas},relative=true,warmup={warmups}")
    return figures(collection, rule.grid()).reshape(2, *map(len, PATIENCE_AXES.values()))


def fit(collections):
    """Thresholds are judged on collections that the model behind them has not seen."""
    found, axes = [], {"alpha": tuple(GAINS), "warmup": tuple(f"{own}%" for own in WARMUPS)}
    for fold in range(INNER_FOLDS):
        unseen = collections[fold::INNER_FOLDS]
        forest = fit_forest([own for own in collections if own not in unseen])
        grid = Grid(RAW_GAIN, axes, model=AutoModel(forest, SILENT_SHARE, GAINS, GAINS))
        found += [figures(sample(own, SEED), grid).reshape(2, len(GAINS), -1) for own in unseen]
    saved, regret = np.mean(found, axis=0)
    # One small task moves the mean in steps, so the curve is smoothed before it is inverted.
    smooth = np.convolve(np.pad(regret[:, 0], 4, "edge"), np.ones(9) / 9, "valid")
    gains = np.interp(MARGIN * np.array(REGRETS), smooth + 1e-6 * GAINS, GAINS).round(6)
    model = AutoModel(fit_forest(collections), SILENT_SHARE, gains, np.array(REGRETS))
    saved, regret = (
        np.array([np.interp(gains, GAINS, c) for c in own.T]).T for own in (saved, regret)
    )
    regret *= MARGIN * np.array(REGRETS)[:, None] / regret[:, :1]
    auto = PublicTable({"regret": np.array(REGRETS), "warmup": np.array(WARMUPS)}, saved, regret)
    patience = np.mean([patience_figures(own) for own in collections], axis=0)
    axes = {name: np.array(own) for name, own in PATIENCE_AXES.items()}
    return Prior(model, {"auto": auto, "patience": PublicTable(axes, *patience)})
