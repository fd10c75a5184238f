"""What aligning costs, and how often it finds a curve where there is none.

python scripts/benchmarks/aligning.py RUN    the CPU time that model.align=true would have added to a run without it
python scripts/benchmarks/aligning.py        curves, bent lines and kinds in Gaussian, uniform and clustered codes
"""

import argparse
import math
import time
from collections import Counter
from functools import partial

import lightning
import numpy as np
import torch

from disent.data import DataModule
from disent.evaluation.opening import open_run
from disent.models.aligning import best_rotation, find_curves
from disent.models.aligning.axes import ROWS
from disent.models.aligning.kinds import find_kinds

BLOCK, BLOCKS = 10, 60  # SOAP does extra work on every tenth step


class Alternate(lightning.Callback):
    """Takes the axes away for every other block of steps, so that a drift in the machine's speed cancels."""

    def on_train_start(self, trainer, module) -> None:
        self.axes, self.times = module.axes, []

    def on_train_batch_start(self, trainer, module, *_) -> None:
        if trainer.global_step % BLOCK == 0:
            module.axes = self.axes if len(self.times) % 2 else None
            self.times.append(time.process_time())


def cost(folder: str) -> None:
    run, clock = open_run(folder), Alternate()
    model, steps = run.model.train(), run.config["steps"]
    model.make_alignable()
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    trainer = lightning.Trainer(
        max_steps=BLOCK * BLOCKS, accelerator="cpu", callbacks=clock, limit_val_batches=0, **quiet
    )
    trainer.fit(model, DataModule(run.dataset(), run.config["batch_size"]))
    without, with_axes = np.diff(clock.times)[2:-1].reshape(-1, 2).T / BLOCK
    began = time.process_time()
    with torch.no_grad():
        for solver in [best_rotation] * 3 + [find_curves]:
            solver(model.fisher_images, *model.axes.remembered())
    solving, step, added = time.process_time() - began, np.median(without), np.median(with_axes - without)
    print(f"A step takes {1000 * step:.1f} ms, and {1000 * added:.2f} more with axes. Solving takes {solving:.1f} s.")
    print(f"Over {steps:,} steps, aligning adds {(steps * added + solving) / (steps * step):.1%}.")


def clusters(count: int, shape: tuple[int, int]) -> torch.Tensor:
    return 1.5 * torch.randn(count, shape[1])[torch.randint(count, shape[:1])] + 0.02 * torch.randn(shape)


def false_curves() -> None:
    draws = {"Gaussian": torch.randn, "uniform": lambda shape: 3.5 * torch.rand(shape)}
    draws |= {f"{count} clusters": partial(clusters, count) for count in (3, 4, 5, 6, 8, 10, 20)}
    finders = [("curves", find_curves, (ROWS, 2), 200), ("kinds", partial(find_kinds, taken=[]), (ROWS, 4), 5)]
    for what, find, shape, trials in finders:
        log_var = torch.full(shape, 2 * math.log(0.05))
        for name, draw in draws.items():
            found = Counter(
                type(one).__name__ for _ in range(trials) for one in find(lambda z: z, draw(shape), log_var)
            )
            print(f"{what} in {name}, of {trials}: {dict(found)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", nargs="?")
    torch.set_num_threads(1)
    torch.manual_seed(1)
    cost(run) if (run := parser.parse_args().run) else false_curves()
