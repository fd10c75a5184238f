"""What a run recorded at each validation: scores, the heat map's numbers, and pictures."""

import base64
import io
from typing import Any

from PIL import Image

from disent.board.events import logged_picture
from disent.errors import DisentError, unknown
from disent.metrics import about, in_order
from disent.plots.grids import cut_grid
from disent.runs.folder import Run

_PICTURES = ("grid", "heat_map")


def read_validations(run: Run) -> dict[str, Any]:
    config, results, history = run.config(), run.results(), run.history()
    audit = results.get("audit") or {}
    keys = in_order(dict.fromkeys(key for entry in history for key in entry["scores"]))
    known = {key: about(key, results.get("about")) for key in keys}
    return {
        "history": history,
        "titles": [[key, one.title, one.meaning] for key, one in known.items()],
        "audited": bool(audit),
        "audit_asked": config["scoring"]["audit"],
        "chance": audit.get("chance") or {},
        "findings": [finding["message"] for finding in audit.get("findings") or []],
        "reasons": results.get("reasons") or {},
        "error": results.get("error"),
        "has_metrics": bool(config.get("metrics")),
        "distribution": config["scoring"]["distribution"],
    }


def read_picture(run: Run, name: str, step: int) -> dict[str, Any]:
    """A grid comes as its tiles and each row's `labels`, so that they stay legible however small it is drawn."""
    if name not in _PICTURES:
        raise unknown("picture", name, _PICTURES)
    content, latest = logged_picture(run.folder, f"traversals/{name}", step), run.pictures / f"{name}.png"
    own = latest.is_file() and latest.resolve().is_relative_to(run.folder.resolve())
    if content is None and own and run.results()["step"] == step:  # events reach the disk some seconds later
        content = latest.read_bytes()
    if content is None:
        raise DisentError(f"the run's event files have no {name.replace('_', ' ')} of step {step:,}")
    try:
        picture, labels = cut_grid(Image.open(io.BytesIO(content), formats=["PNG"]))
        return {"image": data_url(picture), "labels": labels}
    except (OSError, SyntaxError) as error:
        raise DisentError(f"the {name.replace('_', ' ')} of step {step:,} is damaged") from error


def data_url(picture: Image.Image) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
