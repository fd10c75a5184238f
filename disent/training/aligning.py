"""`disent.align`. The command of that name only passes its flags on."""

import os
from pathlib import Path
from typing import Any

from disent.data import Dataset
from disent.data.torch_dataset import as_dataset
from disent.errors import DisentError
from disent.evaluation.aligning import align_model
from disent.evaluation.opening import OpenRun, open_run
from disent.models import VAE
from disent.models.aligning import Aligned
from disent.runs.folder import Run
from disent.training.deriving import derive_run
from disent.training.describing import describe
from disent.utils.hardware import torch_threads


def align(
    model: Any,
    data: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    independence: bool = True,
    kinds: bool = False,
    likelihood: str | None = None,
    data_path: str | os.PathLike[str] | None = None,
    device: str | None = None,
    config_dir: str | os.PathLike[str] | None = None,
) -> VAE | Aligned:
    """Solve for the latent axes of a run, its folder or checkpoint, or any model with `encode` and `decode`.

    It returns a model on the new axes, which decodes the same images, and leaves the original as it was. Print its
    `alignment` to see how much the criterion fell, and which pairs of latents were merged. No labels are used.

    A run brings its own `data`, and with `out` is also written there as a new run. `independence=False` leaves out the
    term that assumes independent factors. `kinds=True` also turns latents that lie on several rings into a kind and an
    angle, which changes the images a little. `likelihood` is that of your own model's loss: gaussian (the default), or
    bernoulli if `decode` returns probabilities. `data_path` is where a run's images are now, if they have moved.
    """
    opened = open_run(model, config_dir, device, data_path=data_path)
    dataset = opened.dataset() if data is None else as_dataset(data)
    if out is not None:
        _check_derivable(opened, None if data is None else dataset, Path(out))
    with torch_threads(opened.threads):
        aligned = align_model(opened.model, dataset, independence, kinds, likelihood)
        if out is not None:
            assert isinstance(aligned, VAE)
            how = "aligned" + " with kinds" * kinds + " without independence" * (not independence)
            derive_run(opened, aligned, opened.evaluator(dataset), Path(out), how, {})
    return aligned


def _check_derivable(opened: OpenRun, given: Dataset | None, out: Path) -> None:
    if opened.run is None:
        raise DisentError("a new run can be made from a run's folder, but not from a model or a checkpoint alone")
    if not isinstance(opened.model, VAE):
        opened.model.make_alignable()  # says why it cannot be
    if out.resolve().is_relative_to(opened.run.folder.resolve()):
        raise DisentError(f"{out} is in the run's own folder, which aligning leaves untouched: choose one beside it")
    if Run(out).exists():
        raise DisentError(f"{out} already holds a run: choose a new folder")
    if given is not None:
        own, other = ((describe(opened.model, one), one.fingerprint()) for one in (opened.dataset(), given))
        if own != other:
            raise DisentError("a new run keeps its parent's data, and the data given is not that: leave out data=")
