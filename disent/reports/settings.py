"""A config as the settings that tell runs apart, and short labels made of those that differ."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from disent.reports.text import without_folders
from disent.runs.settings import settings as deciding
from disent.runs.title import WEIGHTS, data_title, is_aligned
from disent.utils.text import printable

NAMES = ("model.name", "network.name", "data.title", "optimizer.name")
MODEL = ("model.name", *WEIGHTS)
ORIGIN = "origin.how"  # of a run that began from another's weights, such as "trained further"
ALIGNED, STOPPED = "aligned", "stopped_early"  # only runs that are have these
NOTES = (ORIGIN, ALIGNED, STOPPED)  # a label always ends with these, in brackets
# Settings that share these are one method at several weights. Pins and conditions are a method's use of the data.
METHOD = ("model.name", ORIGIN, ALIGNED, "data.pin", "data.pin_labels", "data.condition")
# Runs that differ only in these are seeds of one setting.
POOLED = ("seed", "metrics", "scoring.audit")
# These follow from the names unless overridden, so a label has them only where equal names have different values.
IMPLIED = ("model.discriminator_", "data.style", "optimizer.")
_UNSAID = ("scored.", "origin.", "data.name", "data.path", "model.align")  # unless nothing else parts two labels
_PARTS = re.compile(r" (?=[\w.]+=|\()")  # of a label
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

    start: "Value"
    end: "Value"
    schedule: str
    span: str

    @property
    def shape(self) -> str:
        return f"{show(self.start)}→{show(self.end)} {self.schedule}"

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
    if flat.get("data.fingerprint"):  # then the same files in another folder are the same data
        flat |= {k: without_folders(v) for k, v in flat.items() if k.startswith("data.") and isinstance(v, str)}
    if is_aligned(config):
        flat[ALIGNED] = True
    # The network's discriminator matters only to a model that has copied it into its own options.
    return {
        printable(key): as_value(value)
        for key, value in flat.items()
        if key not in POOLED and not key.startswith("network.discriminator.")
    }


def as_value(value: Any) -> Value:
    if isinstance(value, Ramp):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**53:
        return float(value)  # 4 and 4.0 are one setting
    return printable(value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False))


def show(value: Value | None) -> str:
    return "unset" if value is None else f"{value:.12g}" if isinstance(value, float) else without_folders(str(value))


def short_name(key: str) -> str:
    """
    >>> [short_name(key) for key in ("model.beta", "network.name", "network.latents", "scoring.seed")]
    ['β', 'network', 'latents', 'scoring.seed']
    """
    if key in NAMES:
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
    span = f"until {until}" if after == "0%" else f"from {after} until {until}"
    return Ramp(as_value(node["start"]), as_value(node["end"]), printable(node["schedule"]), span)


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
                if key not in (*MODEL, *NOTES) and value is not None and 2 * times > len(distinct):
                    self.usual[key] = value
        ramps = {(key, value) for settings in distinct for key, value in settings.items() if isinstance(value, Ramp)}
        self._shapes = Counter((key, ramp.shape) for key, ramp in ramps)

    def label(self, settings: Settings, without: str | None = None) -> str:
        def named(key: str) -> bool:
            if key not in settings:  # as a rule, it is not an option of this model, network or data
                return key in self.usual and key in self._overridden
            return key != without and settings[key] != self.usual.get(key)

        return self.spell(settings, [*filter(named, self.keys)])

    def spell(self, settings: Settings, keys: Sequence[str]) -> str:
        """Such as "beta_vae β=4 (aligned)"."""
        parts = []
        for key in (key for key in keys if key not in NOTES):
            value = settings.get(key)
            text = value.shape if isinstance(value, Ramp) and self._shapes[key, value.shape] == 1 else show(value)
            parts.append(text if key == "model.name" else f"{short_name(key)}={text}")
        how = show(settings[ORIGIN]) if ORIGIN in keys else ""
        words = {
            ALIGNED: "" if "aligned" in how else "aligned",
            ORIGIN: "aligned afterwards" if how == "aligned" else how,
            STOPPED: "stopped early",
        }
        notes = ", ".join(word for key, word in words.items() if word and key in keys)
        return " ".join([*parts, f"({notes})"] if notes else parts)

    def order(self, settings: Settings, keys: Sequence[str] = ()) -> list[tuple[int, float, str]]:
        """A sort key: the plain VAE first, then by name, and numbers by size."""

        def place(value: Value | None) -> tuple[int, float, str]:
            number = value.end if isinstance(value, Ramp) else value
            if isinstance(number, float):
                return 1, number, str(value)
            return 0 if value in ("vae", None) else 2, 0, str(value)

        return [place(settings.get(key)) for key in keys or self.keys]


def _label_keys(distinct: Sequence[Settings], families: list[list[Settings]]) -> list[str]:
    """The keys that a reader would ask about, and then as few others as keep the labels apart."""
    present = all_keys(distinct)
    several_models = len({settings.get("model.name") for settings in distinct}) > 1
    name_models = several_models or len(distinct) == 1 or any(key in present for key in NOTES)

    def telling(key: str) -> bool:
        if key in NOTES or (key in MODEL and name_models):
            return True
        if key in NAMES:
            return conflicting(distinct, key)
        if key.endswith(("._target_", ".fingerprint")) or key.startswith(_UNSAID):
            return False
        return any(conflicting(among, key) for among in (families if key.startswith(IMPLIED) else [distinct]))

    keys = [key for key in dict.fromkeys([*MODEL, *NAMES, *NOTES, *present]) if key in present and telling(key)]
    return keys_apart(distinct, keys, present)


def keys_apart(several: Sequence[Settings], keys: list[str], others: Sequence[str]) -> list[str]:
    """The `keys`, and each of the `others` that tells more of the settings apart than those before it."""

    def apart(keys: list[str]) -> int:
        return len({tuple(map(settings.get, keys)) for settings in several})

    for key in others:
        if apart([*keys, key]) > apart(keys):
            keys = [*keys, key]
    return keys


def numbered_apart(labels: Sequence[str]) -> list[str]:
    """
    >>> numbered_apart(["a", "b", "a"])
    ['a', 'b', 'a #2']
    """
    places = [1 + labels[:index].count(label) for index, label in enumerate(labels)]
    return [f"{label} #{place}" if place > 1 else label for label, place in zip(labels, places, strict=True)]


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
        rest = [part for part in own if part in shared[tuple(own[:2])] and not part.startswith("(")]
        return " ".join(part for part in own if part not in rest), " ".join(rest)

    return {label: split(own) for label, own in parts.items()}


def setting_title(label: str) -> str:
    """
    >>> setting_title("beta_vae β=4 lr=0.001 (aligned)"), setting_title("my_model γ=9→1 linear")
    ('β-VAE, β = 4, lr = 0.001 (aligned)', 'my_model, γ = 9→1 linear')
    """
    model, *rest = _PARTS.split(label)
    parts = [re.sub(r"^([\w.]+)=", r"\1 = ", part) for part in [_MODELS.get(model, model), *rest]]
    return ", ".join(parts).replace(", (", " (")
