"""report.html: gathers what the template shows, within limits that keep the page small for any number of runs."""

import io
from collections import Counter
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
from disent.reports.settings import differing, short_name, show
from disent.reports.statistics import LIKELY_P
from disent.reports.study import Study
from disent.reports.text import INTERVALS, decimal, interval
from disent.reports.trends import Axis, score_axes
from disent.reports.verdict import MEANING, Verdict
from disent.utils.files import write_bytes, write_text
from disent.utils.text import count

MOST_ROWS = 100  # of any table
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


def write_page(study: Study, verdict: Verdict, featured: Featured, out: Path) -> Path:
    """Write the page, and its figure of all the scores as scores.png."""
    axes = score_axes(study)
    plots = _score_plots(study, study.main_scores, axes)
    overview = [] if set(study.judged) <= set(study.main_scores) else _score_plots(study, study.judged, axes[:1])
    page = render(
        "compare.html",
        title=_title(study),
        study=study,
        verdict=verdict,
        featured=featured,
        meaning=MEANING,
        intervals=INTERVALS,
        rows=study.top(MOST_ROWS),
        plots=plots,
        overview=overview,
        trade_offs=_trade_offs(study, featured),
        curves=_curves(study, featured),
        same_latent=SAME_LATENT,
        beside_udr=[*filter(study.defined, ["explained"]), *[key for key in study.usual_scores()[:2] if key != "udr"]],
        pairs=_pairs(study, verdict),
        trends=verdict.shown_trends[:MOST_ROWS],
        likely=LIKELY_P,
        **_audit(study),
        varied=differing([group.settings for group in study.groups]),
        most={"rows": MOST_ROWS, "featured": MOST_FEATURED, "seeds": MOST_SEEDS, "notes": MOST_NOTES},
        **{helper.__name__: helper for helper in (count, decimal, listed, short_name, show)},
    )
    write_text(out / "report.html", page)
    if plots:
        write_bytes(out / "scores.png", (overview or plots)[0].png)
    else:
        (out / "scores.png").unlink(missing_ok=True)  # an earlier comparison's
    return out / "report.html"


def _title(study: Study) -> str:
    varied = [key for key in study.labeller.keys if len({group.settings.get(key) for group in study.groups}) > 1]
    what = "models" if "model.name" in varied else listed([short_name(key) for key in varied], 4) or "runs"
    data = sorted({show(group.settings["data.title"]) for group in study.groups if "data.title" in group.settings})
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


def _pairs(study: Study, verdict: Verdict) -> list[dict[str, Any]]:
    """The differences that exceed the seeds' spread and then the nearest misses, strongest first."""
    strongest = verdict.pairs.nsmallest(MOST_ROWS, ["p_score", "p"])
    pairs = list(strongest.assign(more=verdict.more_seeds(strongest)).to_dict("records"))
    for pair in pairs:
        low, high = study.limits(pair["score"])
        pair["interval"] = interval(pair["gap"], pair["margin"], (low - high, high - low))
    return pairs


def _audit(study: Study) -> dict[str, Any]:
    """Each kind of finding over all the runs, the most widespread first, with its most common wording."""
    results = [(record, record.results) for record in study.used if record.results]
    audits = {record: each.audit for record, each in results if each.audit}
    rows = [(r, r.label, f.kind, f.metrics, f.message) for r, audit in audits.items() for f in audit.findings]
    kinds = pd.DataFrame(rows, columns=["run", "setting", "kind", "scores", "message"]).groupby("kind", sort=False)
    findings = kinds.agg(
        runs=("run", "nunique"),
        settings=("setting", lambda labels: list(dict.fromkeys(labels))),
        scores=("scores", lambda lists: list(map(study.title, dict.fromkeys(chain(*lists))))),
        example=("message", lambda messages: Counter(messages).most_common(1)[0][0]),
    ).sort_values("runs", ascending=False, kind="stable")
    notes = Counter(note for _, each in results for note in dict.fromkeys(each.notes))
    notes.update(f"{study.title(key)} is undefined: {why}." for _, each in results for key, why in each.reasons.items())
    return {"audited": len(audits), "findings": findings.reset_index().to_dict("records"), "notes": notes.most_common()}
