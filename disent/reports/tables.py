"""summary.csv, runs.csv and latents.csv. Their columns are public: see docs/comparing.md."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from disent.reports.records import Record
from disent.reports.settings import Value, all_keys, show
from disent.reports.study import Study
from disent.utils.text import printable

SUMMARY = ("setting", "score", "seeds", "mean", "std", "low", "high", "chance")
RUNS = ("run", "setting", "seed", "status", "problem", "step", "seconds")
LATENTS = ("run", "setting", "seed", "latent", "name", "recurs", "seeds")


def summary_table(studies: Sequence[Study]) -> pd.DataFrame:
    """A row for each setting and each score or diagnostic."""
    groups = [(study, group) for study in studies for group in study.groups]
    keys, rows = all_keys([group.settings for _, group in groups]), []
    for study, group in groups:
        label = group.records[0].setting
        settings = [_cell(group.settings.get(key)) for key in keys]
        for score in [*study.scores, *study.diagnostics]:
            found = group.estimate(score)
            spread = [found.std, found.mean - found.margin, found.mean + found.margin]
            rows.append([label, score, found.seeds, found.mean, *spread, group.chance(score), *settings])
    return pd.DataFrame(rows, columns=[*SUMMARY, *_apart(keys, SUMMARY, "config.")], dtype=object)


def runs_table(studies: Sequence[Study], records: Sequence[Record]) -> pd.DataFrame:
    """A row for each run. One that is left out has no scores here, so that a mean of a column is the report's."""
    scores = list(dict.fromkeys(key for study in studies for key in [*study.scores, *study.diagnostics]))
    keys = all_keys([record.settings for record in records])
    rows = [
        [
            *(printable(r.run.folder), r.setting, r.seed, r.status, r.problem),
            *((r.results.step, r.results.seconds) if r.results else (None, None)),
            *(None if r.problem else r.value(key) for key in scores),
            *(_cell(r.settings.get(key)) for key in keys),
        ]
        for r in records
    ]
    keys = _apart(keys, RUNS, "config.")
    return pd.DataFrame(rows, columns=[*RUNS, *_apart(scores, (*RUNS, *keys), "score."), *keys], dtype=object)


def latents_table(studies: Sequence[Study]) -> pd.DataFrame:
    """A row for each active latent of each run whose setting has enough seeds."""
    rows = [
        [
            printable(r.run.folder),
            r.setting,
            r.seed,
            printable(one.latent),
            r.names.get(one.latent),
            one.seeds,
            one.among,
        ]
        for study in studies
        for r in study.used
        for one in r.recurrence
    ]
    return pd.DataFrame(rows, columns=LATENTS, dtype=object)


def _apart(names: list[str], taken: tuple[str, ...], prefix: str) -> list[str]:
    return [prefix + name if name in taken else name for name in names]


def _cell(value: Value | None) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return None if value is None else show(value)
