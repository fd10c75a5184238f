"""A run's progress: one bar for all its steps in a terminal, a line for each validation elsewhere.

Lightning's bars restart at every epoch and fill a log file, and a sweep could not read them.
"""

import time
from datetime import timedelta
from typing import Any

from lightning.pytorch import Callback, Trainer

from disent.runs.title import brief
from disent.training.plugins.stepping import StepPlan
from disent.training.plugins.validation import Validate
from disent.utils.files import write_text
from disent.utils.terminal import bars


class Progress(Callback):
    def __init__(self, plan: StepPlan, validate: Validate, shown: bool) -> None:
        self.plan, self.validate, self.shown = plan, validate, shown
        self._bars = bars()
        self._updated = 0.0

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._start = time.monotonic(), module.step
        self._task = self._bars.add_task("training", total=self.plan.config.steps, completed=module.step, note="")
        if self.shown:
            self._bars.start()

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        if self.plan.saving or time.monotonic() - self._updated > 1:
            self._updated = time.monotonic()
            self._bars.update(self._task, completed=module.step)
            write_text(self.validate.run.progress_file, str(module.step), durable=False)

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        (began, first), steps = self._start, self.plan.config.steps
        if (latest := self.validate.latest) is None or latest.step != module.step or module.step == first:
            return
        note = brief(latest)
        self._bars.update(self._task, completed=module.step, note=note)
        if self.shown and self._bars.disable:
            left = timedelta(seconds=round((time.monotonic() - began) * (steps - module.step) / (module.step - first)))
            self._bars.console.print(f"step {module.step}/{steps}  {left} left  {note}", soft_wrap=True)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self._bars.stop()

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        self._bars.stop()
