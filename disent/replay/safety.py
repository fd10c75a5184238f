"""What is known to be safe to replay. Each function gives the reason why something is not, or None."""

from collections.abc import Iterable

from lightning.pytorch import Callback, LightningModule, Trainer, callbacks
from torch import nn
from torch.optim import Adam, AdamW, Optimizer

from disent.models import Autoencoder
from disent.optimizers import SOAP

_LONGEST_PERIOD = 64  # each step of it has a graph, which costs an eager step and keeps its own gradients
_STEP_HOOKS = (
    "on_train_batch_start",
    "on_before_zero_grad",
    "on_before_backward",
    "on_after_backward",
    "on_before_optimizer_step",
    "on_train_batch_end",
)
_WATCHERS = (  # they only read
    callbacks.EarlyStopping,
    callbacks.LearningRateMonitor,
    callbacks.ModelCheckpoint,
    callbacks.ModelSummary,
    callbacks.RichModelSummary,
    callbacks.RichProgressBar,
    callbacks.Timer,
    callbacks.TQDMProgressBar,
)


def notice(reason: str) -> str:
    return f"Steps are not replayed as CUDA graphs, and so are slower: {reason}."


def is_ours(thing: object) -> bool:
    return type(thing).__module__.startswith("disent.")


def unknown_callbacks(trainer: Trainer) -> list[Callback]:
    """Those that may change the model."""
    return [one for one in trainer.callbacks if not is_ours(one) and type(one) not in _WATCHERS]  # type: ignore[attr-defined]


def why_eager(trainer: Trainer, model: LightningModule, optimizers: Iterable[Optimizer]) -> str | None:
    if trainer.accumulate_grad_batches > 1:
        return "gradients are accumulated"
    if trainer.precision == "16-mixed":
        return "16-mixed must look at each step's gradients, which bf16-mixed need not"
    for callback in unknown_callbacks(trainer):
        if hooks := [hook for hook in _STEP_HOOKS if _overrides(callback, hook)]:
            return f"the callback {type(callback).__name__} has {hooks[0]}"
    if not isinstance(model, Autoencoder):
        return f"{type(model).__name__} is not a disent.models.Autoencoder"
    return _why_not_model(model) or _why_not_optimizers(model, list(optimizers))


def _overrides(callback: Callback, hook: str) -> bool:
    return hook in vars(callback) or getattr(type(callback), hook) is not getattr(Callback, hook)


def _why_not_model(model: Autoencoder) -> str | None:
    """A user's model vouches for all its parts. One of ours cannot vouch for a user's network."""
    for part in model.modules():
        if part._compiled_call_impl is not None:
            return "the model is compiled"
        if part._forward_hooks or part._forward_pre_hooks or part._backward_hooks:
            return f"{type(part).__name__} has a hook"
        if not (model.replayable if part is model else not is_ours(model) or _is_safe(part)):
            return f"{type(part).__name__} does not set replayable = True"
    return None


def _is_safe(part: nn.Module) -> bool:
    return vars(type(part)).get("replayable", type(part).__module__.startswith(("disent.", "torch.nn.")))


def _why_not_optimizers(model: Autoencoder, optimizers: list[Optimizer]) -> str | None:
    if not model.automatic_optimization or len(optimizers) != 1:
        return f"{type(model).__name__} steps its optimisers itself"
    kind, groups = type(optimizers[0]), optimizers[0].param_groups
    if kind is not SOAP and not (kind in (Adam, AdamW) and all(group["fused"] for group in groups)):
        return "the optimiser is neither SOAP nor a fused Adam or AdamW"
    if model.network.period > _LONGEST_PERIOD:
        return f"at this size of image, the network's work repeats only every {model.network.period} steps"
    return None
