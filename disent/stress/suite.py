"""Score every case with every seed, in parallel."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from disent.errors import DisentError, check_integer
from disent.metrics import make_sample, resolve_metrics, run_metrics, score_keys
from disent.metrics.base import Progress
from disent.metrics.registry import Choices, built_in
from disent.reports.spreadsheets import write_csv
from disent.stress.cases import Case, grid, sweeps
from disent.stress.page import draw_page
from disent.stress.published import Claim, claims
from disent.stress.validity import judge_grid, judge_properties
from disent.utils.files import make_folder, write_text

FORMAT = 1
QUICK_SEEDS, SEEDS = 2, 4


@dataclass(frozen=True, repr=False)
class Results:
    """What `run` returns: the frames `runs`, `properties`, `grid` and `published`."""

    runs: pd.DataFrame  # a row for each case, seed and score
    properties: pd.DataFrame  # a row for each score and property
    grid: pd.DataFrame  # a row for each score, distribution and encoder
    published: pd.DataFrame  # a row for each published value of a chosen metric
    _page: Callable[[], str] = field(compare=False)

    def write(self, folder: str | Path) -> Path:
        """Write each table as a CSV file, and everything as one page. Returns the page's path."""
        folder = make_folder(Path(folder))
        tables = {"stress": self.runs, "properties": self.properties, "grid": self.grid, "published": self.published}
        for name, table in tables.items():
            write_csv(folder / f"{name}.csv", table.round(6).assign(format=FORMAT))
        write_text(folder / "stress.html", self._page())
        return folder / "stress.html"


def run(
    metrics: Choices = None,
    *,
    quick: bool = False,
    seeds: int | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Results:
    """Put metrics through the suite. `metrics` is as for `disent.score`; `jobs` defaults to one for each core."""
    chosen = resolve_metrics(metrics)
    if backwards := [key for metric in chosen for key, about in metric.about.items() if not about.higher_is_better]:
        raise DisentError(f"the suite takes 1 as perfect and 0 as useless, but lower is better for {backwards[0]!r}")
    seeds = check_integer("seeds", (QUICK_SEEDS if quick else SEEDS) if seeds is None else seeds)
    jobs = -1 if jobs is None else check_integer("jobs", jobs)
    keys, cells, swept = score_keys(chosen), grid(quick), sweeps(quick)
    # Workers import a built-in metric by name, and so share its compiled code.
    portable = [metric.name if built_in().get(metric.name) is metric else metric for metric in chosen]
    on_curves = [one for sweep in swept.values() for curve in sweep.curves.values() for one in curve.values()]
    cases = list(dict.fromkeys(cells + on_curves))
    checked = [claim for claim in claims() if claim.metric in portable]

    tasks = [(one.encoder, delayed(_score)(one, seed, portable)) for one in cases for seed in range(seeds)]
    tasks += [("published results", delayed(claim.measure)()) for claim in checked]
    outcomes = _work(tasks, jobs, progress)
    table = np.reshape(outcomes[: len(cases) * seeds], (len(cases), seeds, len(keys)))
    scores = {key: dict(zip(cases, table[:, :, i], strict=True)) for i, key in enumerate(keys)}

    runs = pd.DataFrame(
        [
            (one.distribution, one.encoder, one.settings, one.rows, one.d, seed, key, scores[key][one][seed])
            for one in cases
            for seed in range(seeds)
            for key in keys
        ],
        columns=["distribution", "encoder", "settings", "rows", "factors", "seed", "score", "value"],
    )
    published = _compare(checked, outcomes[len(cases) * seeds :])
    verdicts = judge_properties(scores, swept), judge_grid(scores, cells), published
    return Results(runs, *verdicts, lambda: draw_page(scores, swept, *verdicts))


def _work(tasks: list[tuple[str, Any]], jobs: int, progress: Progress | None) -> list[list[float]]:
    outcomes = []
    with threadpool_limits(1):  # the matrices are small, and joblib limits its workers likewise
        finished = Parallel(jobs, return_as="generator")(task for _, task in tasks)
        for outcome, (label, _) in zip(finished, tasks, strict=True):
            outcomes.append(outcome)
            if progress:
                progress(label, len(outcomes) / len(tasks))
    return outcomes


def _score(one: Case, seed: int, metrics: Choices) -> list[float]:
    try:
        sample = make_sample(**one.draw(seed), seed=seed)
    except DisentError as error:
        raise DisentError(f"distribution {one.distribution!r} with encoder {one.encoder!r}: {error}") from error
    return list(run_metrics(sample, metrics).scores.values())


def _compare(checked: list[Claim], measured: list[list[float]]) -> pd.DataFrame:
    rows = [
        (claim.failure, claim.key, claim.setting, theirs, ours, claim.within, abs(ours - theirs) <= claim.within)
        for claim, values in zip(checked, measured, strict=True)
        for theirs, ours in zip(claim.theirs, values, strict=True)
    ]
    return pd.DataFrame(rows, columns=["failure", "score", "setting", "theirs", "ours", "within", "agrees"])
