"""What a model has learnt, as picture files: file name -> content."""

import numpy as np
import torch

from disent.evaluation.evaluator import Evaluator, Pool, frozen
from disent.metrics import make_sample
from disent.metrics.udr import MIN_KL
from disent.models import VAE
from disent.plots.grids import Label, animation, encode, grid
from disent.plots.matrices import heat_map

_FRAMES = 17  # the grid shows every second one
_EXAMPLES = 10
_NAMED_SHARE = 0.15  # of a factor's entropy: a latent that holds less of every factor gets no factor's name


def draw_pictures(model: VAE, evaluator: Evaluator, pool: Pool, image: int = 0) -> dict[str, bytes]:
    """`image` says which of the dataset's examples the traversals start from."""
    dataset, rng = evaluator.dataset, np.random.default_rng(0)
    items = dataset.examples(max(_EXAMPLES, image + 1))
    examples = dataset.images(items[[*range(_EXAMPLES), image]], rng, model.device)
    with frozen(model):
        codes = model.encode(examples)
        walks = _traverse(model, codes[min(image, _EXAMPLES)], pool)
        pairs = torch.stack([examples, model.decode(codes)])[:, :_EXAMPLES]
        samples = model.decode(rng.standard_normal((3 * _EXAMPLES, model.network.latents)))

    pictures, names = {}, [""] * model.network.latents
    if evaluator.metrics:
        sample = make_sample(**evaluator.inputs(pool))
        shares = sample.mutual_information / sample.entropies  # (latents, factors)
        names = [f"~ {sample.factor_names[row.argmax()]}" if row.max() >= _NAMED_SHARE else "" for row in shares]
        title = "Mutual information / the factor's entropy"
        pictures["heat_map.png"] = encode(heat_map(shares, sample.code_names, sample.factor_names, title))

    assert pool.kl is not None
    labels = [
        Label([f"z{latent}  KL {kl:.2f}", name if kl > MIN_KL else "inactive"], faint=kl <= MIN_KL)
        for latent, (kl, name) in enumerate(zip(pool.kl, names, strict=True))
    ]
    caption = f"Step {model.step:,}. Each row moves one latent from low to high."
    return pictures | {
        "grid.png": encode(grid(walks[:, ::2], labels, caption)),
        "animation.gif": encode(animation(walks, labels)),
        "reconstructions.png": encode(grid(pairs, [Label(["image"]), Label(["decoded"])])),
        "samples.png": encode(grid(samples.unflatten(0, (3, _EXAMPLES)), caption="Decoded from the prior")),
    }


def _traverse(model: VAE, code: torch.Tensor, pool: Pool) -> torch.Tensor:
    """(latents, frames, channels, height, width), each latent over the middle 95% of what the decoder has seen."""
    assert pool.posterior is not None
    mean, std = pool.codes, (0.5 * pool.posterior.log_var).exp().numpy()
    low, high = np.quantile(mean + std * np.random.default_rng(0).standard_normal(mean.shape), [0.025, 0.975], axis=0)
    latents = np.arange(len(code))
    codes = np.tile(code.cpu().numpy(), (len(code), _FRAMES, 1))
    codes[latents, :, latents] = np.linspace(low, high, _FRAMES, axis=1)
    return model.decode(codes.reshape(-1, len(code))).unflatten(0, (len(code), _FRAMES))
