"""CoiStopping in XGBoost, LightGBM and CatBoost, against each library's own early stopping."""

import numpy as np
import pytest
from helpers import needs

from coi_cli import CoiError

xgboost, lightgbm, catboost = map(needs, ("xgboost", "lightgbm", "catboost"))
LIBRARIES = ("xgboost", "lightgbm", "catboost")
_random = np.random.default_rng(0)
X = _random.normal(size=(600, 5))
Y = X[:, 0] + X[:, 1] * X[:, 2] + _random.normal(0, 1, 600)
TRAIN, VAL = (X[:300], Y[:300]), (X[300:], Y[300:])
CAP = 300
LIGHT = {"objective": "l2", "metric": "rmse", "verbose": -1, "n_jobs": 1}
CAT = {"learning_rate": 0.2, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def stopping(library, *arguments, **options):
    return needs(f"coi_cli.live.{library}").CoiStopping(*arguments, **options)


def fit(library, interface, callbacks=(), rounds=CAP, **native):
    """The validation value of each round, and that of the resulting model's predictions."""
    callbacks, log, inputs = list(callbacks), {}, VAL[0]
    if (library, interface) == ("xgboost", "native"):
        train, inputs = xgboost.DMatrix(*TRAIN), xgboost.DMatrix(*VAL)
        options = {"evals_result": log, "verbose_eval": False, "callbacks": callbacks, **native}
        model = xgboost.train({"nthread": 1}, train, rounds, evals=[(inputs, "val")], **options)
    elif library == "xgboost":
        model = xgboost.XGBRegressor(n_estimators=rounds, n_jobs=1, callbacks=callbacks, **native)
        log = model.fit(*TRAIN, eval_set=[VAL], verbose=False).evals_result()
    elif library == "lightgbm":
        callbacks.append(lightgbm.record_evaluation(log))
        if interface == "native":
            train, val = lightgbm.Dataset(*TRAIN), lightgbm.Dataset(*VAL)
            model = lightgbm.train(LIGHT, train, rounds, [val], callbacks=callbacks)
        else:
            model = lightgbm.LGBMRegressor(n_estimators=rounds, **LIGHT)
            model.fit(*TRAIN, eval_set=[VAL], callbacks=callbacks)
    else:
        options = CAT | {"iterations": rounds, "loss_function": "RMSE"}
        native_model = interface == "native"
        model = (
            catboost.CatBoost(options) if native_model else catboost.CatBoostRegressor(**options)
        )
        model.fit(*TRAIN, eval_set=VAL, callbacks=callbacks or None, **native)
        log = model.get_evals_result()
    (values,) = list(log.values())[-1].values()
    return list(values), np.sqrt(np.mean((model.predict(inputs) - VAL[1]) ** 2))


def natively(library, interface, patience, **more):
    if library == "lightgbm":
        return fit(library, interface, [lightgbm.early_stopping(patience, verbose=False)], **more)
    return fit(library, interface, early_stopping_rounds=patience, **more)


@pytest.mark.parametrize("interface", ["native", "scikit-learn"])
@pytest.mark.parametrize("library", LIBRARIES)
class TestEachInterface:
    def test_it_stops_at_the_librarys_round_and_keeps_the_best(self, library, interface, capsys):
        callback = stopping(library, "patience:n=7")
        values, predicted = fit(library, interface, [callback])
        assert values == natively(library, interface, 7)[0] and len(values) < CAP
        assert predicted == pytest.approx(callback.stopper.best_value, rel=1e-5)
        assert callback.stopper.best_value == min(values)
        (line,) = [line for line in capsys.readouterr().out.splitlines() if "coi:" in line]
        assert f"{min(values):.5g}" in line and f"of {CAP} evaluations" in line

    def test_with_no_arguments_it_matches_the_habit_under_a_large_cap(self, library, interface):
        values, _ = fit(library, interface, [stopping(library)], rounds=3000)
        assert values == natively(library, interface, 50, rounds=3000)[0]

    def test_a_dry_run_changes_nothing(self, library, interface, capsys):
        dry = fit(library, interface, [stopping(library, "patience:n=7", dry_run=True)], rounds=80)
        assert dry == fit(library, interface, rounds=80)
        stop = len(natively(library, interface, 7)[0])
        assert f"would have stopped at evaluation {stop}," in capsys.readouterr().out


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_pasted_lines_stop_where_the_replay_did(library, coi, write):
    values, _ = fit(library, "native")
    rows = (f"{run},{n},{value}" for run in "abc" for n, value in enumerate(values))
    log = write("runs.csv", "\n".join(["run,epoch,val_loss", *rows, ""]))
    policy, names = log.with_name("policy.json"), {}
    flags = ["--for", library, "--prior", "none", "--save", policy, "--format", "table"]
    exec(coi("tune", log, *flags).out.split("\n\n")[1], names)
    pasted, _ = fit(library, "native", names.get("callbacks", ()), **names.get("arguments", {}))
    assert len(pasted) == coi("evaluate", log, "--policy", policy, "--per-run").table["stop"][1]
    assert len(pasted) < CAP


def test_a_callback_can_be_used_again():
    for library in LIBRARIES:
        callback = stopping(library, "patience:n=7")
        assert fit(library, "native", [callback]) == fit(library, "native", [callback])


def test_continued_training_keeps_its_best():
    train, val = xgboost.DMatrix(*TRAIN), xgboost.DMatrix(*VAL)
    options = {"evals": [(val, "val")], "verbose_eval": False}
    start, callback = xgboost.train({}, train, 2), stopping("xgboost", "patience:n=7")
    model = xgboost.train({}, train, CAP, xgb_model=start, callbacks=[callback], **options)
    error = np.sqrt(np.mean((model.predict(val) - VAL[1]) ** 2))
    assert error == pytest.approx(callback.stopper.best_value, rel=1e-5)

    train, val = (lightgbm.Dataset(*rows, free_raw_data=False) for rows in (TRAIN, VAL))
    start, callback = lightgbm.train(LIGHT, train, 2), stopping("lightgbm", "patience:n=7")
    model = lightgbm.train(LIGHT, train, CAP, [val], init_model=start, callbacks=[callback])
    error = np.sqrt(np.mean((model.predict(VAL[0]) - VAL[1]) ** 2))
    assert error == pytest.approx(callback.stopper.best_value, rel=1e-5)


def test_without_a_validation_set_it_says_so():
    with pytest.raises(CoiError, match="validation set"):
        lightgbm.train(LIGHT, lightgbm.Dataset(*TRAIN), 5, callbacks=[stopping("lightgbm")])
