import numpy as np
import pytest

from coi_cli import CoiError, Param, Rule, register_rule

PLUGIN = """
import coi_cli as coi

LOW = coi.Rule("low", lambda block: block.val, [coi.Param("alpha", 1.0, grid=[1, 3.5])], fires="<")
"""
LOG = "val_loss\n5\n4\n3\n4\n5\n"


def test_plugin_rule_is_tuned_and_ranked_with_the_rest(coi, write):
    result = coi(
        "evaluate", write("log.csv", LOG), "--plugin", write("own.py", PLUGIN), "--per-run"
    )
    rows = result.table.set_index("rule")
    assert rows.loc["low", ["setting", "stop", "rank"]].tolist() == ["low:alpha=3.5", 3, 1]
    assert "patience" in rows.index


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "defines no rule"),
        ("1 / 0", "ZeroDivisionError"),
        (PLUGIN.replace("block.val", "block.val[0]"), "one value per run and point"),
        (PLUGIN.replace("block.val", "block.nothing"), "AttributeError"),
        (PLUGIN.replace('"low"', '"gl"'), "is taken"),
    ],
)
def test_broken_plugin_is_named(coi, write, source, message):
    coi("evaluate", write("log.csv", LOG), "--plugin", write("own.py", source)).refused(message)


@pytest.mark.parametrize(
    "statistic",
    [
        lambda block: block.val - np.nanmin(block.val, axis=1, keepdims=True),
        lambda block: np.roll(block.val, -1, axis=1),
        lambda block: block.val * 0 + block.points / block.val.shape[1],
    ],
)
def test_a_rule_that_looks_ahead_is_refused(statistic):
    with pytest.raises(CoiError, match="looks ahead"):
        register_rule(Rule("peek", statistic, [Param("alpha", 0.5)]))
