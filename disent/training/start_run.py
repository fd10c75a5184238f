"""Starting or resuming one run in its folder."""

import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from disent.errors import DisentError
from disent.runs.claiming import locked, new_folder, refuse_overwrite
from disent.runs.config import Config
from disent.runs.folder import Run
from disent.runs.title import data_title
from disent.utils.files import make_folder
from disent.utils.importing import import_training
from disent.utils.terminal import pasteable, say

if TYPE_CHECKING:
    from disent.training.run_parts import Objects, RunParts


def start_run(
    config: Config,
    resumed: Run | None = None,
    objects: "Objects | None" = None,
    on_start: Callable[[Run], None] = lambda run: None,
) -> Run:
    """Returns the run, whose results say how it ended. `on_start` is called once its folder is claimed."""
    import_training()  # only once the config has been read without a mistake
    from disent.runs.checkpoints import drop_optimizer
    from disent.training.fit_loop import fit
    from disent.training.launch.ranks import rank
    from disent.training.run_parts import RunParts

    parts = RunParts(config, resumed, objects)
    if resumed and config.origin and not parts.resuming:
        raise DisentError(f"{resumed.folder} began from another run's weights, and never saved them: make it anew")
    if resumed or config.run_dir:
        run = resumed or Run(Path(str(config.run_dir)).expanduser())
    elif parts.ranks.count > 1 and parts.ranks.launched:
        raise DisentError("under torchrun or srun, give run_dir= so that all ranks agree on the folder")
    else:
        run = Run(new_folder(config.model["name"]))
    if rank() > 0:
        fit(parts, run)
        return run

    make_folder(run.folder)
    with locked(run.lock_file, run.folder), _naming_a_move(run):
        if resumed:
            run.set_aside_damaged_records()
        else:
            refuse_overwrite(run)
            config.run_dir = str(run.folder)
        if parts.resuming and parts.model.step == config.steps and run.read_results().status == "finished":
            more = " A larger steps= extends it." if config.keep == "all" else ""
            say(f"{run.folder} has finished its {config.steps:,} steps.{more}")
        else:
            run.remove_partial_files()
            if resumed:  # first, or a kill could leave a longer run marked finished
                run.update_results(status="pending", error=None)
            run.write_config(config.to_dict())
            parts.dataset.save_split(run.folder)
            on_start(run)
            say(_heading(parts, run))
            (fit if parts.ranks.launched else _train_ranks)(parts, run)
        if config.keep == "model" and run.read_results().status == "finished":
            drop_optimizer(run)
    return run


@contextmanager
def _naming_a_move(run: Run) -> Iterator[None]:
    """If the folder goes, whatever writes next fails, and TensorBoard's thread would print a traceback as well."""
    hook = threading.excepthook
    threading.excepthook = lambda failure: hook(failure) if run.lock_file.exists() else None
    try:
        yield
    except (OSError, DisentError) as error:
        if run.lock_file.exists():
            raise
        raise DisentError(f"{run.folder} was moved or deleted in training; go on with resume=NEW_FOLDER") from error
    finally:
        threading.excepthook = hook


def _heading(parts: "RunParts", run: Run) -> str:
    config, ranks = parts.config, parts.ranks
    verb = f"Resuming from step {parts.model.step:,}:" if parts.resuming and parts.model.step else "Training"
    where = ranks.accelerator if ranks.count == 1 else f"{ranks.count} × {ranks.accelerator}"
    recipe = f" of the {config.recipe} recipe" if config.recipe else ""
    what = f"{config.model['name']} on {data_title(config.to_dict())}, {config.steps:,} steps{recipe} on {where}"
    return f"{verb} {what}, in {pasteable(run.folder)}"


def _train_ranks(parts: "RunParts", run: Run) -> None:
    from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

    from disent.training.launch.ranks import spawn

    try:
        # As bytes, since torch would put the weights in memory that all ranks share.
        stopped_by = spawn(_train_rank, parts.ranks.count, run, pickle.dumps(parts.objects))
    except (ProcessExitedException, ProcessRaisedException) as error:
        message = run.read_results().error or f"rank {error.error_index} ended: {str(error).strip().splitlines()[-1]}"
        run.update_results(status="failed", error=message)
        raise DisentError(message) from error
    if stopped_by and run.read_results().status not in ("finished", "failed"):
        run.update_results(status="interrupted", signal=stopped_by)


def _train_rank(run: Run, objects: bytes) -> None:
    import_training()
    from disent.training.fit_loop import fit
    from disent.training.run_parts import RunParts

    try:
        fit(RunParts(Config.parse(run.config()), run, pickle.loads(objects)), run)
    except DisentError:
        if not run.read_results().error:
            raise
        sys.exit(1)
