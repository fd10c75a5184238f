"""Time to a given loss (reconstruction + β · KL) on one core, also counted in steps of the published protocol.

rows      whole commands on fresh seeds, beside their targets
curves    the loss against CPU time at β = 4: the fast recipe, its ablations, the default and the published protocol
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from command import train
from lightning.pytorch import Callback
from matplotlib.figure import Figure

from disent.runs.folder import Run
from disent.training import composing
from disent.training.fit_loop import fit
from disent.training.resolving import resolve
from disent.training.run_parts import Objects, RunParts

ONE_CORE = ["trainer.accelerator=cpu", "trainer.threads=1"]
ROWS = {
    "beta_4": (["model.beta=4"], "loss ≤ 96.4 in 420 s"),
    "short": (["model.beta=4", "steps=2000"], "loss ≤ 110 in 120 s"),
    "beta_1": (["model.beta=1"], "loss ≤ 47 in 600 s"),
    "gamma_6.4": (["model=factor_vae", "model.gamma=6.4"], "median score ≥ 0.78, reconstruction < 37, in 600 s"),
    "gamma_35": (["model=factor_vae"], "reconstruction < 70"),
}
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

    def __init__(self, limit: float) -> None:
        self.limit, self.seconds, self.points = limit, 0.0, []

    def on_train_start(self, trainer, model) -> None:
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
    unscored = ["metrics=[]", "scoring.train_rows=8", "scoring.test_rows=8", "val_every=1000000"]
    with composing.session(None):
        config = resolve(composing.compose_one([*overrides, *ONE_CORE, *unscored]))
    tracer = Trace(limit)
    job = RunParts(config, objects=Objects(callbacks=[tracer], trainer_options={"enable_progress_bar": False}))
    tracer.dataset = job.dataset
    with tempfile.TemporaryDirectory() as folder:
        fit(job, Run(Path(folder)))
    return pd.DataFrame(tracer.points, columns=["seconds", "step", "loss"])


def published_step() -> float:
    last = trace(["experiment=paper"], limit=3.9).iloc[-1]
    return last.seconds / last.step


def row(overrides: list[str], folder: Path) -> str:
    _, seconds, gigabytes = train("experiment=fast", *overrides, f"run_dir={folder}")
    results, beta = Run(folder).results(), Run(folder).config()["model"].get("beta")
    reconstruction, kl = (results["diagnostics"][key] for key in ("reconstruction", "kl"))
    loss = f"loss {reconstruction + beta * kl:.1f}, " if beta else ""
    return (
        f"{loss}reconstruction {reconstruction:.1f}, KL {kl:.1f}, score {results['scores']['factor_vae_score']:.2f}; "
        f"{seconds:.0f} s = {seconds / published_step():,.0f} published steps, {gigabytes:.2f} GB"
    )


def rows(args: argparse.Namespace) -> None:
    for name in args.only or ROWS:
        overrides, target = ROWS[name]
        print(f"{name} (target: {target}; 2 GB)")
        for seed in args.seeds:
            print(f"  seed {seed}: {row([*overrides, f'seed={seed}'], args.out / f'{name}_seed-{seed}')}", flush=True)


def curves(args: argparse.Namespace) -> None:
    traces, limit, unit = {}, np.inf, published_step()
    for name in dict.fromkeys(["fast", *(args.only or CURVES)]):
        overrides, scheduled = [*CURVES[name], f"data={args.data}", f"seed={args.seeds[0]}"], name.startswith("fast")
        steps = f"steps={args.steps if scheduled else 1_000_000}"
        traces[name] = trace([*overrides, steps], np.inf if scheduled else limit)
        seconds, step, loss = traces[name].iloc[-1]
        limit = seconds if name == "fast" else limit
        took = f"{step:,.0f} steps, {seconds:.0f} s = {seconds / unit:,.0f} published steps"
        print(f"{name}: loss {loss:.1f} after {took}", flush=True)
        table = pd.concat(traces, names=["recipe", None]).droplevel(1).round(1)
        table.to_csv(args.out / f"{args.data}.csv")
    plot(table, args.data).savefig(args.out / f"{args.data}.png", dpi=110)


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
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("section", choices=["rows", "curves"])
    parser.add_argument("--only", nargs="+", choices=[*ROWS, *CURVES])
    parser.add_argument("--seeds", nargs="+", type=int, default=[5, 6, 7], help="curves use the first")
    parser.add_argument("--data", default="dsprites", help="for curves")
    parser.add_argument("--steps", type=int, default=4000, help="of the fast recipe, for curves")
    parser.add_argument("--out", type=Path, default=Path(time.strftime("runs/benchmark-%Y%m%d-%H%M%S")))
    args = parser.parse_args()
    section, names = {"rows": (rows, ROWS), "curves": (curves, CURVES)}[args.section]
    if not set(args.only or []) <= set(names):
        parser.error(f"the {args.section} are {', '.join(names)}")
    args.out.mkdir(parents=True, exist_ok=True)
    section(args)
    print(f"Kept in {args.out}")


if __name__ == "__main__":
    main()
