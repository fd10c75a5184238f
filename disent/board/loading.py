"""A run's checkpoint as an `Explorer`. Opening a folder of strangers' runs must import nothing and fetch nothing."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from disent.board.examples import Examples
from disent.board.explorer import Explorer
from disent.board.validations import given_names
from disent.errors import DisentError
from disent.evaluation import encoders
from disent.evaluation.opening import open_run
from disent.evaluation.pool import Pool
from disent.metrics import attribute, make_sample
from disent.metrics.inputs.limits import TooFewLabels
from disent.models import Encoding
from disent.runs.folder import Run
from disent.runs.migrations import same_data
from disent.runs.verdict import explains_nothing


def open_explorer(run: Run, config_dir: str | None) -> Explorer:
    """Classes other than disent's own are imported only if the user names a `config_dir`."""
    if not run.checkpoint.exists():
        raise DisentError("there is no checkpoint yet")
    torch.set_num_threads(1)  # one image gains nothing from more, and a run may be training
    opened = open_run(run, config_dir, trusted=config_dir is not None)
    model, recorded = opened.model, opened.validation()
    names = given_names(run)  # one that fits no latent hides none of the others
    latents = [replace(one, name=names.get(one.name, one.name)) for one in model.latent_space]
    attribution = recorded.attribution.to_dict() if recorded and recorded.attribution else None
    try:
        dataset = opened.dataset(download=False)
        examples = Examples(dataset)
        with encoders.frozen(model):
            encodings = (encoders.infer(model, images) for images in examples.batches(0, examples.mapped))
            pool = Pool(latents, encoders.concatenate(encodings))
    except (DisentError, OSError) as error:
        if not run.codes_file.exists():
            raise
        codes, kl = run.codes()
        pool = Pool(latents, Encoding(torch.from_numpy(codes)))
        pool.kl = kl
        return Explorer(model, pool, attribution, note=f"it starts from its saved codes, with no images: {error}")

    if recorded:  # the sliders then say what the pictures say
        pool.kl = np.array(recorded.diagnostics.kl_per_latent)
    scored = dataset.factor_names and opened.config["metrics"]
    if not attribution and scored and not explains_nothing(run.read_results().diagnostics.explained):
        # It is between validations, or an older run.
        factors: dict[str, Any] = {"factors": examples.mapped_factors(), "factor_names": dataset.factor_names}
        exclude = [*opened.config["scoring"]["exclude"], *dataset.condition]
        with suppress(TooFewLabels):
            sample = make_sample(codes=pool.codes, **factors, kinds=dataset.kinds, exclude=exclude)
            attribution = attribute(sample).to_dict()
    same = same_data(opened.config["data"].get("fingerprint"), dataset.fingerprint())
    return Explorer(model, pool, attribution, examples, "" if same else "the data has changed since it was trained")
