"""The peer's side of training.py. It has our import name, so it runs here, in a process of its own.

    peer.py FOLDER train STEPS THREADS WORKERS
    peer.py FOLDER score SHARE

FOLDER, which is also the PYTHONPATH, holds the peer's package and images.npy, our dSprites as bytes.
One JSON object is printed.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import sklearn.ensemble
import torch
from disent.dataset import DisentDataset
from disent.dataset.data import ArrayGroundTruthData
from disent.dataset.transform import ToImgTensorF32
from disent.frameworks.vae import BetaVae
from disent.model import AutoEncoder
from disent.model.ae import DecoderConv64, EncoderConv64

from disent import metrics

FOLDER = Path(sys.argv[1])
WARM_UP = 10


def parts() -> tuple[Any, Any]:
    """Its quickest source of images, an array in memory, and its β-VAE with torch's fused Adam."""
    images = np.load(FOLDER / "images.npy")
    data = ArrayGroundTruthData(images, ("shape", "scale", "orientation", "x", "y"), (3, 6, 40, 32, 32))
    network = AutoEncoder(EncoderConv64((1, 64, 64), 10, z_multiplier=2), DecoderConv64((1, 64, 64), 10))
    adam = {"lr": 1e-4, "fused": True}
    config = BetaVae.cfg(optimizer="adam", optimizer_kwargs=adam, beta=4, recon_loss="bce", loss_reduction="mean_sum")
    return DisentDataset(data, transform=ToImgTensorF32()), BetaVae(network, cfg=config)


def train(steps: int, threads: int, workers: int) -> dict[str, float]:
    torch.set_num_threads(threads)
    dataset, model = parts()
    times: list[float] = []
    clock = lightning.pytorch.callbacks.LambdaCallback(on_train_batch_end=lambda *_: times.append(time.perf_counter()))
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    trainer = lightning.Trainer(accelerator="cpu", max_steps=WARM_UP + steps, callbacks=[clock], **quiet)
    trainer.fit(model, torch.utils.data.DataLoader(dataset, 64, shuffle=True, num_workers=workers))
    return {"step": (times[-1] - times[WARM_UP - 1]) / steps}


def score(share: float) -> dict[str, float]:
    """Seconds for each metric. With a share below 1, that share of the votes and boosting stages is run and scaled."""
    dataset, model = parts()
    boosting, fitting = sklearn.ensemble.GradientBoostingClassifier, []

    class Boosting(boosting):
        def fit(self, *args: Any) -> Any:
            began = time.perf_counter()
            super().fit(*args)
            fitting.append(time.perf_counter() - began)
            return self

    sklearn.ensemble.GradientBoostingClassifier = partial(Boosting, n_estimators=round(100 * share))

    def timed(metric: Any, **options: int) -> float:
        began = time.perf_counter()
        with torch.no_grad():
            metric(dataset, model.eval().encode, batch_size=64, **options)
        return time.perf_counter() - began

    sizes = {"num_train": 10_000, "num_eval": 5_000, "num_variance_estimate": 10_000}
    return {
        "factor_vae": timed(metrics.metric_factor_vae, **{key: round(n * share) for key, n in sizes.items()}) / share,
        "mig": timed(metrics.metric_mig),
        "dci": timed(metrics.metric_dci) + sum(fitting) * (1 / share - 1),
        "sap": timed(metrics.metric_sap),
    }


if __name__ == "__main__":
    print(json.dumps(train(*map(int, sys.argv[3:])) if sys.argv[2] == "train" else score(float(sys.argv[3]))))
