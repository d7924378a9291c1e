"""forecast: stop when a model of past runs expects too little more gain for the budget left."""

from typing import Any

import numpy as np

from coi_cli._util.arrays import Floats
from coi_cli.forecast.fitting import fit
from coi_cli.forecast.inputs import input_names, input_rows
from coi_cli.forecast.trees import Forest
from coi_cli.rules import grid_values
from coi_cli.rules.protocol import Block, Learner, Param, Rule

_ALPHAS = grid_values.two_digits(1e-4, 10)


def expected_gain(block: Block, model: Forest) -> Floats:
    where = np.nonzero(~np.isnan(block.val) & (block.points >= block.needed_from))
    gain = block.blank()
    gain[where] = model.predict(input_rows(block, model.inputs, where))
    return gain


def _load(data: Any) -> Forest:
    model = Forest.from_dict(data)
    if unknown := set(model.inputs) - set(input_names()):
        raise ValueError(f"the model has an unknown input, {unknown.pop()}")
    return model


FORECAST = Rule(
    name="forecast",
    measures="expected gain",
    summary="Learned from your runs by tune: too little is left to gain for the budget.",
    formula="the predicted percent of gain per percent of the budget left",
    statistic=expected_gain,
    params=[Param("alpha", 0.05, "least gain worth going on for", grid=_ALPHAS, low=0)],
    fires="<",
    needs_budget=True,
    wide=lambda scale, given: {"warmup": []},
    learner=Learner(_load, fit, fewest_runs=40, enough_runs=200),
)
