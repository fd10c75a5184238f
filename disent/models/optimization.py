"""One optimiser for a whole model, from its config, with a learning rate that may follow a schedule."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from torch.optim import Optimizer

from disent.errors import DisentError
from disent.utils.components import UNSAVED, build, keywords, resolve, to_spec

OptimizerChoice = type[Optimizer] | functools.partial[Optimizer] | Mapping[str, Any] | None

ADAM = {"_target_": "torch.optim.Adam"}


def optimizer_spec(choice: OptimizerChoice) -> dict[str, Any]:
    """Plain values, which a checkpoint can hold."""
    if choice is None:
        return dict(ADAM)
    target: Any
    if isinstance(choice, Mapping):
        target = resolve("optimizer", choice, Optimizer)
        options = {key: value for key, value in choice.items() if key != "name" and not key.startswith("_")}
    else:
        target, options = (choice.func, choice.keywords) if isinstance(choice, functools.partial) else (choice, {})
    is_class = isinstance(target, type) and issubclass(target, Optimizer)
    if not is_class or UNSAVED in (spec := to_spec(target, options)):
        raise DisentError(
            "optimizer must be a class such as torch.optim.AdamW, or a partial of one with plain arguments; "
            "for anything else, override configure_optimizers"
        )
    if "lr" in spec:
        raise DisentError("the learning rate is set by lr, beside the optimizer and not inside it")
    return spec


def make_optimizer(
    spec: Mapping[str, Any], groups: list[dict[str, Any]], lr: float | Callable[[], float], fused: bool
) -> Optimizer:
    """A function `lr` is asked before every step. A number is set once, and so left to any scheduler of the user's."""
    options = {key: tuple(value) if isinstance(value, list) else value for key, value in spec.items()}
    if fused and "fused" in keywords(resolve("optimizer", spec, Optimizer))[0] and "foreach" not in options:
        options.setdefault("fused", True)
    try:
        optimizer = build("optimizer", options, Optimizer, params=groups, lr=lr() if callable(lr) else lr)
    except DisentError:
        raise
    except (ValueError, TypeError) as error:
        raise DisentError(f"cannot build the optimizer {spec['_target_']}: {error}") from error

    def set_rates(*_: Any) -> None:
        for index, group in enumerate(optimizer.param_groups):
            if index == 0 or "lr_scale" in group:
                group["lr"] = (lr() if callable(lr) else lr) * group.get("lr_scale", 1)

    set_rates()
    if callable(lr):
        optimizer.register_step_pre_hook(set_rates)
    return optimizer
