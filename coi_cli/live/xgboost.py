"""A callback for XGBoost."""

from typing import Any

from xgboost import Booster
from xgboost.callback import TrainingCallback
from xgboost.core import XGBoostError

from coi_cli.live.boosting import BoostingStopping
from coi_cli.live.monitoring import argument_of

__all__ = ["CoiStopping"]

# The built-in metrics whose names do not say which way is better.
_RISING = ("pre", "ams", "interval-regression-accuracy")
_FALLING = ("mphe", "quantile", "expectile", "poisson", "gamma", "cox", "tweedie", "aft")


class CoiStopping(BoostingStopping, TrainingCallback):
    __doc__ = BoostingStopping.__doc__

    def before_training(self, model: Any) -> Any:
        self._first_round, self._name = model.num_boosted_rounds(), ""
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        sets = list(evals_log.values()) or [{}]
        if not self._name:
            self._name = name = self._metric_among(list(sets[-1]), usual=-1)
            stem = name.partition("@")[0].removesuffix("-nloglik")
            mode = "max" if stem in _RISING else "min" if stem in _FALLING else None
            rounds = argument_of("train", "num_boost_round") or argument_of("cv", "num_boost_round")
            self._begin(name, mode, rounds)
        # In cross-validation, a value comes with its spread.
        values = [log[self._name][-1] for log in sets]
        values = [value[0] if isinstance(value, tuple) else value for value in values]
        index = self._first_round + epoch
        should_stop = self._update(values[-1], values[0] if sets[1:] else None, index)
        if self._monitor.should_keep:
            model.set_attr(best_score=str(values[-1]), best_iteration=str(index))
        return should_stop

    def after_training(self, model: Any) -> Any:
        """A Booster predicts with all its trees, so those after the best round are dropped."""
        if not self._name:
            return model
        if self._monitor.failed:
            model.set_attr(best_score=None, best_iteration=None)
        if not (self._monitor.acts and isinstance(model, Booster) and self.stopper.points):
            self._announce("")
            return model
        try:
            best = model[: model.best_iteration + 1]
        except XGBoostError:  # A linear booster has no rounds to drop.
            self._monitor.warn_of_lost_best(f"Train again with {model.best_iteration + 1} rounds.")
            self._announce("")
            return model
        best.set_attr(**model.attributes())
        self._announce()
        return best
