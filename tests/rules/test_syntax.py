import pytest
from helpers import SMALL

from coi_cli.rules.syntax import parse_rule, parse_rules


def test_lists_and_ranges_make_an_ascending_grid_with_the_first_parameter_slowest():
    grid = parse_rule("pq:alpha=0.1:0.3:0.1,k=8/2").grid()
    assert [str(grid.setting(number)) for number in range(grid.size)] == [
        f"pq:k={k},alpha={alpha}" for k in (2, 8) for alpha in ("0.1", "0.2", "0.3")
    ]


def test_paper_expands_and_the_default_adds_patience():
    eight = ["mne", "gl", "p", "pq", "up", "hnr", "og", "coi"]
    assert [spec.label for spec in parse_rules("paper")] == eight
    assert [spec.label for spec in parse_rules(None)] == [*eight, "patience"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("patiense", "Did you mean 'patience'?"),
        ("gl:alfa=2", "Did you mean 'alpha'?"),
        ("patience:n=0", "at least 1, got 0"),
        ("patience:n=1.5", "whole number"),
        ("patience:5", "is not param=value"),
        ("patience:style=torch", "keras, hf"),
        ("pq:k=1", "at least 2"),
        ("gl:alpha=nan", "finite number"),
        ("gl:alpha=5:1:1", "that rises"),
        ("gl:alpha=0:1e9:0.001", "limit of 100,000"),
        ("gl:alpha=1,alpha=2", "given twice"),
        ("gl:warmup=120%", "from 0% to 100%"),
        ("coi:alpha=2", "at most 1"),
        ("coi:members=gl", "two or more"),
        ("coi:members=gl+coi", "cannot be a member"),
        ("coi:members=gl+up,og.alpha=1", "'og' is not a member"),
    ],
)
def test_bad_rule_is_refused_with_its_cause(coi, rule, message):
    coi("evaluate", SMALL, "--rule", rule).refused(message)
