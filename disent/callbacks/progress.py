"""A run's progress: a bar in a terminal, a line for each validation elsewhere."""

import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from disent.callbacks.validation import Validation
from disent.utils.files import write_text
from disent.utils.terminal import bars, brief


class Progress(Callback):
    def __init__(self, config: Mapping[str, Any], validation: Validation) -> None:
        self.steps, self.validation = config["steps"], validation
        self._bars = bars()
        self._shown = 0.0

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._start = time.monotonic(), module.step
        self._task = self._bars.add_task("training", total=self.steps, completed=module.step, note="")
        self._bars.start()

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        if time.monotonic() - self._shown > 1 or trainer.should_stop:
            self._shown = time.monotonic()
            self._bars.update(self._task, completed=module.step)
            write_text(self.validation.run.progress_file, str(module.step), durable=False)

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        history = self.validation.history
        if not history or history[-1]["step"] != module.step:
            return
        self._bars.update(self._task, completed=module.step, note=brief(history[-1]))
        if self._bars.disable:
            began, first = self._start
            left = timedelta(
                seconds=round((time.monotonic() - began) * (self.steps - module.step) / (module.step - first))
            )
            self._bars.console.print(
                f"step {module.step}/{self.steps}  {left} left  {brief(history[-1])}", soft_wrap=True
            )

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._bars.stop()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        self._bars.stop()
