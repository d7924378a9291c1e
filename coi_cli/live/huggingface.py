"""A callback for Hugging Face's Trainer."""

import math
import warnings
from contextlib import suppress
from typing import Any

from accelerate.utils import broadcast_object_list
from transformers import TrainerCallback

from coi_cli.live.monitoring import Monitor, tuned_metric
from coi_cli.live.rule import RuleOrPolicy, open_rule
from coi_cli.live.stopper import FrameworkStopper, Timetable
from coi_cli.metric import Metric
from coi_cli.policy import Policy

__all__ = ["CoiStopping"]


class CoiStopping(TrainerCallback):  # type: ignore[misc]
    """Stop `train` by a coi rule or policy. Further options are those of `Stopper`.

    It reads the Trainer's own log history, which every checkpoint holds, so it resumes with it.
    """

    def __init__(
        self,
        rule: RuleOrPolicy = "auto",
        *,
        monitor: str | None = None,
        train_monitor: str | None = None,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        self._rule, self._options = open_rule(rule), options
        self._names, self.verbose = (monitor, train_monitor), verbose
        self.stopper = FrameworkStopper(self._rule, **options)
        self._training = False

    def on_train_begin(self, args: Any, state: Any, control: Any, **more: Any) -> None:
        self._monitor = self._follow(args)
        self.stopper, self._training = self._monitor.stopper, True
        self._evaluated_step = None
        self._records_read, self._first_evaluated = 0, None
        self._catch_up(state, control)
        repeats_last = self._evaluated_step == state.global_step
        self.stopper.follow(_timetable(args, state, more.get("train_dataloader"), repeats_last))
        control.should_training_stop |= self.stopper.stopped

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Any, **more: Any) -> None:
        if not self._training:
            return
        self._catch_up(state, control)
        if self._first_evaluated is None:
            self._first_evaluated = state.global_step
        # One evaluation may log several data sets in turn, so wait for the next to be sure.
        if self._first_evaluated < state.global_step and not self.stopper.points:
            warnings.warn(self._monitor.absence(metrics), stacklevel=2)

    def on_train_end(self, args: Any, state: Any, control: Any, **more: Any) -> None:
        self._training = False
        if self.verbose and self.stopper.stopped and state.is_world_process_zero:
            print(f"coi: {self.stopper}")

    def _follow(self, args: Any) -> Monitor:
        (val, train), options = self._names, dict(self._options)
        if val is None and args.metric_for_best_model and not isinstance(self._rule, Policy):
            val = args.metric_for_best_model
            options["mode"] = options.get("mode") or ("max" if args.greater_is_better else "min")
        # As in the Trainer, a name only gains the prefix: validation_loss is a data set's loss.
        val = f"eval_{val.removeprefix('eval_')}" if val and val != self._names[0] else val
        val = (Metric(val) if val else tuned_metric(self._rule)).name_with("eval_")
        return Monitor.of(self._rule, val, train or val.removeprefix("eval_"), options)

    def _catch_up(self, state: Any, control: Any) -> None:
        # Every process judges what the first one logged, so all stop together.
        (records,) = broadcast_object_list([state.log_history[self._records_read :]])
        self._records_read = len(state.log_history)
        for record in records:
            if self._monitor.val in record:
                if record.get("step", -1) == self._evaluated_step:
                    continue  # With eval_on_start, a resumed job scores its checkpoint again.
                self._evaluated_step = record.get("step")
            self._monitor.update(record)
        if self.stopper.stopped:
            control.should_training_stop = True


def _timetable(args: Any, state: Any, batches: Any, was_evaluated: bool) -> Timetable:
    """As the Trainer's DefaultFlowCallback decides. It also evaluates after the last step."""
    per_epoch = None
    with suppress(TypeError):  # A stream has no length.
        per_epoch = math.ceil(len(batches) / args.gradient_accumulation_steps)
    by_epoch = args.eval_strategy == "epoch"
    every = per_epoch if by_epoch else args.eval_steps
    if not every:
        return Timetable()
    every = math.ceil(every * state.max_steps) if every < 1 else int(every)
    first = max(state.global_step + 1, (args.eval_delay or 0) * (every if by_epoch else 1))
    steps = [*range(every, state.max_steps, every), state.max_steps]
    left = sum(step >= first for step in steps) + (args.eval_on_start and not was_evaluated)
    return Timetable(left, every / per_epoch if per_epoch else None, every)
