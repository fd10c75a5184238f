"""Scores and models as papers name them. A name that is not here, such as a user's own, stays as it is."""

import re
from collections.abc import Sequence

from disent.metrics import about

_PARTS = re.compile(r" (?=[\w.]+=)")  # of a label
_MODELS = {
    "vae": "VAE",
    "beta_vae": "β-VAE",
    "annealed_vae": "AnnealedVAE",
    "factor_vae": "FactorVAE",
    "beta_tcvae": "β-TCVAE",
    "dip_vae_i": "DIP-VAE-I",
    "dip_vae_ii": "DIP-VAE-II",
    "pose_vae": "PoseVAE",
    "ada_gvae": "Ada-GVAE",
    "joint_vae": "JointVAE",
    "qlae": "QLAE",
    "factorized_support": "Factorised support",
}


def score_title(key: str) -> str:
    return about(key).title


def split_labels(labels: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Each label as its first two parts with whatever else sets it apart from others that begin so, and the rest.

    >>> list(split_labels(["vae β=1 lr=0.1 steps=5", "vae β=1 lr=0.1 steps=9", "vae β=2 lr=0.2"]).values())
    [('vae β=1 steps=5', 'lr=0.1'), ('vae β=1 steps=9', 'lr=0.1'), ('vae β=2', 'lr=0.2')]
    """
    parts = {label: _PARTS.split(label) for label in labels}
    shared: dict[tuple[str, ...], set[str]] = {}
    for own in parts.values():
        shared.setdefault(tuple(own[:2]), set(own[2:])).intersection_update(own)

    def split(own: list[str]) -> tuple[str, str]:
        rest = [part for part in own if part in shared[tuple(own[:2])]]
        return " ".join(part for part in own if part not in rest), " ".join(rest)

    return {label: split(own) for label, own in parts.items()}


def setting_title(label: str) -> str:
    """
    >>> setting_title("beta_vae β=4 lr=0.001"), setting_title("my_model γ=9→1 linear")
    ('β-VAE, β = 4, lr = 0.001', 'my_model, γ = 9→1 linear')
    """
    model, *rest = _PARTS.split(label)
    return ", ".join(re.sub(r"^([\w.]+)=", r"\1 = ", part) for part in [_MODELS.get(model, model), *rest])
