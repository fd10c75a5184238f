"""What a run recorded at each validation: scores, the heat map's numbers, and pictures."""

import base64
import io
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

from disent.board.events import logged_picture
from disent.errors import DisentError, unknown
from disent.metrics import HEADLINES, about, in_order
from disent.metrics.titles import WITHDRAWN
from disent.metrics.udr import MIN_KL
from disent.plots.grids import cut_tiles, to_rgb
from disent.runs.folder import Run
from disent.runs.results import Results, Validation
from disent.runs.verdict import reconstruction_warning

_PICTURES = ("grid", "heat_map")
_LEADING = (HEADLINES[0], "mig_aligned", *HEADLINES[1:])


def read_validations(run: Run) -> dict[str, Any]:
    config, results, names = run.config(), run.read_results(), given_names(run)
    history = _history(run, results)
    keys = in_order(dict.fromkeys(key for entry in history for key in entry.scores if key not in WITHDRAWN))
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
        "titles": [
            {"key": key, "title": one.title, "meaning": one.meaning, "rank": (*_LEADING, key).index(key)}
            for key, one in known.items()
        ],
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


def _history(run: Run, results: Results) -> list[Validation]:
    """Without a history, the results still hold the last validation. The card says that it is all there is."""
    with suppress(DisentError):
        if history := run.read_history():
            return history
    return [results] if results.diagnostics.kl_per_latent else []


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
    """A grid comes as `rows` of tiles with their labels as text, so that the page can lay it out at any width."""
    if name not in _PICTURES:
        raise unknown("picture", name, _PICTURES)
    content, latest = logged_picture(run.folder, f"traversals/{name}", step), run.pictures / f"{name}.png"
    own = latest.is_file() and latest.resolve().is_relative_to(run.folder.resolve())
    if content is None and own and run.read_results().step == step:  # events reach the disk some seconds later
        content = latest.read_bytes()
    if content is None:
        raise DisentError(f"the run's event files have no {name.replace('_', ' ')} of step {step:,}")
    try:
        tiles, labels = cut_tiles(Image.open(io.BytesIO(content), formats=["PNG"]))
    except (OSError, SyntaxError) as error:
        raise DisentError(f"the {name.replace('_', ' ')} of step {step:,} is damaged") from error
    if not labels:
        return {"image": data_url(tiles[0][0])}
    names, kinds, rows = given_names(run), {one.name: one.kind for one in run.read_results().latents}, []
    for images, (label, factor) in zip(tiles, labels, strict=True):
        latent, _, kl = label.partition("  KL ")
        row = {"name": names.get(latent, latent), "kind": kinds.get(latent), "kl": float(kl) if kl else None}
        row |= {"active": False} if factor == "inactive" else {"factor": factor.removeprefix("~ ")}
        rows.append(row | {"tiles": list(map(data_url, images))})
    return {"rows": rows}


def data_url(image: np.ndarray) -> str:
    """Of (channels, height, width) floats."""
    pixels = image[0] if len(image) == 1 else to_rgb(image).transpose(1, 2, 0)
    buffer = io.BytesIO()
    picture = Image.fromarray((255 * np.nan_to_num(pixels).clip(0, 1)).round().astype(np.uint8))
    picture.save(buffer, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
