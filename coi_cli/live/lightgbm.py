"""A callback for LightGBM."""

import warnings
from typing import Any

from lightgbm.callback import EarlyStopException

from coi_cli.live.boosting import BoostingStopping

__all__ = ["CoiStopping"]


class CoiStopping(BoostingStopping):
    __doc__ = BoostingStopping.__doc__
    before_iteration = False

    @property
    def order(self) -> int:
        """It runs where LightGBM's own early stopping does: after the round has been recorded.

        LightGBM would override a plain class attribute.
        """
        return 30

    def __call__(self, env: Any) -> None:
        results = env.evaluation_result_list or []
        training = "train" if hasattr(env.model, "boosters") else env.model._train_data_name
        last_set = [result[0] for result in results if result[0] != training][-1:]
        held_out = {result[1]: result for result in results if [result[0]] == last_set}
        if env.iteration == env.begin_iteration:
            self._name = self._metric_among(list(held_out), usual=0)
            mode = "max" if held_out[self._name][3] else "min"
            self._begin(self._name, mode, env.end_iteration - env.begin_iteration)
            if "dart" in (env.params.get(key) for key in ("boosting", "boosting_type", "boost")):
                warnings.warn(
                    "dart changes its earlier trees, so coi will not stop it.", stacklevel=2
                )
                self._monitor.failed = True
        train = next((r[2] for r in results if (r[0], r[1]) == (training, self._name)), None)
        should_stop = self._update(held_out[self._name][2], train, env.iteration + 1)
        if self._monitor.should_keep:
            self._best = env.iteration, results
        if should_stop or env.iteration == env.end_iteration - 1:
            self._announce()
            if self._monitor.acts and self.stopper.points:
                raise EarlyStopException(*self._best)
