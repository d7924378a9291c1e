"""A callback for CatBoost."""

import math
from typing import Any

from catboost import CatBoostError
from catboost._catboost import is_maximizable_metric

from coi_cli.live.boosting import BoostingStopping
from coi_cli.live.monitoring import argument_of

__all__ = ["CoiStopping"]

_USUAL_ITERATIONS = 1000


class CoiStopping(BoostingStopping):
    __doc__ = BoostingStopping.__doc__
    _iteration: float = math.inf
    _read: int
    """How many of the logged values it has judged."""
    _keeps_best: bool

    def after_iteration(self, info: Any) -> bool:
        """True to go on."""
        sets = [name for name in info.metrics if name != "learn"]
        held_out = info.metrics[max(sets, key=lambda name: (len(name), name))] if sets else {}
        if info.iteration <= self._iteration:
            self._start(held_out)
        self._iteration, values = info.iteration, held_out[self._name]
        trained = info.metrics.get("learn", {}).get(self._name, [])
        # A fit that resumes from a snapshot brings its history.
        for at in range(self._read, len(values)):
            train = trained[at] if len(trained) == len(values) else None
            self._update(values[at], train, info.iteration - 1)
        self._read = len(values)
        if self._monitor.should_stop or info.iteration == self._iterations:
            self._announce("Prediction uses that round." if self._keeps_best else "")
            self._iteration = math.inf
        return not self._monitor.should_stop

    def _start(self, held_out: dict[str, list[float]]) -> None:
        params = argument_of("_train", "params") or {}
        chosen = params.get("eval_metric") or params.get("loss_function") or "RMSE"
        ranked_by = chosen if isinstance(chosen, str) else type(chosen).__name__
        # It may log a metric with more parameters than it was given.
        stems = [name.partition(":")[0] for name in held_out]
        places = [at for at, name in enumerate(held_out) if name == ranked_by]
        places += [at for at, stem in enumerate(stems) if stem == ranked_by.partition(":")[0]]
        self._name = self._metric_among(list(held_out), usual=next(iter(places), -1))
        self._iterations, self._read = params.get("iterations") or _USUAL_ITERATIONS, 0
        every = params.get("metric_period") or 1
        evaluated = {*range(0, self._iterations, every), self._iterations - 1}
        self._begin(self._name, _direction(self._name, chosen), len(evaluated), every)
        is_ranked = places and list(held_out)[places[0]] == self._name
        self._keeps_best = bool(is_ranked and params.get("use_best_model") is not False)
        if not self._keeps_best:
            self._monitor.warn_of_lost_best(
                f"Set use_best_model=True and eval_metric={self._name!r}."
            )


def _direction(name: str, metric: Any) -> str | None:
    try:
        return "max" if is_maximizable_metric(name) else "min"
    except CatBoostError:  # It is a metric of the user's own.
        if not hasattr(metric, "is_max_optimal"):
            return None
        return "max" if metric.is_max_optimal() else "min"
