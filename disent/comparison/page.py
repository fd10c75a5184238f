"""report.html: gathers what the template shows, within limits that keep the page small for any number of runs."""

from collections import Counter
from pathlib import Path
from typing import Any

from disent.auditing.findings import listed
from disent.comparison import details, figures
from disent.comparison.axes import swept_axes
from disent.comparison.settings import all_keys, differing, short_name, show
from disent.comparison.statistics import margin
from disent.comparison.study import HEADLINES, Group, Study
from disent.comparison.text import count, decimal
from disent.comparison.verdict import MEANING, Verdict
from disent.pages import embed, render
from disent.utils.files import write_bytes, write_text

MOST_ROWS = 100  # of any table
MOST_PLOTTED = 40  # settings in the figure of scores
MOST_FEATURED = len(figures.COLORS)  # settings with curves, traversals and a choice by UDR
MOST_PANELS = 24
MOST_NOTES = 12


def write_page(study: Study, verdict: Verdict, out: Path) -> Path:
    """Write the page, and its first figure as scores.png."""
    featured, plots = study.top(MOST_FEATURED), _score_figures(study)
    medians = [(group, details.median_run(group, study.headline)) for group in featured]
    leading = [key for key in dict.fromkeys([study.headline, *HEADLINES]) if key in study.judged]
    page = render(
        "compare.html",
        title=_title(study),
        study=study,
        verdict=verdict,
        meaning=MEANING,
        rows=study.top(MOST_ROWS),
        leaders={key: label for label, keys in verdict.leaders().items() for key in keys},
        plots=[(embed(picture), caption) for picture, caption in plots],
        trade_offs=_trade_offs(study, featured, leading),
        **_curves(featured, leading),
        traversals=[(group, record, details.traversal(record)) for group, record in medians],
        choices=[details.choose_seed(group) for group in featured],
        leading=leading,
        lower=[key for key in study.scores if study.direction(key) < 0],
        pairs=_pairs(verdict),
        ranks=verdict.ranks(),
        audited=sum(record.audited for record in study.used),
        findings=details.audit_findings(study.used),
        notes=Counter(note for record in study.used for note in set(record.notes)).most_common(),
        **_settings(study),
        most={"rows": MOST_ROWS, "featured": MOST_FEATURED, "seeds": details.MOST_SEEDS, "notes": MOST_NOTES},
        **{helper.__name__: helper for helper in (count, decimal, listed, show)},
    )
    write_text(out / "report.html", page)
    if plots:
        write_bytes(out / "scores.png", plots[0][0])
    else:
        (out / "scores.png").unlink(missing_ok=True)  # an earlier comparison's
    return out / "report.html"


def _title(study: Study) -> str:
    varied = [key for key in study.labeller.keys if len({group.settings.get(key) for group in study.groups}) > 1]
    what = "models" if "model.name" in varied else listed([short_name(key) for key in varied], 4) or "runs"
    data = sorted({show(group.settings["data.name"]) for group in study.groups if "data.name" in group.settings})
    return f"Comparing {what}" + (f" on {listed(data, 3)}" if data else "")


def _score_figures(study: Study) -> list[tuple[bytes, str]]:
    """One against the swept setting if that holds every run; otherwise one by setting, and one for each long axis."""
    keys = study.judged if study.judged != ["reconstruction"] else study.diagnostics
    if not keys:
        return []
    cut = f"These are the first {MOST_PANELS} of {len(keys)} scores." if len(keys) > MOST_PANELS else ""
    keys, axes = keys[:MOST_PANELS], swept_axes(study)
    whole = [axis for axis in axes if len(axis.groups) == len(study.groups)][:1]
    plots = []
    if not whole:
        caption = f"Each score by setting. {study.cap_note(MOST_PLOTTED)} {cut}"
        plots.append((figures.scores_by_setting(study.top(MOST_PLOTTED), keys), caption.strip()))
    for axis in whole or [axis for axis in axes if len(axis.ticks) > 2][:2]:
        plots.append((figures.scores_against(axis, keys), f"Each score against {axis.name}. {cut}".strip()))
    return plots


def _trade_offs(study: Study, groups: list[Group], leading: list[str]) -> str | None:
    if not study.defined("reconstruction"):
        return None
    pairs = [("reconstruction", key) for key in leading[:2] if key != "reconstruction"]
    pairs += [("kl", "reconstruction")] if study.defined("kl") else []
    return embed(figures.trade_offs(groups, pairs)) if pairs else None


def _curves(groups: list[Group], leading: list[str]) -> dict[str, Any]:
    read = {record: details.history(record) for group in groups for record in group.records[: details.MOST_SEEDS]}
    histories = {group: [table for r in group.records if (table := read.get(r)) is not None] for group in groups}
    recorded = {key for tables in histories.values() for table in tables for key in table}
    keys = [key for key in dict.fromkeys([*leading, "reconstruction", "kl", "active"]) if key in recorded]
    return {
        "curves": embed(figures.curves(histories, keys)) if keys else None,
        "no_history": [record.name for record, table in read.items() if table is None or table.empty],
    }


def _pairs(verdict: Verdict) -> list[dict[str, Any]]:
    """The differences that exceed the seeds' spread and then the nearest misses, strongest first."""
    strongest = verdict.pairs.nsmallest(MOST_ROWS, ["p_score", "p"])
    return list(strongest.assign(margin=margin(strongest)).to_dict("records"))


def _settings(study: Study) -> dict[str, Any]:
    settings = [group.settings for group in study.groups]
    varied = differing(settings)
    return {"varied": varied, "shared": {key: settings[0][key] for key in all_keys(settings) if key not in varied}}
