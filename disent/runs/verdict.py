"""Whether a model reconstructs its images well enough for its latents to mean something, in plain words."""

import math
from collections.abc import Mapping
from typing import Any

from disent.runs.results import Diagnostics
from disent.utils.text import printable

_LITTLE = 0.6  # of the variance
_LITTLE_FOR_POSE = 0.9  # it draws what suits it almost exactly, and gets 0.8 by drawing two objects as a pair of discs


def explains_nothing(explained: float) -> bool:
    """Whether a model draws no better than the mean image, so that its latents are of no use whatever their KL."""
    return round(explained, 2) <= 0


def reconstruction_summary(found: Diagnostics) -> str:
    latents = len(found.kl_per_latent)
    used = f"{found.active} of its {latents} latents {'is' if found.active == 1 else 'are'} in use."
    if explains_nothing(found.explained):
        used = "Its latents are of no use yet."
    for name, one in found.conditions.items():
        if not math.isnan(one.predicted):
            how = f"{one.predicted:.1%} of the time, and {one.chance:.1%} by chance"
            how = how if one.measure == "accuracy" else f"with an R² of {one.predicted:z.2f}, and 0 by chance"
            used += f" The codes predict {printable(name)} {how}."
    if math.isnan(found.explained):
        return used
    images = "held-out images" if found.explained_on == "held_out" else "the training images"
    return (
        f"The model reconstructs {found.explained:z.0%} of the variance of {images}; PCA with {latents} components "
        f"gets {found.explained_pca:z.0%}. {used}"
    )


def reconstruction_warning(found: Diagnostics, config: Mapping[str, Any]) -> str | None:
    """With what to try next, if the model does worse than PCA or explains little."""
    network, data = (str(config.get(part, {}).get("_target_")).rpartition(".")[2] for part in ("network", "data"))
    if round(found.explained, 2) < round(found.explained_pca, 2):
        fault = "The model reconstructs worse than PCA, so its latents miss some of what varies"
    elif round(found.explained, 2) < (_LITTLE_FOR_POSE if network == "Pose" else _LITTLE):
        fault = f"{1 - found.explained:.0%} of the variance is unexplained: unless it is noise, the latents miss it"
    else:
        return None
    return f"{fault}. {_advice(network, data)}"


def _advice(network: str, data: str) -> str:
    if network == "Palette":
        lower = "" if "Sprites" in data else " Otherwise try more steps or network.latents, or a lower model.beta."
        return f"This recipe suits whole scenes: for a small object that moves about, use experiment=fast.{lower}"
    if "Sprites" in data:
        return "Try more steps, or a lower weight on the regularizer, such as model.beta."
    suits = "The pose model suits one rigid object on a plain background. " if network == "Pose" else ""
    return f"{suits}Try experiment=images, which is made for scenes and real images."
