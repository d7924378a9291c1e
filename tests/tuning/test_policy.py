import json

import pytest
from helpers import FIXTURES, SAMPLES, SMALL

from coi_cli import Policy, Stopper

PLAIN, LEARNED = FIXTURES / "policy_v1.json", FIXTURES / "policy_v1_forecast.json"


def test_a_saved_policy_replays_as_its_setting_and_reads_its_own_metric(coi, tmp_path):
    path = tmp_path / "policy.json"
    setting = coi("tune", SAMPLES, "--metric", "acc", "--rule", "gl", "--save", path).table
    replayed = coi("evaluate", SAMPLES, "--policy", path, "--per-run").table
    named = coi(
        "evaluate", SAMPLES, "--metric", "acc", "--rule", setting["setting"][0], "--per-run"
    )
    assert set(replayed["rule"]) == {"oracle", "policy"}
    assert replayed[["stop", "val"]].equals(named.table[["stop", "val"]])


@pytest.mark.parametrize("path", [PLAIN, LEARNED])
def test_version_1_opens_whole(path):
    assert Policy.load(path).to_dict() == json.loads(path.read_text())


def test_version_1_stops_where_it_did(coi):
    # Both members turn true at point 26: an error of 20 is 100% above 10, and no improvement.
    stopper = Stopper.load(PLAIN)
    assert [stopper.update(acc) for acc in [0.65 + e / 100 for e in range(1, 26)] + [0.8]] == [
        *[False] * 25,
        True,
    ]
    stops = coi("evaluate", SMALL, "--policy", LEARNED, "--per-run").table.query("rule == 'policy'")
    assert stops["stop"].tolist() == [7, 54, 37, 138]  # As when the file was frozen.


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "not valid JSON"),
        (lambda text: "[]", "not coi's"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "newer coi"),
        (lambda text: text.replace('"metric"', '"metrics"'), "no 'metric'"),
        (lambda text: text.replace("forecast:", "forcast:"), "Unknown rule"),
        (lambda text: text.replace('"longest": 200', '"longest": -1'), "budget"),
        (lambda text: text.replace('"fixed": null', '"fixed": 0'), "budget"),
        (lambda text: text.replace('"train_loss"', "[]"), "not text"),
        (lambda text: text.replace('"leaves": [[', '"leaves": [[1, '), "damaged"),
        (lambda text: text.replace('"since_best"', '"x"'), "unknown input"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(coi, write, damage, cause):
    path = write("policy.json", damage(LEARNED.read_text()))
    coi("evaluate", SMALL, "--policy", path).refused("policy.json", cause)
