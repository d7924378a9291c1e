"""Keep a Lightning job's best model, where none of its own checkpoints does."""

from dataclasses import dataclass
from typing import Any

from coi_cli.live.monitoring import Monitor

_WHOLE_ON_EACH_RANK = ("SingleDeviceStrategy", "DDPStrategy")


@dataclass
class BestModel:
    monitor: Monitor
    may_restore: bool
    weights: dict[str, Any] | None = None
    _checkpoint: Any = None
    _holds: bool = False

    def begin(self, trainer: Any) -> None:
        savers = (
            saver for saver in trainer.checkpoint_callbacks if self._saves_best(saver, trainer)
        )
        self._checkpoint = next(savers, None)
        is_whole = type(trainer.strategy).__name__ in _WHOLE_ON_EACH_RANK
        self._holds = self.may_restore and is_whole and not self._checkpoint
        is_lost = self._holds and self.monitor.stopper.points and not self.weights
        if (is_lost and self.monitor.acts) or not (self._holds or self._checkpoint):
            self.monitor.warn_of_lost_best(
                f"Add ModelCheckpoint(monitor={self.monitor.val!r}, "
                f"mode={self.monitor.stopper.mode!r}), and load its best_model_path."
            )

    def note(self, trainer: Any) -> None:
        if self._holds and self.monitor.should_keep:
            with self.monitor.guard():
                self.weights = {
                    name: value.detach().to("cpu", copy=True) if hasattr(value, "detach") else value
                    for name, value in trainer.lightning_module.state_dict().items()
                }

    def finish(self, trainer: Any) -> str:
        """Restore and save it. Gives a sentence on where it is."""
        restores = self._holds and self.monitor.acts and self.weights
        if not trainer.strategy.reduce_boolean_decision(bool(restores), all=True):
            is_saved = self._checkpoint and self.monitor.acts
            return f"It is in {self._checkpoint.best_model_path}." if is_saved else ""
        trainer.lightning_module.load_state_dict(self.weights)
        if not (folder := getattr(trainer.checkpoint_callback, "dirpath", None)):
            return "Its weights were restored."
        path = f"{folder}/coi-best.ckpt"
        trainer.save_checkpoint(path, weights_only=True)
        return f"Its weights were restored, and are in {path}."

    def _saves_best(self, saver: Any, trainer: Any) -> bool:
        """Whether it looks at the same metric after every evaluation."""
        follows = getattr(saver, "monitor", None), getattr(saver, "mode", None)
        if follows != (self.monitor.val, self.monitor.stopper.mode):
            return False
        within_epochs = trainer.val_check_interval != 1.0 or isinstance(
            trainer.val_check_interval, int
        )
        waits_for_epoch = within_epochs and saver._should_save_on_train_epoch_end(trainer)
        return bool(saver.save_top_k and saver.every_n_epochs == 1 and not waits_for_epoch)
