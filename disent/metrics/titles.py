"""A score's title, meaning and direction by its key, and the order in which scores are shown."""

from collections.abc import Iterable, Mapping
from typing import Any

from disent.metrics.base import UNBOUNDED, About
from disent.metrics.registry import built_in

Recorded = Mapping[str, Mapping[str, Any]] | None  # the `about` of a report or of a run's results

HEADLINES = ("mig", "dci_disentanglement", "factor_vae_score")
TRAINING_METRICS = ("beta_vae", "factor_vae", "mig", "dci", "mcc", "r2")  # a run's, by default
WITHDRAWN = ("purity", "purity_coverage")  # older runs hold these scores, which could rank a hash above the truth


def _diagnostic(title: str, meaning: str, higher_is_better: bool = True) -> About:
    return About(title, meaning, UNBOUNDED, None, None, higher_is_better)


_KNOWN = {key: metric.about[key] for metric in built_in().values() for key in metric.keys} | {
    "mig_aligned": About("MIG (axes solved)", "what would MIG be after `disent align`?"),
    "reconstruction": _diagnostic("Reconstruction error (nats)", "how far are the outputs from the images?", False),
    "reconstruction_seen": _diagnostic("Error on seen images (nats)", "and from images that training saw?", False),
    "explained": _diagnostic("Variance explained", "how much of the pixels' variance is reconstructed?"),
    "explained_pca": _diagnostic("Variance explained by PCA", "how much does PCA reconstruct with as many codes?"),
    "udr": _diagnostic("UDR", "do other seeds find the same latents?"),
    "kl": _diagnostic("KL (nats)", "how much do the latents say about an image?"),
    "total_correlation": _diagnostic("Total correlation (nats)", "how much do the latents overlap?", False),
    "active": _diagnostic("Active latents", "how many latents are in use?"),
}


def about(key: str, recorded: Recorded = None) -> About:
    """What is known of a score or a diagnostic. A user's own is looked up in `recorded`, or titled by its key.

    >>> about("mig").title, about("unfairness").higher_is_better, about("factor_vae_score").chance_level(5)
    ('MIG', False, 0.2)
    >>> about("mine").title, about("mine", {"mine": {"title": "My score"}}).title
    ('mine', 'My score')
    """
    stored, known = (recorded or {}).get(key) or {}, _KNOWN.get(key)
    owner = stored.get("metric")
    if known and (owner is None or owner in built_in()):  # a user's metric may reuse a built-in key
        return known
    title, meaning = str(stored.get("title") or key), str(stored.get("meaning") or "")
    return About(title, meaning, UNBOUNDED, None, None, bool(stored.get("higher_is_better", True)))


def in_order(keys: Iterable[str]) -> list[str]:
    """The headline scores, then the others as they came.

    >>> in_order(["r2", "factor_vae_score", "mig", "irs"])
    ['mig', 'factor_vae_score', 'r2', 'irs']
    """
    return sorted(keys, key=lambda key: (*HEADLINES, key).index(key))
