import os

import numpy as np
import pytest
from helpers import needs, overfitting_runs, tidy_csv

os.environ.setdefault("KERAS_BACKEND", "torch")


@pytest.fixture
def replay(coi):
    """The point at which a rule fires on a log."""

    def stop(log, rule, *flags):
        row = coi("evaluate", log, "--rule", rule, "--per-run", *flags).table.iloc[1]
        assert not row["out_of_range"]
        return row["stop"]

    return stop


@pytest.fixture(params=["loss", "accuracy"])
def pasted(request, coi, write):
    """Run the lines of `tune --for`. Gives their names, the metric, a curve and coi's stop."""

    def paste(framework, **known):
        runs, metric = overfitting_runs(12, points=40), request.param
        for run in runs:
            logged = run.val if metric == "loss" else 1 - run.val / 2
            run.val, run.train = logged.astype(np.float32).astype(float), None
        log = write("runs.csv", tidy_csv(runs).replace("val_loss", f"val_{metric}"))
        policy = log.with_name("policy.json")
        flags = ["--for", framework, "--max-regret", "4", "--save", policy, "--format", "table"]
        lines = coi("tune", log, *flags).out.split("\n\n")[1]
        assert "min_delta=0," not in lines and "threshold=0)" not in lines
        exec(lines, known)
        stop = coi("evaluate", log, "--policy", policy, "--per-run").table["stop"][1]
        assert stop < 40
        return known, metric, runs[0].val.tolist(), stop

    needs("torch")
    return paste
