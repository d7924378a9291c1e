"""The callbacks read real schedulers, change nothing, and wait for the rate to drop."""

import numpy as np
import pytest
from helpers import needs

from coi_cli import Stopper

torch, keras, jobs = needs("torch"), needs("keras"), needs("real_jobs")
schedulers = torch.optim.lr_scheduler
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

EPOCHS = 40
# It stalls while the rate is high, turns halfway, passes its early best at 23, and ends best.
STALLS = [1.0, 0.7, 0.55, 0.5, *np.linspace(0.51, 0.55, 15), *np.geomspace(0.54, 0.3, 21)]
TORCH = {
    "cosine": lambda o: schedulers.CosineAnnealingLR(o, EPOCHS),
    "linear": lambda o: schedulers.LinearLR(o, 1, 0, EPOCHS),
    "step": lambda o: schedulers.MultiStepLR(o, [20, 30]),
    "onecycle": lambda o: schedulers.OneCycleLR(o, 0.01, total_steps=EPOCHS),
    "warm-up": lambda o: schedulers.SequentialLR(
        o, [schedulers.LinearLR(o, 0.1, 1, 5), schedulers.CosineAnnealingLR(o, 35)], [5]
    ),
}


def optimiser():
    return torch.optim.SGD([torch.nn.Parameter(torch.zeros(1))], 0.01)


def rates_of(scheduler):
    rates = []
    for _ in range(EPOCHS):
        rates.append(scheduler.optimizer.param_groups[0]["lr"])
        scheduler.optimizer.step()
        scheduler.step()
    return np.array(rates)


def schedule_in(stopper):
    return stopper._rule.plan.schedule


@pytest.mark.parametrize("make", TORCH.values(), ids=TORCH)
def test_a_scheduler_is_read_and_left_as_it_was(make):
    scheduler, untouched = make(optimiser()), rates_of(make(optimiser()))
    read = schedule_in(Stopper("auto", budget=EPOCHS, schedule=scheduler)).rates(EPOCHS)
    assert read == pytest.approx(untouched / untouched.max(), abs=1e-4)
    assert rates_of(scheduler).tolist() == untouched.tolist()


def test_reduce_on_plateau_has_no_future():
    scheduler = schedulers.ReduceLROnPlateau(optimiser())
    assert schedule_in(Stopper("auto", budget=9, schedule=scheduler)).rates(9) is None


def with_scheduler(make):
    def configure(model):
        adam = torch.optim.Adam(model.parameters(), 0.01)
        return [adam], [make(adam)]

    return {"optimizers": configure}


def by_epoch(name):
    rates = rates_of(TORCH[name](optimiser()))
    return {"callbacks": [keras.callbacks.LearningRateScheduler(lambda e: float(rates[e]))]}


KERAS = keras.optimizers.schedules
JOBS = [
    *(("lightning", lambda make=make: with_scheduler(make)) for make in TORCH.values()),
    ("keras", lambda: {"rate": KERAS.CosineDecay(0.01, 4 * EPOCHS)}),
    ("keras", lambda: {"rate": KERAS.PolynomialDecay(0.01, 4 * EPOCHS, 0.0)}),
    ("keras", lambda: by_epoch("step")),
    ("keras", lambda: by_epoch("onecycle")),
    ("huggingface", lambda: {"lr_scheduler_type": "cosine"}),
    ("huggingface", lambda: {"lr_scheduler_type": "linear"}),
    ("huggingface", lambda: {"lr_scheduler_type": "cosine", "warmup_steps": 48}),
]


@pytest.mark.parametrize(("framework", "options"), JOBS)
def test_auto_loses_little_where_the_gain_comes_with_the_decay(framework, options, tmp_path):
    made = jobs.scripted(framework, jobs.stopping(framework), STALLS, tmp_path, **options())
    assert min(STALLS[:made]) < 1.01 * min(STALLS)


@pytest.mark.parametrize("framework", jobs.FRAMEWORKS)
def test_without_a_decay_it_stops_on_that_stall(framework, tmp_path):
    assert jobs.scripted(framework, jobs.stopping(framework), STALLS, tmp_path) <= 20
