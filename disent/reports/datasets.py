"""Runs are compared only with those on the same data, scored in the same way."""

from collections import defaultdict
from collections.abc import Sequence

from disent.errors import DisentError
from disent.reports.records import Record
from disent.reports.settings import METHOD, Labeller, Settings, numbered_apart, show
from disent.reports.study import Study


def split_studies(
    records: Sequence[Record], metrics: Sequence[str] | None = None, select_on: Sequence[int] = ()
) -> list[Study]:
    """One for each dataset that has a finished run, or a single empty one."""
    members = defaultdict(list)
    for record in records:
        members[frozenset(_data(record).items())].append(record)
    order = Labeller([_data(same[0]) for same in members.values()]).order
    parts = sorted(members.values(), key=lambda same: order(_data(same[0])))
    names = _names([_data(same[0]) for same in parts])
    several = sum(any(not record.problem for record in same) for same in parts) > 1
    studies = []
    for name, same in zip(names, parts, strict=True):
        for record in same:
            record.dataset = name if several and record.settings else ""
        try:
            studies.append(Study(same, metrics, select_on))
        except DisentError as error:
            raise DisentError(f"on {name}, {error}" if several else str(error)) from error
    return [study for study in studies if study.groups] or [Study(records)]


def _data(record: Record) -> Settings:
    return {k: v for k, v in record.settings.items() if k.startswith(("data.", "scoring.")) and k not in METHOD}


def _title(data: Settings) -> str:
    return show(data.get("data.title"))


def _names(datasets: list[Settings]) -> list[str]:
    """Each one's title, and what sets it apart from others of that title."""
    names = []
    for data in datasets:
        label = Labeller([other for other in datasets if _title(other) == _title(data)]).label(data)
        names.append(f"{_title(data)} {label}".strip())
    return numbered_apart(names)
