"""A config as the settings that tell runs apart, and short labels made of those that differ."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from disent.runs.settings import ADDED
from disent.runs.settings import settings as deciding
from disent.runs.title import WEIGHTS, data_title
from disent.utils.text import printable

NAMES = ("model.name", "network.name", "data.title", "optimizer.name")
MODEL = ("model.name", *WEIGHTS)
ORIGIN = "origin.how"  # of a run that began from another's weights: "aligned" or "trained further"
# Runs that differ only in these are seeds of one setting.
POOLED = ("seed", "metrics", "scoring.audit")
# These follow from the names unless overridden, so a label has them only where equal names have different values.
IMPLIED = ("model.discriminator_", "data.style", "optimizer.")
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


@dataclass(frozen=True)
class Ramp:
    """A schedule as one value. `span` is in shares of the run, so runs of any length can have the same one."""

    shape: str
    span: str

    def __str__(self) -> str:
        return f"{self.shape} {self.span}"


Value = float | str | Ramp
Settings = dict[str, Value]


def read_settings(config: Mapping[str, Any]) -> Settings:
    """
    >>> beta = {"schedule": "linear", "start": 100, "end": 4, "until": 0.7, "steps": 50}
    >>> {key: show(value) for key, value in read_settings({"model": {"beta": beta}, "steps": 100, "seed": 1}).items()}
    {'model.beta': '100→4 linear until 35%', 'steps': '100'}
    """
    flat = deciding(_fold_schedules(config, config.get("steps")))
    if flat.get("model.name") == "vae":
        flat.setdefault("model.beta", 1)
    if "data.name" in flat:
        flat["data.title"] = data_title(config)
    # The network's discriminator matters only to a model that has copied it into its own options.
    return {
        printable(key): as_value(value)
        for key, value in flat.items()
        if key not in POOLED and not key.startswith("network.discriminator.")
    }


def spell_out_defaults(several: Sequence[Settings]) -> None:
    """A newer key's default is left out, so that older runs pool. Put it back where a like run has another value."""
    for key, default in ADDED.items():
        owner = f"{key.partition('.')[0]}.name"
        owners = {settings.get(owner) for settings in several if key in settings}
        for settings in several:
            if settings.get(owner) in owners:
                settings.setdefault(key, as_value(default))


def as_value(value: Any) -> Value:
    if isinstance(value, Ramp):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**53:
        return float(value)  # 4 and 4.0 are one setting
    return printable(value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False))


def show(value: Value | None) -> str:
    return "unset" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def short_name(key: str) -> str:
    """
    >>> [short_name(key) for key in ("model.beta", "network.name", "network.latents", "scoring.seed")]
    ['β', 'network', 'latents', 'scoring.seed']
    """
    if key in (*NAMES, ORIGIN):
        return key.partition(".")[0]
    return WEIGHTS.get(key) or key.removeprefix("model.").removeprefix("network.")


def _fold_schedules(node: Any, steps: Any) -> Any:
    if not isinstance(node, Mapping):
        return node
    if not {"schedule", "start", "end"} <= node.keys():
        return {key: _fold_schedules(value, steps) for key, value in node.items()}
    if node["start"] == node["end"]:
        return node["start"]
    stretch = node.get("steps", steps) / steps if steps else 1  # below 1 in a run that was extended
    after, until = (f"{100 * stretch * node.get(key, usual):.4g}%" for key, usual in [("after", 0), ("until", 1)])
    shape = f"{show(as_value(node['start']))}→{show(as_value(node['end']))} {printable(node['schedule'])}"
    return Ramp(shape, f"until {until}" if after == "0%" else f"from {after} until {until}")


class Labeller:
    """Names each of a study's distinct settings by what sets it apart."""

    def __init__(self, distinct: Sequence[Settings]) -> None:
        families = defaultdict(list)
        for settings in distinct:
            families[tuple(map(settings.get, NAMES))].append(settings)
        self._overridden = {key for family in families.values() for key in differing(family)}
        self.keys = _label_keys(distinct, list(families.values()))  # in the labels' order
        self.usual: Settings = {}  # values that most settings have, and that labels leave out
        if self.keys and self.keys[0] in MODEL:  # or the usual setting would have no label
            for key in self.keys:
                [(value, times)] = Counter(settings.get(key) for settings in distinct).most_common(1)
                if key not in (*MODEL, ORIGIN) and value is not None and 2 * times > len(distinct):
                    self.usual[key] = value
        ramps = {(key, value) for settings in distinct for key, value in settings.items() if isinstance(value, Ramp)}
        self._shapes = Counter((key, ramp.shape) for key, ramp in ramps)

    def label(self, settings: Settings, without: str | None = None) -> str:
        parts = []
        for key in self.keys:
            value = settings.get(key)
            if key == without or (value is None and key not in self.usual) or value == self.usual.get(key):
                continue
            if value is None and key not in self._overridden:  # not an option of this model, network or data
                continue
            text = value.shape if isinstance(value, Ramp) and self._shapes[key, value.shape] == 1 else show(value)
            parts.append(text if key == "model.name" else f"{short_name(key)}={text}")
        return " ".join(parts)

    def order(self, settings: Settings) -> list[tuple[int, float, str]]:
        """A sort key: the plain VAE first, then by name, and numbers by size."""
        values = [settings.get(key) for key in self.keys]
        return [(1, v, "") if isinstance(v, float) else (0 if v in ("vae", None) else 2, 0, str(v)) for v in values]


def _label_keys(distinct: Sequence[Settings], families: list[list[Settings]]) -> list[str]:
    """The keys that a reader would ask about, and then as few others as keep the labels apart."""
    present = all_keys(distinct)
    several_models = len({settings.get("model.name") for settings in distinct}) > 1

    def telling(key: str) -> bool:
        if key in MODEL and (several_models or len(distinct) == 1):
            return True
        if key == ORIGIN:
            return key in differing(distinct)
        if key in NAMES:
            return conflicting(distinct, key)
        if key.endswith(("._target_", ".fingerprint", "data.name")) or key.startswith(
            ("scored.", "origin.", "data.path")
        ):
            return False
        return any(conflicting(among, key) for among in (families if key.startswith(IMPLIED) else [distinct]))

    def apart(keys: list[str]) -> int:
        return len({tuple(map(settings.get, keys)) for settings in distinct})

    keys = [key for key in dict.fromkeys([*MODEL, *NAMES, ORIGIN, *present]) if key in present and telling(key)]
    for key in present:
        if apart([*keys, key]) > apart(keys):
            keys.append(key)
    return keys


def conflicting(several: Sequence[Settings], key: str) -> bool:
    """Whether those that have the key give it more than one value."""
    return len({settings[key] for settings in several if key in settings}) > 1


def all_keys(several: Sequence[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for one in several for key in one))


def differing(several: Sequence[Settings]) -> list[str]:
    """The keys that have more than one value, or that only some have."""
    return [key for key in all_keys(several) if len({settings.get(key) for settings in several}) > 1]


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
