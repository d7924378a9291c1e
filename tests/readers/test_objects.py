"""Curves that are in Python, in workbooks and in home-made tables."""

import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, needs

import coi_cli
from coi_cli import CoiError, read_curves

VAL, OTHER = [0.9, 0.5, 0.7], [0.8, 0.6, 0.4]
HISTORY = {"loss": OTHER, "val_loss": VAL}


def values(*sources, **options):
    return {run.name: run.val.tolist() for run in read_curves(*sources, **options)}


@pytest.mark.parametrize(
    "source",
    [
        VAL,
        np.array(VAL),
        pd.Series(VAL),
        [np.float64(own) for own in VAL],
        HISTORY,
        {"train": OTHER, "val_loss": np.array(VAL)},
        SimpleNamespace(history=HISTORY),
        [{"step": step, "eval_loss": own} for step, own in enumerate(VAL)],
        [{"epoch": step, "val_loss": own} for step, own in enumerate(VAL)],
        {"train": {"rmse": OTHER}, "valid": {"rmse": VAL}},
    ],
    ids=range(10),
)
def test_one_run_alone_in_a_list_and_by_name(source):
    assert list(values(source).values()) == [VAL]
    assert values([source, OTHER]) == {"1": VAL, "2": OTHER}
    assert values({"adam": source, "sgd": pd.DataFrame({"val_loss": OTHER})}) == {
        "adam": VAL,
        "sgd": OTHER,
    }


@pytest.mark.parametrize(
    "source",
    [None, 3, [], {}, [0.5], b"log", object(), {"val_loss": [object()]}, [[1, "x"]]],
    ids=range(9),
)
def test_anything_else_is_a_coi_error(source):
    with pytest.raises(CoiError):
        coi_cli.tune(source)


@pytest.mark.parametrize("name", ["val_acc", "accuracy"])
def test_a_series_is_read_by_its_name(name):
    assert values(pd.Series([0.5, 0.75], name=name)) == {"history": [50, 25]}


def test_bare_values_that_rise_draw_a_notice():
    scores = [0.5, 0.7, 0.6, 0.8]
    assert "mode='max'" in read_curves(scores).notices[0]
    for verb in (coi_cli.evaluate, coi_cli.tune, coi_cli.sweep):
        assert "mode='max'" in verb([scores, [0.4, 0.5, 0.7, 0.9]]).notices[-1]
    assert not read_curves(scores, mode="max").notices and not read_curves(VAL).notices


@pytest.mark.parametrize("rows", [list(enumerate(VAL * 2)), np.array([OTHER * 2, VAL * 2]).T])
def test_rows_of_epochs_are_not_taken_for_runs(rows):
    with pytest.raises(CoiError, match="If the rows are epochs"):
        read_curves(rows)


def test_the_verbs_take_a_frame_and_their_results_display():
    needs("matplotlib")
    frame = read_curves(SMALL).to_frame()
    assert values(frame) == values(SMALL)
    frame["run"] = "<b>" + frame["run"]
    for verb in (coi_cli.evaluate, coi_cli.tune, coi_cli.explain):
        result = verb(frame, "patience")
        assert "<table" in result._repr_html_() and "<b>digits" not in result._repr_html_()
        assert result.plot()._repr_png_().startswith(b"\x89PNG")


def test_filters_and_the_kept_value(coi):
    assert set(coi("runs", SMALL, "--run", "digits-*").table["group"]) == {"digits"}
    coi("runs", SMALL, "--group", "digit").refused("Did you mean 'digits'")
    rows = coi_cli.evaluate(VAL, "mne:m=3").per_run
    assert rows[["val_logged", "kept_val"]].iloc[1].tolist() == [0.7, 0.5]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "EPOCH,TRAINLOSS,VALLOSS\n1,1,.9\n2,1,.5\n3,1,.7\n"),
        ("a.csv", "Epoch,TrainLoss,ValLoss\n1,1,.9\n2,1,.5\n3,1,.7\n"),
        (
            "a.tsv",
            "EPOCH\tTRAIN_LOSS\tTRAIN_F\tDEV_LOSS\n1\t1\t\t_\t.9\n2\t1\t\t_\t.5\n3\t1\t\t_\t.7\n",
        ),
        ("a.csv", "epoch,train_loss,wer\n1,1,.9\n2,1,.5\n3,1,.7\n"),
    ],
)
def test_home_made_tables(name, text, write):
    assert values(write(name, text)) == {"a": VAL}


def test_a_list_of_folds(write):
    path = write("a.json", json.dumps({"loss": [OTHER, OTHER], "val_loss": [VAL, OTHER]}))
    assert values(path) == {"a#1": VAL, "a#2": OTHER}


def test_large_json_lines_read_as_small_ones_do(write):
    records = [
        {"run": "007", "step": n, "note": "x" * 200, "val": {"loss": 1 if n < 20_000 else 1 / n}}
        for n in range(25_000)
    ]
    path = write("a.jsonl", "\n".join(map(json.dumps, records)) + '\n{"run": "0')
    assert values(path) == {"007": [own["val"]["loss"] for own in records]}


def test_a_workbook_has_a_run_on_each_sheet(tmp_path):
    needs("openpyxl")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"who": ["me"]}).to_excel(book, sheet_name="notes")
        for name, own in {"adam": VAL, "sgd": OTHER}.items():
            pd.DataFrame({"epoch": [1, 2, 3], "val_loss": own}).to_excel(
                book, sheet_name=name, startrow=2, index=False
            )
    assert values(tmp_path) == values(tmp_path / "a.xlsx") == {"adam": VAL, "sgd": OTHER}


def test_an_offline_wandb_run(tmp_path):
    needs("wandb")
    job = (
        "import wandb; run = wandb.init(name='mine', group='task', mode='offline')\n"
        "for n in range(600): run.log({'train/loss': 1.0, 'val': {'loss': 1 / (n + 1)}})\n"
        "run.finish()"
    )
    subprocess.run([sys.executable, "-c", job], cwd=tmp_path, check=True, timeout=120)
    (run,) = read_curves(tmp_path)
    assert (run.name, run.group, run.val.tolist()) == (
        "mine",
        "task",
        [1 / n for n in range(1, 601)],
    )
