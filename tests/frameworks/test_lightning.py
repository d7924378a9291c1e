import subprocess
import sys

import pytest
from helpers import needs
from tiny_models import RULES

from coi_cli import CoiError, read_curves

job = needs("lightning_job")
CoiStopping, Model, make_trainer = job.CoiStopping, job.Model, job.make_trainer
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

LOGGING = [{}, {"on_step": False, "on_epoch": True}, {"on_step": True, "on_epoch": True}]
CADENCES = [{}, {"val_check_interval": 0.5}, {"check_val_every_n_epoch": 2}]


@pytest.mark.parametrize("rule", RULES)
def test_it_stops_where_its_log_replays(rule, replay, tmp_path):
    model, callback = Model(**LOGGING[1]), CoiStopping(rule)
    make_trainer(tmp_path, callback).fit(model)
    assert len(model.seen) == callback.stopper.points == replay(tmp_path, rule)
    assert read_curves(tmp_path).runs[0].val.tolist() == model.seen


@pytest.mark.parametrize("cadence", [*CADENCES, {"accumulate_grad_batches": 2}], ids=str)
@pytest.mark.parametrize("logging", LOGGING, ids=str)
def test_it_sees_the_values_that_its_log_holds(logging, cadence, tmp_path):
    callback = CoiStopping("og:alpha=1000")
    make_trainer(tmp_path, callback, max_epochs=6, **cadence).fit(Model(**logging))
    (run,), state = read_curves(tmp_path), callback.stopper.state_dict()
    assert state["val"] == run.val.tolist()
    assert state["train"] == [value if value == value else None for value in run.train.tolist()]


@pytest.mark.parametrize("logging", LOGGING[:2], ids=str)
def test_its_state_is_in_the_checkpoint(logging, tmp_path):
    rule = "og:alpha=0.3"
    whole, resumed = CoiStopping(rule), CoiStopping(rule)
    make_trainer(tmp_path / "whole", whole).fit(Model(**logging))
    assert whole.stopped_epoch > 2
    first = make_trainer(tmp_path / "first", CoiStopping(rule), max_epochs=whole.stopped_epoch - 1)
    first.fit(Model(**logging))
    checkpoint = first.checkpoint_callback.best_model_path
    make_trainer(tmp_path / "rest", resumed).fit(Model(**logging), ckpt_path=checkpoint)
    assert resumed.stopper.state_dict() == whole.stopper.state_dict()


def test_version_1_state_opens_whole():
    state = {"format": "coi-stopper", "version": 1, "val": [2.0], "train": [None]}
    state |= {"train_since_last_point": [0.0, 0], "diverged": False}
    state |= {"lightning": {"trained": [0.5], "waiting": 1.0, "steps": 8}}
    callback = CoiStopping()
    callback.load_state_dict(state)
    assert callback.state_dict() == state


def test_neither_validate_nor_an_earlier_fit_counts(tmp_path):
    callback, stops = CoiStopping("patience:n=3"), []
    for name in "ab":
        trainer, model = make_trainer(tmp_path / name, callback), Model()
        trainer.fit(model)
        stops.append(len(model.seen))
        trainer.validate(model, verbose=False)
        assert read_curves(tmp_path / name).runs[0].val.tolist() == model.seen[:-1]
    assert stops == [callback.stopper.points] * 2


def test_a_name_that_is_not_logged_is_an_error(tmp_path):
    with pytest.raises(CoiError, match="Did you mean 'val_loss'"):
        make_trainer(tmp_path, CoiStopping(monitor="val/loss")).fit(Model())


def test_the_pasted_lines_stop_where_coi_predicted(pasted, tmp_path):
    names, metric, values, stop = pasted("lightning")
    weights = {}

    def script(model):
        weights[model.current_epoch] = model.network[0].weight.detach().clone()
        return {f"val_{metric}": values[model.current_epoch]}

    model = Model(script)
    make_trainer(tmp_path, *names["callbacks"], max_epochs=40).fit(model)
    assert len(model.seen) == stop
    best = values.index((min if metric == "loss" else max)(values[:stop]))
    assert model.network[0].weight.equal(weights[best])


def test_the_callback_works_with_only_pytorch_lightning():
    program = (
        "import sys; sys.modules['lightning'] = None\n"
        "from coi_cli.live.lightning import CoiStopping\n"
        "import pytorch_lightning\n"
        "assert isinstance(CoiStopping('patience'), pytorch_lightning.Callback)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(("cadence", "budget"), list(zip(CADENCES, [40, 80, 20], strict=True)))
def test_with_no_arguments_it_runs_auto_on_the_trainers_budget(cadence, budget, replay, tmp_path):
    callback = CoiStopping()
    make_trainer(tmp_path, callback, max_epochs=40, **cadence).fit(Model())
    assert callback.stopper.points == replay(tmp_path, "auto", "--budget", budget)
