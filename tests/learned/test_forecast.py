import numpy as np
import pytest
from helpers import FIXTURES, make_curves, make_run, needs, overfitting_runs, tidy_csv
from hypothesis import given
from strategies import curves

from coi_cli import Block, Policy, evaluate, tune
from coi_cli.learned.fitting import average
from coi_cli.learned.inputs import FORECAST_INPUTS, input_rows
from coi_cli.learned.trees import Forest


def inputs(val, train, points):
    block = Block(np.array([val]), np.array([train]), np.array([50]))
    return input_rows(block, FORECAST_INPUTS, (np.zeros(points, dtype=int), np.arange(points)))


@given(past=curves(), future=curves())
def test_neither_the_future_nor_the_length_reaches_the_inputs(past, future):
    longer = [before + after for before, after in zip(past, future, strict=True)]
    points = len(past[0])
    np.testing.assert_array_equal(inputs(*past, points), inputs(*longer, points))


def test_a_run_that_ends_sooner_is_not_stopped_sooner():
    policy = Policy.load(FIXTURES / "policy_v1_forecast.json")
    (run,) = overfitting_runs(1, points=200)
    stop = evaluate(make_curves(run), policy=policy).per_run["stop"][1]
    assert 1 < stop < 199
    assert evaluate(make_curves(run.head(stop + 1)), policy=policy).per_run["stop"][1] == stop


def test_inputs_are_free_of_the_scale_of_the_loss():
    (run,) = overfitting_runs(1)
    scaled = inputs(run.val * 1024, run.train * 1024, len(run))
    np.testing.assert_array_equal(inputs(run.val, run.train, len(run)), scaled)


def test_the_stored_forest_predicts_as_xgboost_does():
    xgboost = needs("xgboost")
    rows = np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32)
    data = xgboost.DMatrix(rows, np.exp(rows[:, 0]) * (rows[:, 1] > 0))
    options = {"objective": "reg:tweedie", "max_depth": 6, "subsample": 0.7, "base_score": 0.5}
    boosters = [xgboost.train(options | {"seed": seed}, data, 10) for seed in (0, 1)]
    forest = Forest.from_dict(average(boosters, tuple("abcd"), 0.5).to_dict())
    expected = np.sqrt(boosters[0].predict(data) * boosters[1].predict(data))
    assert forest.predict(rows) == pytest.approx(expected, rel=1e-4)


def test_it_learns_what_patience_cannot():
    """Runs that start high sit on a plateau and then learn; the others never improve again."""
    needs("xgboost")
    late, done = [2.0] + [1.0] * 39 + [0.5] * 20, [1.1] + [1.0] * 59
    runs = [make_run(late if n % 4 == 0 else done, name=f"r{n:03}") for n in range(120)]
    result = tune(make_curves(*runs), ["patience", "forecast"], folds=2, prior="none")
    saved = result.summary.set_index("rule")["saved_pct"]
    assert result.policy.setting.rule.name == "forecast"
    assert saved["patience"] < 35 and saved["recommended"] > 70
    assert result.summary["regret_pct"][0] <= 1


def test_too_few_runs_are_named(coi, write):
    log = write("runs.csv", tidy_csv(overfitting_runs(5)))
    coi("tune", log, "--rule", "forecast").refused("There are only 5")
    assert "left out" in coi("tune", log, "--rule", "forecast", "--rule", "patience").err
    coi("evaluate", log, "--rule", "forecast").refused("--policy")
