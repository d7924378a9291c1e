"""What someone who adds one callback and goes home can rely on."""

import subprocess
import sys

import pytest
from helpers import ROOT, needs, replayed_stop
from tiny_models import examples

from coi_cli.live.stopper import Stopper

torch, keras, jobs, job = map(needs, ("torch", "keras", "real_jobs", "lightning_job"))
ModelCheckpoint = needs("lightning.pytorch.callbacks").ModelCheckpoint
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
RULE = "patience:n=6"
VALUES = [5.0, 4, 3, 2, 2.5, 2.6, 2.7, 1.6, 1.7, 1.8]


def loss_of(model):
    x, y = map(torch.tensor, examples()[2:])
    return torch.nn.functional.mse_loss(model.network(x), y).item()


def is_best(value, callback):
    return value == pytest.approx(callback.stopper.best_value, rel=1e-5)


def test_the_trainer_loads_the_best_though_it_saves_less_often(tmp_path):
    options = {"eval_strategy": "steps", "eval_steps": 1, "save_strategy": "steps"}
    options |= {"save_steps": 50, "load_best_model_at_end": True, "save_total_limit": 1}
    trainer = jobs.hf_trainer(tmp_path, callback := jobs.stopping("huggingface", RULE), **options)
    trainer.train()
    assert callback.stopper.best_point % 50 and is_best(loss_of(trainer.model), callback)


def test_the_trainer_loads_a_best_from_before_a_resume(tmp_path):
    whole = jobs.stopping("huggingface", RULE)
    jobs.hf_trainer(tmp_path, whole, load_best_model_at_end=True).train()
    resumed = jobs.stopping("huggingface", RULE)
    trainer = jobs.hf_trainer(tmp_path, resumed, load_best_model_at_end=True)
    trainer.train(str(tmp_path / f"checkpoint-{4 * (whole.stopper.best_point + 2)}"))
    assert is_best(loss_of(trainer.model), resumed) and is_best(whole.stopper.best_value, resumed)


def test_a_job_that_cannot_keep_its_best_is_told_at_the_start(tmp_path):
    with pytest.warns(UserWarning, match="Set load_best_model_at_end=True"):
        jobs.hf_trainer(tmp_path, jobs.stopping("huggingface"), num_train_epochs=1).train()
    with pytest.warns(UserWarning, match="Set restore_best_weights=True"):
        callback = jobs.stopping("keras", restore_best_weights=False)
        jobs.keras_fit(jobs.keras_model(), callback, epochs=1)
    with pytest.warns(UserWarning, match="Add ModelCheckpoint"):
        callback = jobs.stopping("lightning", restore_best_weights=False)
        job.make_trainer(tmp_path, callback, max_epochs=1).fit(job.Model())


def test_the_trainer_follows_a_named_evaluation_set(tmp_path):
    callback = jobs.stopping("huggingface", RULE)
    trainer = jobs.hf_trainer(tmp_path, callback, metric_for_best_model="validation_loss")
    trainer.eval_dataset = {"training": trainer.train_dataset, "validation": trainer.eval_dataset}
    trainer.train()
    assert callback.stopper.stopped


def test_keras_restores_a_best_from_before_a_resume(tmp_path):
    whole = jobs.stopping("keras", RULE)
    jobs.keras_fit(jobs.keras_model(), whole)
    model, pause = jobs.keras_model(), whole.stopper.best_point + 2

    def callback():
        return jobs.stopping("keras", RULE, state_path=tmp_path / "state.json")

    jobs.keras_fit(model, callback(), epochs=pause)
    model.set_weights([weights + 1 for weights in model.get_weights()])
    jobs.keras_fit(model, resumed := callback(), initial_epoch=pause)
    assert resumed.stopper.best_point == whole.stopper.best_point
    assert is_best(model.evaluate(*examples()[2:], verbose=0), resumed)


@pytest.mark.parametrize("saver", [{}, {"monitor": "val_loss", "every_n_epochs": 50}], ids=str)
def test_lightning_restores_and_saves_the_best(saver, tmp_path, capsys):
    model, callback = job.Model(), jobs.stopping("lightning", RULE)
    job.make_trainer(tmp_path, callback, ModelCheckpoint(**saver)).fit(model)
    saved = capsys.readouterr().out.rpartition("are in ")[2].strip().rstrip(".")
    assert is_best(loss_of(model), callback)
    assert is_best(loss_of(job.Model.load_from_checkpoint(saved)), callback)


def test_lightning_restores_a_best_from_before_a_resume(tmp_path):
    job.make_trainer(tmp_path / "whole", whole := jobs.stopping("lightning", RULE)).fit(job.Model())
    pause = whole.stopper.best_point + 2
    first = job.make_trainer(tmp_path, jobs.stopping("lightning", RULE), max_epochs=pause)
    first.fit(job.Model())
    model, resumed = job.Model(), jobs.stopping("lightning", RULE)
    checkpoint = first.checkpoint_callback.best_model_path
    job.make_trainer(tmp_path / "rest", resumed).fit(model, ckpt_path=checkpoint)
    assert is_best(loss_of(model), resumed) and is_best(whole.stopper.best_value, resumed)


def said(capsys):
    return [line for line in capsys.readouterr().out.splitlines() if line.startswith("coi:")]


@pytest.mark.parametrize("framework", jobs.FRAMEWORKS)
class TestEachFramework:
    def test_a_stop_explains_itself(self, framework, tmp_path, capsys):
        jobs.scripted(framework, jobs.stopping(framework, "patience:n=2"), VALUES, tmp_path)
        (line,) = said(capsys)
        for part in ("evaluation 6", "patience", "loss, 2, came at evaluation 4", "saved 40%"):
            assert part in line

    def test_a_dry_run_stops_nothing_and_agrees_with_a_replay(self, framework, tmp_path, capsys):
        callback = jobs.stopping(framework, "patience:n=2", dry_run=True)
        assert jobs.scripted(framework, callback, VALUES, tmp_path) == len(VALUES)
        (line,) = said(capsys)
        assert f"at evaluation {replayed_stop('patience:n=2', VALUES)}," in line
        assert "saved 40% of training and lost 25%" in line

    def test_an_error_in_coi_lets_training_go_on(self, framework, tmp_path, monkeypatch):
        callback = jobs.stopping(framework, "patience:n=2")
        monkeypatch.setattr(Stopper, "_test_last_point", lambda self: 1 / max(0, 3 - self.points))
        with pytest.warns(UserWarning, match="Training goes on"):
            assert jobs.scripted(framework, callback, VALUES, tmp_path) == len(VALUES)


def test_a_dry_run_leaves_the_weights_as_they_would_be(tmp_path):
    def ends(*options):
        def callbacks(framework):
            return [jobs.stopping(framework, RULE, **given) for given in options]

        jobs.keras_fit(model := jobs.keras_model(), *callbacks("keras"), epochs=30)
        job.make_trainer(tmp_path, *callbacks("lightning"), max_epochs=30).fit(lit := job.Model())
        trainer = jobs.hf_trainer(tmp_path, *callbacks("huggingface"), num_train_epochs=30)
        trainer.train()
        return model.evaluate(*examples()[2:], verbose=0), loss_of(lit), loss_of(trainer.model)

    assert ends({"dry_run": True}) == ends()


def test_two_processes_stop_together(tmp_path):
    script = ROOT / "tests" / "lightning_job.py"
    subprocess.run([sys.executable, script, tmp_path], check=True, timeout=240)
    assert [(tmp_path / f"rank{rank}").read_text() for rank in (0, 1)] == ["3", "3"]
