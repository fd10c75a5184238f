"""The loss (reconstruction + 4 · KL) against CPU time: the fast recipe, two ablations, the default and the protocol."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Callback
from matplotlib.figure import Figure
from step import train_here

LIBRARY_SOAP = [
    "optimizer=adam",
    "optimizer._target_=pytorch_optimizer.SOAP",
    "optimizer.betas=[0.95,0.99]",
    "+optimizer.shampoo_beta=0.97",
    "+optimizer.max_precondition_dim=300",
    "+optimizer.precondition_1d=true",
]
# Those on the fast recipe's schedules take its steps. The others have no schedule, and stop at its time.
CURVES = {
    "fast": ["experiment=fast"],
    "default": [],
    "paper": ["experiment=paper"],
    "fast_adam": ["experiment=fast", "optimizer=adam", "lr.start=3e-3"],
    "fast_library_soap": ["experiment=fast", *LIBRARY_SOAP],
}


class Trace(Callback):
    """Notes (CPU seconds, step, loss on 2,048 fixed images) every few seconds, and leaves its own time out."""

    limit: float  # seconds
    points: list[tuple[float, int, float]]

    def on_train_start(self, trainer, model) -> None:
        self.dataset, self.seconds = trainer.datamodule.dataset, 0.0
        self.since = time.process_time()

    def on_train_batch_end(self, trainer, model, *_) -> None:
        self.seconds += time.process_time() - self.since
        trainer.should_stop = self.seconds >= self.limit
        if trainer.should_stop or model.step == trainer.max_steps or self.seconds >= 4 * 1.5 ** len(self.points):
            self.points.append((self.seconds, model.step, self.loss(model)))
        self.since = time.process_time()

    @torch.no_grad()
    def loss(self, model) -> float:
        rng, cpu = np.random.default_rng(0), torch.device("cpu")
        with torch.random.fork_rng(devices=[]):
            model.eval()
            losses = [model(self.dataset.images(self.dataset.sample(128, rng), rng, cpu)).item() for _ in range(16)]
            model.train()
        return float(np.mean(losses))


def trace(overrides: list[str], limit: float = np.inf) -> pd.DataFrame:
    Trace.limit, Trace.points = limit, []
    train_here(*overrides, "trainer.threads=1", callback=Trace)
    return pd.DataFrame(Trace.points, columns=["seconds", "step", "loss"])


def plot(table: pd.DataFrame, data: str) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, points in table.groupby("recipe", sort=False):
        axes.plot(points.seconds, points.loss, marker=".", label=name)
    if data == "dsprites":
        axes.axhline(96.4, color="grey", linestyle=":", label="public checkpoint, 345,600 steps")
    best = table.loss.min()
    axes.set(xlabel="CPU seconds of training", ylabel="reconstruction + 4 · KL", xlim=0, ylim=(0.9 * best, 3 * best))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CURVES, default=list(CURVES))
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="more settings for every run")
    parser.add_argument("--data", default="dsprites")
    parser.add_argument("--seed", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path(time.strftime("runs/curves-%Y%m%d-%H%M%S")))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    traces: dict[str, pd.DataFrame] = {}
    for name in dict.fromkeys(["fast", *args.only]):
        overrides = [*CURVES[name], *args.set, f"data={args.data}", f"seed={args.seed}"]
        if name.startswith("fast"):
            traces[name] = trace(overrides)
        else:
            traces[name] = trace([*overrides, "steps=1000000"], limit=traces["fast"].seconds.max())
        seconds, step, loss = traces[name].iloc[-1]
        print(f"{name}: loss {loss:.1f} after {step:,.0f} steps and {seconds:.0f} s", flush=True)
    table = pd.concat(traces, names=["recipe", None]).droplevel(1).round(1)
    table.to_csv(args.out / f"{args.data}.csv")
    plot(table, args.data).savefig(args.out / f"{args.data}.png", dpi=110)
    print(f"Kept in {args.out}")


if __name__ == "__main__":
    main()
