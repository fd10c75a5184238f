"""Whether a model reconstructs its images well enough for its latents to mean something, in plain words."""

import math
from collections.abc import Mapping
from typing import Any

from disent.runs.results import Diagnostics, Leakage, PinCheck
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
    used += "".join(_leakage(name, one) for name, one in found.conditions.items() if not math.isnan(one.predicted))
    used += "".join(f"\n{_pin_summary(name, one)}" for name, one in found.pins.items())
    if math.isnan(found.explained):
        return used
    images = "held-out images" if found.explained_on == "held_out" else "the training images"
    return (
        f"The model reconstructs {found.explained:z.0%} of the variance of {images}; PCA with {latents} components "
        f"gets {found.explained_pca:z.0%}. {used}"
    )


def _pin_summary(name: str, pin: PinCheck) -> str:
    pinned = f"{printable(name)} is pinned by {pin.used:,} labels"
    if math.isnan(pin.holds):
        return f"{pinned}, and too few others are left to check it."
    chance = f", where a constant gets {pin.chance:.2f}" if pin.measure != "correlation" else ""
    return f"{pinned}. On {pin.checked:,} other images its {pin.measure} is {pin.holds:z.2f}{chance}."


def _leakage(name: str, found: Leakage) -> str:
    measure, number = ("an accuracy", "{:.1%}".format) if found.measure == "accuracy" else ("an R²", "{:z.2f}".format)
    said = f" They predict {printable(name)} with {measure} of {number(found.predicted)}"
    said += f", where chance is {number(found.chance)}."
    if math.isnan(found.predicted_by_all):
        return said
    return f"{said} Adding the inactive ones gives {number(found.predicted_by_all)}."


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
