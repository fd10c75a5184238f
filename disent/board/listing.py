"""The runs as the tab lists them: ordered and labelled by what differs, with those that it opens on."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from disent.board.catalogue import MOST_CHOSEN, Catalogue, Entry, model_version, version
from disent.reports.settings import Labeller, Settings, setting_title, short_name, show
from disent.runs.title import WEIGHTS
from disent.utils.text import printable

_FIRST_SETTINGS, _FIRST_SEEDS = 4, 3  # the most that it opens with
_STARTED = time.time()  # part of a model's version, since a new server may be allowed to load more


def listing(catalogue: Catalogue, chosen: Sequence[str] | None, held: Sequence[str] = ()) -> dict[str, Any]:
    """All the runs, and the chosen ones again, labelled by what differs among them alone.

    Until the user has `chosen`, the choice follows the latest runs, but keeps those `held`.
    """
    entries = catalogue.entries()
    wanted = [*held, *_first_choice(entries)] if chosen is None else chosen
    found = {entry.name: entry for entry in entries}
    picked = [catalogue.inspected(found[name]) for name in dict.fromkeys(wanted) if name in found][:MOST_CHOSEN]
    found |= {entry.name: entry for entry in picked}
    everything, cards = _labelled(list(found.values())), _labelled(picked)
    headings, datasets = _headings([label for _, label in cards]), _dataset_names(entries)
    settings = {setting: number for number, setting in enumerate(dict.fromkeys(map(_setting, entries)))}

    def row(entry: Entry, label: str) -> dict[str, Any]:
        return {key: getattr(entry, key) for key in ("name", "problem", "seed", "status", "summary")} | {
            "label": label if entry.problem else setting_title(label),
            "damaged": bool(entry.damage),
        }

    def card(entry: Entry, label: str) -> dict[str, Any]:
        if entry.problem:
            return row(entry, label) | {"details": "", "warnings": []}
        run, (heading, notes, details) = catalogue.run(entry.name), headings[label]
        return row(entry, heading) | {
            "notes": notes,
            "details": " ".join([details, *_scoring(entry, picked)]).strip(),
            "data": datasets[entry.data],
            "warnings": list(catalogue.warnings(entry)),
            "records": f"{entry.status} {version(run.results_file, run.history_file, run.names_file)}",
            "model": f"{_STARTED} {model_version(run)}",
        }

    return {
        "folder": ", ".join(map(printable, catalogue.folders.values())),
        "most": MOST_CHOSEN,
        "runs": [row(entry, label) | {"setting": settings[_setting(entry)]} for entry, label in everything],
        "settings": [_for_the_filter(dict(setting)) for setting in settings],  # seeds share theirs
        "chosen": [card(*pair) for pair in cards],
        "gone": [name for name in chosen or [] if name not in found],
    }


def _setting(entry: Entry) -> frozenset[tuple[str, Any]]:
    return frozenset(entry.settings.items())


def _for_the_filter(settings: Settings) -> dict[str, str]:
    names = {name: key for key in settings for name in (key, short_name(key), key.removeprefix("model."))}
    return {
        "title": setting_title(str(settings.get("model.name", ""))),
        "terms": " ".join(f"{name}={show(settings[key])}" for name, key in names.items()),
    }


def _labelled(entries: Sequence[Entry]) -> list[tuple[Entry, str]]:
    """Sweeps before single runs, by setting and then by seed, with the damaged last. Labels say what was trained."""
    whole = [entry for entry in entries if not entry.problem]
    trained = {
        setting: {key: value for key, value in entry.settings.items() if not key.startswith("scoring.")}
        for setting, entry in {_setting(entry): entry for entry in whole}.items()
    }
    labeller = Labeller(list({frozenset(settings.items()): settings for settings in trained.values()}.values()))
    whole.sort(key=lambda one: (not one.parent, labeller.order(trained[_setting(one)]), one.seed, one.name))
    damaged = [(entry, entry.name) for entry in entries if entry.problem]

    def label(settings: Settings) -> str:
        found = labeller.label(settings)
        return found if found.partition("(")[0] else Labeller([settings]).label(settings)  # alone, it is named in full

    return [(entry, label(trained[_setting(entry)])) for entry in whole] + damaged


def _headings(labels: Sequence[str]) -> dict[str, tuple[str, str, str]]:
    """Each label as a heading, the notes in its brackets, and the rest.

    A heading has the model, its weights and the data, and as few other parts as set it apart.

    >>> labels = ["vae β=1 lr=0.1 steps=5", "vae β=1 lr=0.2 steps=9", "vae β=2 lr=0.2 (aligned)"]
    >>> list(_headings(labels).values())
    [('vae β=1 lr=0.1', '', 'steps=5'), ('vae β=1 lr=0.2', '', 'steps=9'), ('vae β=2', 'aligned', 'lr=0.2')]
    """
    parts = {label: re.split(r" (?=[\w.]+=|\()", label) for label in labels}
    found = {}
    for label, own in parts.items():
        notes = [part for part in own[1:] if part.startswith("(")]
        heading = [own[0], *(part for part in own[1:] if part.partition("=")[0] in ("data", *WEIGHTS.values()))]
        for part in own[1:]:
            if any({*heading, *notes} <= set(other) and part not in other for other in parts.values()):
                heading.append(part)
        rest = [part for part in own if part not in heading + notes]
        found[label] = " ".join(heading), "".join(notes)[1:-1], " ".join(rest)
    return found


def _scoring(entry: Entry, others: Sequence[Entry]) -> list[str]:
    """The scoring options in which it differs from any of the others."""
    own = {key: value for key, value in entry.settings.items() if key.startswith("scoring.")}
    return [
        f"{key}={show(own[key])}" for key in own if any(one.settings.get(key, own[key]) != own[key] for one in others)
    ]


def _dataset_names(entries: Sequence[Entry]) -> dict[tuple[str, ...], str]:
    """Each dataset's title, after as many of its folders as set it apart. A name outlasts changes to the images."""
    places, names = {entry.data for entry in entries if not entry.problem}, {}
    for place in places:
        length = 1
        while any(other != place and other[-length:] == place[-length:] for other in places):
            length += 1
        names[place] = printable("/".join(place[-length:]))
    return names


