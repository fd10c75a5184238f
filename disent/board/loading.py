"""A run's checkpoint as an `Explorer`. Opening a folder of strangers' runs must import nothing and fetch nothing."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from disent.board.examples import BLOCK, Examples
from disent.board.explorer import Explorer
from disent.data import Dataset
from disent.data.files.public import PublicDataset
from disent.data.torch_dataset import build_dataset
from disent.errors import DisentError
from disent.evaluation import encoders
from disent.evaluation.pool import Pool
from disent.metrics import make_sample
from disent.models import Encoding
from disent.runs import checkpoints
from disent.runs.folder import Run
from disent.runs.migrations import ADAM
from disent.runs.settings import same_data
from disent.utils.components import resolve

_OWN = re.compile(r"disent\.(models|data)\.[A-Z]\w*")


def open_explorer(run: Run, trusting: bool) -> Explorer:
    """Classes other than disent's own are imported only if `trusting`."""
    if not run.checkpoint.exists():
        raise DisentError("there is no checkpoint yet")
    torch.set_num_threads(1)  # one image gains nothing from more, and a run may be training
    checkpoint = checkpoints.read(run.folder)
    config = checkpoint["config"] = checkpoint["config"] | {"optimizer": ADAM}  # never used, so never imported
    if not trusting:
        _refuse_foreign([config["model"], config["network"]])
    model = checkpoints.restore(checkpoint).eval()
    try:
        examples = Examples(_dataset(config["data"], trusting))
    except (DisentError, OSError) as error:
        if not run.codes_file.exists():
            raise
        codes, kl = run.codes()
        pool = Pool(model.latent_space, Encoding(torch.from_numpy(codes)))
        pool.kl = kl
        note = f"it starts from its saved codes, with no images: {error}"
        return Explorer(model, pool, _recorded(run, run.results()["step"]).get("information"), note=note)

    with encoders.frozen(model):
        blocks = (examples.block(start // BLOCK)[1] for start in range(0, len(examples.items), BLOCK))
        pool = Pool(model.latent_space, encoders.concatenate(encoders.infer(model, images) for images in blocks))
    recorded, dataset = _recorded(run, model.step), examples.dataset
    if recorded:  # the sliders then say what the pictures say
        pool.kl = np.array(recorded["diagnostics"]["kl_per_latent"], dtype=float)
    information = recorded.get("information")
    if not information and dataset.factor_names and config["metrics"]:
        labels = {"factor_names": dataset.factor_names, "kinds": dataset.kinds, "exclude": config["scoring"]["exclude"]}
        sample = make_sample(codes=pool.codes, factors=dataset.factors(examples.items), **labels)
        information = {"factors": sample.factor_names, "shares": sample.mutual_information / sample.entropies}
    return Explorer(model, pool, information, examples)


def _dataset(spec: Mapping[str, Any], trusting: bool) -> Dataset:
    if not trusting:
        _refuse_foreign(spec)
    kind = resolve("data", spec, torch.utils.data.Dataset)
    if issubclass(kind, PublicDataset) and spec.get("path") is None:
        published = kind.files[spec.get("variant") or next(iter(kind.files))]
        if not published.place(spec.get("cache_dir")).is_file():
            raise DisentError(f"{kind.title} has not been downloaded to this machine")
    dataset = build_dataset(spec)
    if not same_data(spec.get("fingerprint"), dataset.fingerprint()):
        raise DisentError("the data's images or factors have changed since the run")
    return dataset


def _recorded(run: Run, step: int) -> dict[str, Any]:
    return next((entry for entry in run.history() if entry["step"] == step), {})


def _refuse_foreign(spec: Any) -> None:
    if foreign := [target for target in _targets(spec) if not _OWN.fullmatch(target)]:
        raise DisentError(
            f"{foreign[0]} is not one of disent's classes. If you trust this run, start disent board with "
            "--config-dir DIR (or tensorboard with --disent_config_dir DIR)"
        )


def _targets(node: Any) -> Iterator[str]:
    if isinstance(node, Mapping):
        yield from [str(node["_target_"])] if "_target_" in node else []
        node = list(node.values())
    for item in node if isinstance(node, list | tuple) else []:
        yield from _targets(item)
