"""report.html: gathers what the template shows, within limits that keep the page small for any number of runs."""

import io
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from PIL import Image

from disent.auditing.findings import listed
from disent.reports import figures
from disent.reports.agreement import SAME_LATENT
from disent.reports.canvas import SCREEN_DPI, draw
from disent.reports.featured import MOST_FEATURED, MOST_SEEDS, Featured
from disent.reports.html import embed, render
from disent.reports.leaderboard import cell, leaderboards
from disent.reports.methods import on_seeds
from disent.reports.paper import unused_file
from disent.reports.records import Record, left_out
from disent.reports.settings import NOTES, differing, short_name, show
from disent.reports.statistics import LIKELY_P
from disent.reports.study import Study
from disent.reports.text import SPREAD, decimal
from disent.reports.trends import Axis, score_axes
from disent.reports.verdict import Verdict
from disent.utils.text import count

MOST_ROWS = 100  # of any table
MOST_OPEN = 24  # rows; a longer table starts folded
MOST_PANELS = 24
MOST_NOTES = 12


class Plot(NamedTuple):
    png: bytes
    caption: str

    @property
    def source(self) -> str:
        return embed(self.png)

    @property
    def width(self) -> int:
        """In CSS pixels, at which 8-point type is as large as the page's small print."""
        return Image.open(io.BytesIO(self.png)).width * 120 // SCREEN_DPI


def write_page(verdicts: Sequence[Verdict], featured: Sequence[Featured], records: Sequence[Record], out: Path) -> None:
    """Write report.html, and each dataset's figure of all the scores as scores.png."""
    parts = [_part(verdict, own, out) for verdict, own in zip(verdicts, featured, strict=True)]
    page = render(
        "compare.html",
        title=_title([verdict.study for verdict in verdicts]),
        parts=parts,
        boards=leaderboards(verdicts, ["reconstruction"], MOST_ROWS) if verdicts[1:] else [],
        meaning=max(verdict.meaning() for verdict in verdicts),
        left_out=left_out(records),
        spread=SPREAD,
        same_latent=SAME_LATENT,
        likely=LIKELY_P,
        most={
            "rows": MOST_ROWS,
            "open": MOST_OPEN,
            "featured": MOST_FEATURED,
            "seeds": MOST_SEEDS,
            "notes": MOST_NOTES,
        },
        **{helper.__name__: helper for helper in (cell, count, decimal, listed, on_seeds, short_name, show)},
    )
    (out / "report.html").write_bytes(page.encode())


def _part(verdict: Verdict, featured: Featured, out: Path) -> dict[str, Any]:
    """What the page shows of one dataset."""
    study, axes = verdict.study, score_axes(verdict.study)
    plots = _score_plots(study, study.main_scores, axes)
    overview = [] if set(study.judged) <= set(study.main_scores) else _score_plots(study, study.judged, axes[:1])
    if plots:
        unused_file(out, f"scores-{study.name}" if study.name else "scores", "png").write_bytes(
            (overview or plots)[0].png
        )
    return {
        "study": study,
        "verdict": verdict,
        "featured": featured,
        "rows": study.top(MOST_ROWS),
        "plots": plots,
        "overview": overview,
        "trade_offs": _trade_offs(study, featured),
        "curves": _curves(study, featured),
        "beside_udr": [
            *filter(study.defined, ["explained"]),
            *(key for key in study.usual_scores()[:2] if key != "udr"),
        ],
        "pairs": _pairs(verdict),
        "trends": verdict.shown_trends[:MOST_ROWS],
        "varied": differing([group.settings for group in study.groups]),
        **_audit(study),
    }


def _title(studies: Sequence[Study]) -> str:
    varied = [
        key
        for study in studies
        for key in study.labeller.keys
        if key in differing([group.settings for group in study.swept]) and key not in NOTES
    ]
    what = "models" if "model.name" in varied else listed([*map(short_name, dict.fromkeys(varied))], 4) or "runs"
    data = sorted({show(title) for s in studies for group in s.groups if (title := group.settings.get("data.title"))})
    return f"Comparing {what}" + (f" on {listed(data, 3)}" if data else "")


def _score_plots(study: Study, keys: list[str], axes: list[Axis | None]) -> list[Plot]:
    cut = f"These are the first {MOST_PANELS} of {len(keys)} scores." if len(keys) > MOST_PANELS else ""
    chance = "Chance is the score of shuffled codes." if any(record.chance for record in study.used) else ""
    plots = []
    for axis in axes if keys else []:
        what = f"against {axis.name}." if axis else f"by setting. {study.cap_note(figures.MOST_PLOTTED)}"
        drawn = draw(partial(figures.scores, study, axis, keys[:MOST_PANELS]))
        plots.append(Plot(drawn, " ".join(f"Each score {what} {cut} {chance}".split())))
    return plots


def _trade_offs(study: Study, featured: Featured) -> Plot | None:
    pairs = [("reconstruction", key) for key in study.judged[:2] if key != "reconstruction"]
    pairs += [("kl", "reconstruction")] if study.defined("kl") else []
    if not pairs or not study.defined("reconstruction"):
        return None
    caption = (
        "A small mark is a seed and a large one the mean. Distortion is the reconstruction error and rate is the KL, "
        f"both in nats an image. {study.cap_note(MOST_FEATURED)}"
    )
    return Plot(draw(partial(figures.trade_offs, study, featured.groups, pairs)), caption.strip())


def _curves(study: Study, featured: Featured) -> Plot | None:
    if not (keys := featured.recorded([*study.main_scores[:MOST_PANELS], "reconstruction", "kl", "active"])):
        return None
    caption = (
        f"Against the training step. A thin line is a seed and a thick one the mean, of at most {MOST_SEEDS} "
        f"seeds a setting. {study.cap_note(MOST_FEATURED)}"
    )
    return Plot(draw(partial(figures.curves, study, featured.histories, keys)), caption.strip())


def _pairs(verdict: Verdict) -> list[dict[str, Any]]:
    """The differences that exceed the seeds' spread and then the nearest misses, strongest first."""
    strongest = verdict.pairs.nsmallest(MOST_ROWS, ["p_score", "p"])
    return list(strongest.assign(more=verdict.more_seeds(strongest)).to_dict("records"))


def _audit(study: Study) -> dict[str, Any]:
    """Each kind of finding over all the runs, the most widespread first, with its most common wording."""
    results = [(record, record.results) for record in study.used if record.results]
    audits = {record: each.audit for record, each in results if each.audit}
    rows = [(r, r.label, f.kind, f.metrics, f.message) for r, audit in audits.items() for f in audit.findings]
    kinds = pd.DataFrame(rows, columns=["run", "setting", "kind", "scores", "message"]).groupby("kind", sort=False)
    findings = kinds.agg(
        runs=("run", "nunique"),
        settings=("setting", lambda labels: list(dict.fromkeys(labels))),
        scores=("scores", lambda lists: study.titles([*filter(study.defined, dict.fromkeys(chain(*lists)))])),
        example=("message", lambda messages: Counter(messages).most_common(1)[0][0]),
    ).sort_values("runs", ascending=False, kind="stable")
    notes = Counter(note for _, each in results for note in dict.fromkeys(each.notes))
    notes.update(f"{study.title(key)} is undefined: {why}." for _, each in results for key, why in each.reasons.items())
    return {"audited": len(audits), "findings": findings.reset_index().to_dict("records"), "notes": notes.most_common()}
