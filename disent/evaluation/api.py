"""`disent.evaluate` and `disent.traverse`. The commands of those names only pass their flags on."""

import io
import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from disent.auditing import Audit
from disent.errors import DisentError
from disent.evaluation.encoders import renamed
from disent.evaluation.evaluator import Evaluator
from disent.evaluation.opening import OpenRun, PathName, open_run
from disent.evaluation.pictures import Pictures, draw_given_images, draw_pictures
from disent.evaluation.pool import Pool
from disent.evaluation.saving import check_savable, save_scores
from disent.evaluation.selection import Selection
from disent.metrics.base import Progress
from disent.models import Autoencoder
from disent.readers.inputs import FORMAT
from disent.runs.results import Diagnostics
from disent.runs.verdict import reconstruction_warning
from disent.utils.files import make_folder, plain, write_bytes
from disent.utils.hardware import torch_threads
from disent.utils.terminal import command, pasteable, say


@dataclass
class Evaluation(Audit):
    """An audit, with the `step` and the `diagnostics` of one of disent's models."""

    step: int | None = None
    diagnostics: dict[str, Any] = field(default_factory=dict, repr=False)
    warning: str | None = None  # if it reconstructs poorly


def evaluate(
    encoder: Any,
    data: Any = None,
    metrics: Sequence[Any] | None = None,
    *,
    audit: bool = True,
    exact: bool = False,
    export: PathName | None = None,
    save: bool = False,
    data_path: PathName | None = None,
    device: str | None = None,
    config_dir: PathName | None = None,
    progress: Progress | None = None,
    **scoring: Any,
) -> Evaluation:
    """Score and audit a run, its folder or checkpoint, a model with `encode`, or any function of a batch of images.

    By default a run gets its own data and metrics, and anything else every metric. `scoring` takes train_rows,
    test_rows, seed, distribution, exclude and batch_size. `audit=False` leaves out chance levels, intervals and
    findings. `exact` makes true interventions for the two vote scores. `export` names a new .npz file for the scored
    codes and factors. `save` stores the scores in the run, for `disent.compare`. `data_path` is where the run's images
    are now, if they have moved. `device` is auto, cpu, gpu, cuda or mps.
    """
    if metrics is not None and not metrics:
        raise DisentError("no metric was chosen: leave metrics out to get them all")
    if export is not None and (Path(export).suffix != ".npz" or Path(export).exists()):
        raise DisentError(f"export needs the name of a new .npz file, and {export} is not one")
    opened = open_run(encoder, config_dir, device, data_path=data_path)
    if save:
        if data is not None or exact or "exclude" in scoring:
            raise DisentError(
                "scores of other data or factors, or from true interventions, cannot be saved among the run's own"
            )
        check_savable(opened)
    recorded = opened.validation()
    as_in_training = data is None and metrics is None and recorded is not None and "mig_aligned" in recorded.scores
    data = opened.dataset(strict=True) if save else data
    model, evaluator = opened.model, opened.evaluator(data, metrics, **scoring)
    if not evaluator.metrics and not isinstance(model, Autoencoder):
        raise DisentError("this data has no factors to score against")
    with torch_threads(opened.threads):
        pool = evaluator.encode(model, opened.latent_names())
        if export is not None:
            _export(Path(export), evaluator, pool)
        votes = evaluator.intervene(model, progress) if exact else {}
        report = evaluator.score(pool, progress)
        if as_in_training:
            evaluator.add_aligned_mig(model, pool, report)
        checked = evaluator.audit(pool, report, progress) if audit and report.scores else None
        diagnostics = evaluator.diagnose(model, pool) if isinstance(model, Autoencoder) else {}
    if save and report.scores:
        save_scores(opened, report, checked)
    checked = checked or Audit(report, report.scores, {}, {}, {}, [])
    _replace_votes(checked, votes)
    warning = reconstruction_warning(Diagnostics.model_validate(plain(diagnostics)), opened.config)
    return Evaluation(**vars(checked), step=opened.step, diagnostics=diagnostics, warning=warning)


