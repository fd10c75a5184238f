"""Run folders as training writes them, without training."""

import numpy as np

from disent.reports.datasets import split_studies
from disent.reports.records import load_records
from disent.runs.folder import Run
from disent.runs.traversals import Traversal, write_traversals
from disent.utils.files import make_folder

FALLING = {"schedule": "linear", "start": 100, "end": 4, "until": 0.7, "steps": 100}


def model(name="beta_vae", **options):
    return {"name": name, "_target_": f"disent.models.{name}", "likelihood": "bernoulli", **options}


def config(seed=0, beta=4, **changes):
    return {
        "seed": seed,
        "steps": 100,
        "lr": 0.001,
        "val_every": 50,
        "metrics": ["mig"],
        "scoring": {"train_rows": 1000, "seed": 0, "audit": True},
        "data": {"name": "dsprites", "_target_": "disent.data.DSprites", "correlate": []},
        "network": {"name": "small", "_target_": "disent.models.Small", "latents": 10, "discriminator": {"width": 256}},
        "model": model(beta=beta),
        **changes,
    }


def write_run(folder, scores=None, results=None, **changes):
    """A finished run with a config and results only."""
    run, settings = Run(make_folder(folder)), config(**changes)
    run.write_config(settings)
    finished = {"status": "finished", "step": settings["steps"], "scores": {"mig": 0.2} if scores is None else scores}
    run.update_results(**finished | (results or {}))
    return run


def write_seeds(folder, scores, **changes):
    """A run for each seed, from lists of scores by key."""
    rows = [dict(zip(scores, row, strict=True)) for row in zip(*scores.values(), strict=True)]
    return [write_run(folder / f"seed-{seed}", row, seed=seed, **changes) for seed, row in enumerate(rows)]


def furnish(run, codes=None):
    """Add diagnostics, an audit, a history, codes, and traversals whose grey level is the seed."""
    seed, scores = run.config()["seed"], run.results()["scores"]
    diagnostics = {"reconstruction": 50.0 + seed, "kl": 10.0 - seed, "active": 3, "kl_per_latent": [5.0, 5.0]}
    finding = {"kind": "mixed_codes", "metrics": ["mig"], "message": "z0 depends on x and y."}
    run.update_results(diagnostics=diagnostics, audit={"chance": dict.fromkeys(scores, 0.01), "findings": [finding]})
    run.write_history([{"step": step, "scores": scores, "diagnostics": diagnostics} for step in (50, 100)])
    run.write_codes(np.random.default_rng(seed).normal(size=(200, 2)) if codes is None else codes, np.ones(2))
    tiles = np.full((9, 1, 8, 8), seed / 255)
    write_traversals(run, [Traversal("z0", "~ scale", tiles), Traversal("z1", "", tiles)])
    return run


def study_of(folder):
    [study] = split_studies(load_records([folder]))
    return study
