"""Which numeric settings were swept, and the lines that settings form along each."""

from collections import defaultdict
from dataclasses import dataclass

from disent.reports.settings import WEIGHTS, Settings, short_name
from disent.reports.study import Group, Study

MOST_LINES = 6


@dataclass(frozen=True)
class Axis:
    key: str
    lines: dict[str, list[tuple[float, Group]]]  # by label; along a line only `key` changes, and it rises

    @property
    def name(self) -> str:
        return short_name(self.key)

    @property
    def groups(self) -> list[Group]:
        return [group for line in self.lines.values() for _, group in line]

    @property
    def ticks(self) -> list[float]:
        return sorted({x for line in self.lines.values() for x, _ in line})


def swept_axes(study: Study) -> list[Axis]:
    """The axes that few enough lines run along: the models' weights first, and then those with the most values."""
    axes = [_axis(study, key) for key in study.labeller.keys]
    drawable = [axis for axis in axes if 0 < len(axis.lines) <= MOST_LINES]
    return sorted(drawable, key=lambda axis: (axis.key not in WEIGHTS, -len(axis.ticks)))


def score_axes(study: Study) -> list[Axis | None]:
    """What scores are plotted by: the swept number that holds every run, or else setting (None) and the long axes."""
    axes = swept_axes(study)
    whole: list[Axis | None] = [axis for axis in axes if len(axis.groups) == len(study.groups)]
    return whole[:1] or [None, *[axis for axis in axes if len(axis.ticks) > 2][:2]]


def _axis(study: Study, key: str) -> Axis:
    others = [other for other in study.labeller.keys if other != key]
    lines = defaultdict(list)
    for group in study.groups:
        if isinstance(x := group.settings.get(key), float):
            settings = _as_beta_vae(group.settings) if key == "model.beta" else group.settings
            lines[tuple(map(settings.get, others))].append((x, group))
    swept = [sorted(line, key=lambda point: point[0]) for line in lines.values() if len({x for x, _ in line}) > 1]
    unnamed = "the rest" if len(swept) > 1 else ""
    return Axis(key, {study.labeller.label(line[-1][1].settings, without=key) or unnamed: line for line in swept})


def _as_beta_vae(settings: Settings) -> Settings:
    return settings | {"model.name": "beta_vae"} if settings.get("model.name") == "vae" else settings
