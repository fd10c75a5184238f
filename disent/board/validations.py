"""What a run recorded at each validation: scores, the heat map's numbers, and pictures."""

import base64
import io
from contextlib import suppress
from typing import Any

from PIL import Image

from disent.board.events import logged_picture
from disent.errors import DisentError, unknown
from disent.metrics import about, in_order
from disent.metrics.udr import MIN_KL
from disent.plots.grids import cut_grid
from disent.runs.folder import Run
from disent.runs.results import Validation
from disent.runs.verdict import reconstruction_warning

_PICTURES = ("grid", "heat_map")


def read_validations(run: Run) -> dict[str, Any]:
    config, results, history, names = run.config(), run.read_results(), run.read_history(), given_names(run)
    keys = in_order(dict.fromkeys(key for entry in history for key in entry.scores))
    recorded = results.to_dict().get("about")
    known = {key: about(key, recorded) for key in keys}
    return {
        "history": [
            {
                "step": one.step,
                "scores": one.scores,
                "diagnostics": one.diagnostics.to_dict(),
                "heat": _heat(one, names),
            }
            for one in history
        ],
        "titles": [[key, one.title, one.meaning] for key, one in known.items()],
        "audited": results.audit is not None,
        "audit_asked": config["scoring"]["audit"],
        "chance": results.audit.chance if results.audit else {},
        "findings": [finding.message for finding in results.audit.findings] if results.audit else [],
        "poor_fit": reconstruction_warning(results.diagnostics, config) if results.status == "finished" else None,
        "reasons": results.reasons,
        "error": results.error,
        "has_metrics": bool(config.get("metrics")),
        "distribution": config["scoring"]["distribution"],
    }


def given_names(run: Run) -> dict[str, str]:
    """The user's names for the latents. A mistake in their file is a warning on the card, and hides nothing."""
    with suppress(DisentError):
        return run.latent_names()
    return {}


def _heat(validation: Validation, names: dict[str, str]) -> dict[str, Any] | None:
    """The active latents' rows. Older runs recorded mutual information."""
    if (found := validation.attribution or validation.information) is None:
        return None
    rows = zip(found.latents, found.shares, validation.diagnostics.kl_per_latent, strict=True)
    shown = [[names.get(name, name), shares] for name, shares, kl in rows if not kl <= MIN_KL]  # NaN is no KL at all
    title = "Share of each latent's variance" if validation.attribution else "Mutual information / the factor's entropy"
    return {"title": title, "factors": found.factors, "rows": shown, "hidden": len(found.latents) - len(shown)}


def read_picture(run: Run, name: str, step: int) -> dict[str, Any]:
    """A grid comes as its tiles and `labels` of [latent, KL, factor], which stay legible however small it is."""
    if name not in _PICTURES:
        raise unknown("picture", name, _PICTURES)
    content, latest = logged_picture(run.folder, f"traversals/{name}", step), run.pictures / f"{name}.png"
    own = latest.is_file() and latest.resolve().is_relative_to(run.folder.resolve())
    if content is None and own and run.read_results().step == step:  # events reach the disk some seconds later
        content = latest.read_bytes()
    if content is None:
        raise DisentError(f"the run's event files have no {name.replace('_', ' ')} of step {step:,}")
    try:
        picture, labels = cut_grid(Image.open(io.BytesIO(content), formats=["PNG"]))
    except (OSError, SyntaxError) as error:
        raise DisentError(f"the {name.replace('_', ' ')} of step {step:,} is damaged") from error
    names, rows = given_names(run), [(*label.partition("  KL "), factor) for label, factor in labels]
    return {"image": data_url(picture), "labels": [[names.get(one, one), kl, factor] for one, _, kl, factor in rows]}


def data_url(picture: Image.Image) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
