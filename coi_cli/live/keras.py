"""A callback for Keras 3."""

import json
import os
import traceback
import warnings
from pathlib import Path
from typing import Any

from keras.callbacks import Callback

from coi_cli._util.atomic_files import write_atomically
from coi_cli.live.monitoring import Monitor, tuned_metric
from coi_cli.live.rule import RuleOrPolicy, open_rule
from coi_cli.live.stopper import Timetable

__all__ = ["CoiStopping"]


class CoiStopping(Callback):  # type: ignore[misc]
    """Stop `fit` by a coi rule or policy. Further options are those of `Stopper`.

    Keras's checkpoints hold no callback state, so give a `state_path` to a job that may resume.
    """

    def __init__(
        self,
        rule: RuleOrPolicy = "auto",
        *,
        monitor: str | None = None,
        train_monitor: str | None = None,
        restore_best_weights: bool = True,
        state_path: str | os.PathLike[str] | None = None,
        verbose: int = 0,
        **options: Any,
    ) -> None:
        super().__init__()
        rule = open_rule(rule)
        val = monitor or tuned_metric(rule).name_with("val_")
        self._monitor = Monitor.of(rule, val, train_monitor or val.removeprefix("val_"), options)
        self.stopper, self.monitor = self._monitor.stopper, val
        self.restore_best_weights, self.verbose = restore_best_weights, verbose
        self.state_path = None if state_path is None else Path(state_path)
        self.on_train_begin()

    def on_train_begin(self, logs: Any = None) -> None:
        self.stopper.reset()
        self.stopped_epoch = 0
        self.best_weights: Any = None
        self._begun = False
        self._logged: dict[str, Any] = {}

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        # Only now is the first epoch known: BackupAndRestore sets it as training begins.
        if not self._begun and epoch > 0 and self.state_path and self.state_path.exists():
            state = json.loads(self.state_path.read_bytes())
            if state.get("next_epoch") == epoch:
                self.stopper.load_state_dict(state)
            else:
                warnings.warn(
                    f"{self.state_path} was not saved just before epoch {epoch}, where this fit "
                    "resumes, so coi starts with no history.",
                    stacklevel=2,
                )
        if not self._begun:
            self.stopper.follow(self._timetable(epoch))
        self._begun = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs = logs or {}
        self._logged |= logs
        if self.monitor not in logs and any(name.startswith("val_") for name in logs):
            warnings.warn(self._monitor.absence(logs), stacklevel=2)
        if self._monitor.update(logs):
            self.stopped_epoch, self.model.stop_training = epoch, True
        if self.stopper.improved and self.restore_best_weights:
            self.best_weights = self.model.get_weights()
        if self.state_path:
            state = self.stopper.state_dict() | {"next_epoch": epoch + 1}
            write_atomically(self.state_path, json.dumps(state).encode())

    def _timetable(self, first_epoch: int) -> Timetable:
        params, every = self.params or {}, _validation_freq()
        epochs = range(first_epoch + 1, (params.get("epochs") or 0) + 1)
        if isinstance(every, list):
            return Timetable(sum(epoch in every for epoch in epochs))
        left = sum(epoch % every == 0 for epoch in epochs) if params.get("epochs") else None
        return Timetable(left, every, every * params["steps"] if params.get("steps") else None)

    def on_train_end(self, logs: Any = None) -> None:
        if self._logged and self.monitor not in self._logged:
            warnings.warn(self._monitor.absence(self._logged), stacklevel=2)
        if self.best_weights is not None:
            self.model.set_weights(self.best_weights)
        if self.verbose and self.stopper.stopped:
            print(f"coi: {self.stopper}")


def _validation_freq() -> Any:
    """Keras tells callbacks nothing of it, so it is read from the call to `fit`."""
    frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "fit")
    return next(filter(None, (frame.f_locals.get("validation_freq") for frame in frames)), 1)
