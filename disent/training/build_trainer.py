"""Lightning's Trainer from the `trainer`, `logger` and `callbacks` of a config."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.strategies import DDPStrategy, Strategy
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from disent.errors import DisentError, check_integer, unknown
from disent.replay import ReplayStrategy
from disent.runs.checkpoints import AtomicCheckpointIO
from disent.training.launch.ranks import Ranks
from disent.utils.components import build, keywords

T = TypeVar("T")

_REASONS = {
    "a run counts steps, not epochs: set steps": "max_steps max_epochs min_epochs limit_train_batches",
    "set val_every, in steps": "val_check_interval check_val_every_n_epoch",
    "a run's results come from its validations: set val_every and scoring": "limit_val_batches",
    "set log_every": "log_every_n_steps",
    "set logger; TensorBoard always stays": "logger enable_autolog_hparams",
    "set callbacks": "callbacks",
    "set run_dir": "default_root_dir",
    "a run always logs and saves: set steps=1 for a quick trial": "fast_dev_run barebones enable_checkpointing",
    "every batch is drawn afresh from the seed, the step and the rank": (
        "overfit_batches use_distributed_sampler reload_dataloaders_every_n_epochs"
    ),
    "a run has no such loop": "limit_test_batches limit_predict_batches",
    "a run brings its own, for its checkpoints and processes": "plugins model_registry",
}
_REFUSED = {name: reason for reason, names in _REASONS.items() for name in names.split()}
_OURS = ("compile", "replay", "threads")
_STRATEGIES = ("auto", "ddp", "ddp_find_unused_parameters_false", "ddp_find_unused_parameters_true")


def make_trainer(
    ranks: Ranks,
    options: Mapping[str, Any],
    callbacks: Sequence[Callback],
    replay: bool = True,
    follower: Strategy | None = None,
    **own: Any,
) -> Trainer:
    """`options` are the user's, and `own` the run's. With a `follower`, the steps are taken by another process."""
    valid = [name for name in keywords(Trainer)[0] if name not in _REFUSED]
    for key in options:
        if key in _REFUSED:
            raise DisentError(f"trainer.{key} cannot be used in a run: {_REFUSED[key]}")
        if key not in valid:
            raise unknown("setting", f"trainer.{key}", [f"trainer.{name}" for name in [*valid, *_OURS]])
        if isinstance(options[key], Mapping) and "_target_" in options[key]:
            raise DisentError(f"trainer.{key} takes a plain value; to give an object, use disent.train")
    check_integer("trainer.accumulate_grad_batches", options.get("accumulate_grad_batches", 1))  # 0 would never end
    defaults: dict[str, Any] = {"num_sanity_val_steps": 0, "enable_model_summary": False, "inference_mode": False}
    options = {**defaults, "benchmark": not options.get("deterministic"), **options}
    if (strategy := options.pop("strategy", "auto")) not in _STRATEGIES:
        raise DisentError(
            f"trainer.strategy={strategy} cannot be used in a run, which starts its own processes and saves whole "
            f"models; choose from: {', '.join(_STRATEGIES)}"
        )
    options["enable_progress_bar"] = has_progress_bar(callbacks)
    if ranks.count > 1:
        strategy = DDPStrategy(find_unused_parameters=strategy.endswith("true"))
    else:
        strategy = follower or (ReplayStrategy(replay) if ranks.accelerator == "cuda" else "auto")
    try:
        return Trainer(
            accelerator="cpu" if follower else ranks.accelerator,
            devices=ranks.indexes or ranks.devices,
            num_nodes=ranks.num_nodes,
            precision=ranks.precision,  # type: ignore[arg-type]
            strategy=strategy,
            plugins=[ranks.environment(), AtomicCheckpointIO()],
            callbacks=list(callbacks),
            enable_autolog_hparams=False,
            max_epochs=-1,
            **options,
            **own,
        )
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise DisentError(f"Lightning refuses the trainer's settings: {' '.join(str(error).split())}") from error


def has_progress_bar(callbacks: Sequence[Callback]) -> bool:
    return any(isinstance(callback, ProgressBar) for callback in callbacks)


def build_each(group: str, specs: Mapping[str, Any], base: type[T]) -> list[T]:
    """The loggers or the callbacks of a config."""
    built = []
    for name, spec in specs.items():
        try:
            built.append(build(f"{group} {name}", spec, base, labels=()))
        except DisentError:
            raise
        except ImportError as error:
            extra = f": install disent-lab with its [{name}] extra" if name in ("mlflow", "wandb") else f": {error}"
            raise DisentError(f"the {group} {name} needs a library that is missing{extra}") from error
        except Exception as error:  # each library has its own kinds
            raise DisentError(f"cannot build the {group} {name}: {' '.join(str(error).split())}") from error
    return built


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Without its advice on choices that a run has already made. Every other warning stays."""
    loggers = {logger: logger.level for logger in map(logging.getLogger, ("lightning.pytorch", "lightning.fabric"))}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)  # on workers, modes, Slurm and unused GPUs
        warnings.filterwarnings("ignore", category=FutureWarning, module=r"lightning\.")  # of its own use of torch
        warnings.filterwarnings("ignore", "Checkpoint directory|Experiment logs directory|Grad strides do not match")
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in loggers.items():
                logger.setLevel(level)
