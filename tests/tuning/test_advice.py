"""What `coi tune` says."""

import literal
import pytest
from helpers import SMALL, make_curves, overfitting_runs, tidy_csv

from coi_cli import tune


def test_the_recommendation_comes_first_and_the_table_fits(coi, write):
    result = coi("tune", write("runs.csv", tidy_csv(overfitting_runs(30))), "--format", "table")
    assert result.out.startswith("Use ")
    assert "on runs it had not seen" in result.words
    assert max(map(len, result.out.splitlines())) <= 80
    assert "already stopped" not in result.words and "are few" not in result.words


def test_the_columns_are_those_of_the_manual(coi):
    table = coi("tune", SMALL).table
    assert table["rule"][0] == "recommended" and len(table) == 10
    assert list(table)[:3] == ["rank", "rule", "setting"]
    assert {"regret_pct_high", "saved_pct_low", "worst_regret_pct", "runs_over_limit"} < set(table)


def test_runs_cut_by_patience_get_no_firm_recommendation():
    cut = [
        run.head(literal.stop("patience", {"n": 3}, list(run.val), list(run.train)) or len(run))
        for run in overfitting_runs(40)
    ]
    result = tune(make_curves(*cut))
    assert result.headline.startswith("No firm recommendation")
    assert any("Run a few to the end" in notice for notice in result.notices)


def test_one_run_is_labelled_hindsight():
    result = tune(make_curves(*overfitting_runs(1)))
    assert "in hindsight" in result.headline
    assert not result.summary["held_out"].any()


def test_three_runs_leave_one_out():
    result = tune(make_curves(*overfitting_runs(3)))
    assert result.per_run["fold"].nunique() == 3
    assert result.headline.startswith("Use ")
    assert any("3 runs are few" in notice for notice in result.notices)


def test_runs_that_keep_improving_should_not_be_stopped():
    result = tune(make_curves(*[[0.8**e for e in range(20)]] * 5))
    assert result.headline.startswith("Do not stop early")
    assert str(result.policy) == "never"


def test_a_bad_run_behind_a_good_mean_is_named():
    runs = [[2, 1] + [1] * 18] * 199 + [[2, 1] + [1] * 17 + [0.5]]
    notices = " ".join(tune(make_curves(*runs), "patience").notices)
    assert "The worst, r0199, lost 100.0%" in notices
    assert "`rule='forecast'`" in notices


def test_the_baseline_is_scored_untouched():
    summary = tune(make_curves(*overfitting_runs(10)), "patience", baseline="mne:m=45").summary
    assert summary.set_index("rule")["saved_pct"]["baseline"] == pytest.approx(25)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--max-regret -1", "--max-regret"),
        ("--confidence 90", "between 0 and 1"),
        ("--folds 1", "--folds"),
        ("--for pytorch", "keras, lightning"),
        ("--for keras --rule gl", "Leave --rule out"),
        ("--hold-out group --group-column none", "at least 2 groups"),
        ("--baseline patience:n=2/3", "one value"),
    ],
)
def test_impossible_requests_are_refused(coi, flags, cause):
    coi("tune", SMALL, *flags.split()).refused(cause)