def _first_choice(entries: Sequence[Entry]) -> list[str]:
    """The latest sweep, and the very latest run if that is no part of it. Runs in a subfolder count as a sweep."""
    latest = sorted(entries, key=lambda entry: -entry.started)
    sizes = Counter(entry.parent for entry in entries)
    swept = [entry for entry in latest if (entry.swept or entry.parent) and sizes[entry.parent] > 1]
    if not swept:
        return [entry.name for entry in latest[:_FIRST_SEEDS]]
    sweep = [entry for entry in swept if entry.parent == swept[0].parent]
    return _one_seed(sweep) + [latest[0].name] * (latest[0] is not sweep[0])


def _one_seed(sweep: Sequence[Entry]) -> list[str]:
    """Settings from across a sweep, at the seed that is sound in the most. Of a single setting, its first seeds."""
    sound = [entry for entry in sweep if not entry.problem and not entry.damage and entry.status != "failed"]
    votes = Counter(entry.seed for entry in sound)
    by_setting: dict[frozenset[Any], list[Entry]] = {}
    for entry, _ in _labelled([entry for entry in sweep if not entry.problem] or sweep):
        by_setting.setdefault(_setting(entry), []).append(entry)
    settings = list(by_setting.values())
    if len(settings) == 1:
        return [entry.name for entry in settings[0][:_FIRST_SEEDS]]
    places = {round(step * (len(settings) - 1) / (_FIRST_SETTINGS - 1)) for step in range(_FIRST_SETTINGS)}
    return [min(settings[place], key=lambda entry: (-votes[entry.seed], entry.seed)).name for place in places]
