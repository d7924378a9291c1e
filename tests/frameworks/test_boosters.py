"""What CatBoost, LightGBM and XGBoost really write and print."""

import json

import numpy as np
import pytest
from helpers import needs

from coi_cli import CoiError, read_curves

_random = np.random.default_rng(0)
X = _random.normal(size=(300, 5))
Y = (X[:, 0] + _random.normal(0, 1, 300) > 0).astype(int)
TRAIN, VAL = (X[:150], Y[:150]), (X[150:], Y[150:])


def logged(values, run):
    return [run.metric.to_logged(value) for value in values]


@pytest.mark.parametrize("sets", [[VAL], [TRAIN, VAL]], ids=["one", "both"])
@pytest.mark.parametrize("loss", ["Logloss", "MultiClass"])
def test_catboost_info(sets, loss, tmp_path):
    options = {"iterations": 20, "loss_function": loss, "train_dir": str(tmp_path), "verbose": 0}
    model = needs("catboost").CatBoostClassifier(**options).fit(*TRAIN, eval_set=sets)
    history = model.get_evals_result()
    (run,) = read_curves(tmp_path)
    assert run.val == pytest.approx(history[max(history)][loss])
    assert run.train == pytest.approx(history["learn"][loss])


def test_catboost_declares_its_direction(tmp_path):
    catboost = needs("catboost")
    train, val = (catboost.Pool(*own, group_id=np.arange(150) // 10) for own in (TRAIN, VAL))
    options = {"iterations": 10, "eval_metric": "ERR", "train_dir": str(tmp_path), "verbose": 0}
    model = catboost.CatBoostRanker(loss_function="QueryRMSE", **options).fit(train, eval_set=val)
    assert read_curves(tmp_path, val="test/ERR").runs[0].oracle == model.best_iteration_ + 1


def lightgbm_history(order, *callbacks):
    lightgbm, history = needs("lightgbm"), {}
    train = lightgbm.Dataset(*TRAIN)
    sets = {"same": train, "train": lightgbm.Dataset(*TRAIN), "val": lightgbm.Dataset(*VAL)}
    options = {"objective": "binary", "metric": "auc", "verbose": -1, "min_data_in_leaf": 3}
    callbacks = [lightgbm.record_evaluation(history), *callbacks]
    lightgbm.train(options, train, 20, [sets[name] for name in order], callbacks=callbacks)
    return history


@pytest.mark.parametrize("first", ["same", "train"])
def test_lightgbm(first, write):
    history = lightgbm_history([first, "val"])
    (run,) = read_curves(write("evals.json", json.dumps(history)))
    train, val = (own["auc"] for own in history.values())
    assert logged([*run.train, *run.val], run) == pytest.approx(train + val)


def test_swapped_sets_are_asked_about(write):
    with pytest.raises(CoiError, match="which is which"):
        read_curves(write("evals.json", json.dumps(lightgbm_history(["val", "train"]))))


def test_xgboost(write):
    model = needs("xgboost").XGBClassifier(n_estimators=20)
    history = model.fit(*TRAIN, eval_set=[TRAIN, VAL], verbose=False).evals_result()
    (run,) = read_curves(write("evals.json", json.dumps(history)))
    assert [run.train.tolist(), run.val.tolist()] == [own["logloss"] for own in history.values()]


def test_what_they_print_reads_back(capfd, write, tmp_path):
    def printed(**options):
        (run,) = read_curves(write("out.log", capfd.readouterr().out), **options)
        return logged(run.val, run)

    model = needs("xgboost").XGBClassifier(n_estimators=20).fit(*TRAIN, eval_set=[TRAIN, VAL])
    assert printed() == pytest.approx(model.evals_result()["validation_1"]["logloss"], abs=1e-5)
    lightgbm = needs("lightgbm")
    history = lightgbm_history(
        ["same", "val"], lightgbm.log_evaluation(), lightgbm.early_stopping(5)
    )
    assert printed() == pytest.approx(history["valid_1"]["auc"], abs=1e-6)
    model = (
        needs("catboost").CatBoostClassifier(20, train_dir=str(tmp_path)).fit(*TRAIN, eval_set=VAL)
    )
    assert printed() == pytest.approx(model.get_evals_result()["validation"]["Logloss"], abs=1e-7)