def traverse(
    model: Any,
    data: Any = None,
    image: Any = None,
    to: Any = None,
    latents: Any = None,
    *,
    names: Mapping[str, str] | None = None,
    condition: Mapping[str, Any] | None = None,
    data_path: PathName | None = None,
    device: str | None = None,
    config_dir: PathName | None = None,
    **scoring: Any,
) -> Pictures:
    """The pictures of a run, or of any model with `encode` and `decode`.

    They start from `image`: the number of one of the data's examples, a file, a Pillow image or an array, and by
    default a typical example. With a second, `to`, there are also an interpolation and swaps. `latents` is "active",
    "all", or their numbers or names. `names`, such as {"z3": "smile"}, are added to those in the run's names.yaml.
    A `condition` such as {"subject": 3} replaces the image's own. `data_path` is where the run's images are now.
    """
    selection = Selection(image, to, latents, condition)
    opened = open_run(model, config_dir, device, data_path=data_path)
    model, names = opened.model, opened.latent_names() | dict(names or {})
    if not callable(getattr(model, "decode", None)):
        raise DisentError(f"traversals need a model with encode and decode, and a {type(model).__name__} has no decode")
    recorded = opened.validation() if data is None and not scoring else None
    try:
        data = opened.dataset() if data is None else data
    except DisentError as error:
        if opened.run is None or data_path is not None:
            raise
        if selection.needs_examples:
            raise DisentError(
                f"{error}. A picture of your own, as in --image FILE, needs no training images"
            ) from error
        say(f"The galleries are left out, since the run's images cannot be read: {error}")
        return _traverse_without_data(opened, selection, names)
    evaluator = opened.evaluator(data, ["mig"], **scoring)
    with torch_threads(opened.threads):
        pool = evaluator.encode(model, names)
        scores = recorded.scores if recorded and recorded.scores else evaluator.score(pool).scores
        return draw_pictures(model, evaluator, pool, opened.step, opened.title, scores, selection)


def _traverse_without_data(opened: OpenRun, selection: Selection, names: Mapping[str, str]) -> Pictures:
    pool, recorded = opened.saved_pool(), opened.validation()
    pool.latents = renamed(opened.model.latent_space, names)
    attribution = recorded.attribution.to_dict() if recorded and recorded.attribution else None
    scores, like = recorded.scores if recorded else {}, opened.data_config()
    with torch_threads(opened.threads):
        return draw_given_images(opened.model, pool, attribution, like, opened.title, scores, selection)


def _replace_votes(checked: Audit, votes: dict[str, float]) -> None:
    """Put the scores from interventions in place of those from regrouping, with nothing left that described those."""
    report = checked.report
    for key, value in votes.items():
        checked.scores[key] = report.scores[key] = value
        report.per_factor.pop(key, None)
        report.reasons.pop(key, None)
        report.settings[report.about[key]["metric"]]["sampling"] = "interventions"
        if checked.intervals:
            checked.intervals[key] = (math.nan, math.nan)
    if votes:
        report.notes.append(f"{' and '.join(votes)}: from true interventions on the whole grid.")


def _export(path: Path, evaluator: Evaluator, pool: Pool) -> None:
    inputs = evaluator.inputs(pool.scored)
    excluded = inputs.pop("exclude")
    arrays = {key: value for key, value in inputs.items() if value is not None and value is not False}
    kept = [column for column, name in enumerate(inputs["factor_names"]) if name not in excluded]
    for key in {"factors", "factor_names", "kinds"} & set(arrays):
        arrays[key] = np.asarray(arrays[key])[..., kept]
    dataset, what = evaluator.dataset, ""
    if isinstance(dataset, Sized):
        arrays["rows"], what = dataset.rows_of(evaluator.items), "; `rows` says which they are"
        if dataset.file_names is not None:
            arrays["files"], what = [dataset.file_names[row] for row in arrays["rows"]], "; `files` names them"
    buffer = io.BytesIO()
    np.savez(buffer, format=FORMAT, **arrays)
    make_folder(path.parent)
    write_bytes(path, buffer.getvalue())
    say(
        f"Wrote {pasteable(path)}: the codes of the {len(evaluator.items):,} scored images, in random order{what}. "
        f"`{command()} encode` gives every image's code, in order."
    )
