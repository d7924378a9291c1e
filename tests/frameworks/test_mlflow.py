import math

import pytest
from helpers import needs, overfitting_runs

from coi_cli import read_curves

mlflow = needs("mlflow")


@pytest.mark.parametrize("name", ["mlruns", "mlflow.db"])
def test_a_real_store_reads_back_exactly_and_is_left_alone(name, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.chdir(tmp_path)
    store, runs = tmp_path / name, overfitting_runs(3, points=6)
    client = mlflow.MlflowClient(f"sqlite:///{store}" if store.suffix else store.as_uri())
    experiment = client.create_experiment("sweep")
    for run in runs:
        run_id = client.create_run(experiment, run_name=run.name).info.run_id
        for step, (val, train) in enumerate(zip(run.val, run.train, strict=True)):
            client.log_metric(run_id, "train/loss", train, step=step)
            client.log_metric(run_id, "val/loss", val, step=step)
        client.log_metric(run_id, "val/loss", math.nan, step=6)
    client.delete_run(run_id)

    def stored():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before, found = stored(), read_curves(store).runs
    assert stored() == before
    for read, run in zip(found, runs[:2], strict=True):
        assert (read.name, read.group, read.diverged) == (run.name, "sweep", True)
        assert (read.val.tolist(), read.train.tolist()) == (run.val.tolist(), run.train.tolist())
