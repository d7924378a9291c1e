import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, make_curves, overfitting_runs, replayed_stop

from coi_cli import CoiError, Stopper, evaluate

POINTS = np.arange(1, 101)


def test_it_stops_a_run_that_overfits_but_not_before_its_warm_up():
    assert 30 < replayed_stop("auto", 1 / POINTS + POINTS / 100, budget=100) < 45


def test_it_lets_a_run_that_keeps_improving_go_on():
    assert (replayed_stop("auto", POINTS**-0.5, budget=100) or 100) > 90


def test_more_regret_never_stops_later_and_there_is_no_hindsight():
    result = evaluate(
        make_curves(*overfitting_runs(20)), ["auto:regret=0.25", "auto", "auto:regret=2"]
    )
    stops = result.wide().filter(regex="auto.*_stop").to_numpy(int)
    assert (np.diff(stops) <= 0).all() and (np.diff(stops) < 0).any() and not result.hindsight


def test_it_asks_for_a_budget_and_a_regret_in_range():
    with pytest.raises(CoiError, match="budget"):
        Stopper("auto")
    with pytest.raises(CoiError, match="at most 2"):
        Stopper("auto:regret=5", budget=10)


def test_it_is_small_and_needs_only_numpy():
    assert sum(own.stat().st_size for own in (ROOT / "coi_cli").rglob("data/*.json")) < 300_000
    program = (
        "import sys, coi_cli; s = coi_cli.Stopper('auto', budget=20)\n"
        "assert any([s.update(n) for n in range(1, 20)])\n"
        "assert not {'xgboost', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_gain_beyond_the_calibration_never_stops_at_the_largest_regret():
    assert (replayed_stop("auto:regret=2", 0.9**POINTS, budget=100) or 100) > 95
