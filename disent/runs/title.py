"""A run in a few words, for its pictures."""

from collections.abc import Iterable, Mapping
from typing import Any

WEIGHTS = {"model.beta": "β", "model.gamma": "γ", "model.weight": "weight", "model.capacity": "capacity"}
LEAD_SCORES = ("mig", "dci_disentanglement", "factor_vae_score", "purity_coverage")


def lead_first(keys: Iterable[str]) -> list[str]:
    """
    >>> lead_first(["r2", "factor_vae_score", "mig", "irs"])
    ['mig', 'factor_vae_score', 'r2', 'irs']
    """
    return sorted(keys, key=lambda key: (*LEAD_SCORES, key).index(key))


def run_title(config: Mapping[str, Any]) -> str:
    """
    >>> model = {"name": "falling_beta", "beta": {"schedule": "linear", "start": 100, "end": 4.0}}
    >>> run_title({"model": model, "data": {"name": "dsprites"}, "seed": 2})
    'falling_beta β=100→4 on dsprites, seed 2'
    """
    model = config["model"]
    weights = [f"{name}={_weight(model[key[6:]])}" for key, name in WEIGHTS.items() if model.get(key[6:]) is not None]
    return f"{' '.join([str(model['name']), *weights])} on {config['data']['name']}, seed {config['seed']}"


def _weight(value: Any) -> str:
    if isinstance(value, Mapping) and "schedule" in value:
        return f"{_weight(value['start'])}→{_weight(value['end'])}"
    return f"{value:g}" if isinstance(value, float) else str(value)
