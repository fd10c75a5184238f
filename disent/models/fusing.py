"""Runs a chain of elementwise operations as one pass, when training on a CPU.

Each torch operation reads and writes a whole batch of images, which takes longer than the arithmetic. A fused function
is defined by its plain formula, and that is what runs on a GPU, in other precisions and without gradients.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

Formula = Callable[..., Tensor]


def fused(formula: Formula) -> Formula:
    """`kernels.py` has two loops for `formula`: one of its name, and one with `_backward` added.

    Tensors are given by position, and each gets a gradient. Those given by keyword are data, which get none.
    """

    @functools.wraps(formula)
    def choose(*inputs: Tensor, **data: Tensor) -> Tensor:
        learning = any(x.requires_grad for x in inputs) and not any(x.requires_grad for x in data.values())
        if learning and torch.is_grad_enabled() and _ordinary(*inputs, *data.values()):
            return _Fused.apply(formula, data, *inputs)
        return formula(*inputs, **data)

    return choose


def _ordinary(*tensors: Tensor) -> bool:
    """Whether these are float32 arrays in memory, which no compiler, autocast or transform is following."""
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"):
        return False
    try:
        return all(
            x.is_cpu and x.dtype == torch.float32 and x.data_ptr() and unpack_dual(x).tangent is None for x in tensors
        )
    except RuntimeError:  # under vmap or torch.func, a tensor has no memory of its own
        return False


@functools.lru_cache(maxsize=64)
def _shape_of(formula: Formula, names: tuple[str, ...], *shapes: torch.Size) -> torch.Size:
    """The result's shape. The loops check no bounds, so this is also where shapes that do not fit are refused."""
    blanks, count = [torch.zeros(shape) for shape in shapes], len(shapes) - len(names)
    return formula(*blanks[:count], **dict(zip(names, blanks[count:], strict=True))).shape


def _run(name: str, *tensors: Tensor) -> None:
    from disent.models import kernels  # Numba takes half a second to import

    getattr(kernels, name)(*(tensor.contiguous().numpy() for tensor in tensors))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, formula: Formula, data: dict[str, Tensor], *inputs: Tensor) -> Tensor:
        tensors = *inputs, *data.values()
        ctx.formula, ctx.names = formula, tuple(data)
        ctx.save_for_backward(*tensors)
        result = torch.empty(_shape_of(formula, ctx.names, *(x.shape for x in tensors)), dtype=torch.float32)
        _run(formula.__name__, *tensors, result)
        return result

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        tensors = ctx.saved_tensors
        inputs = tensors[: len(tensors) - len(ctx.names)]
        if torch.is_grad_enabled() or not _ordinary(*outer):  # a second derivative, or many gradients at once
            data = dict(zip(ctx.names, tensors[len(inputs) :], strict=True))
            return None, None, *torch.func.vjp(functools.partial(ctx.formula, **data), *inputs)[1](*outer)
        gradients = [x.new_zeros(x.shape) if x.ndim <= 2 else x.new_empty(x.shape) for x in inputs]
        _run(f"{ctx.formula.__name__}_backward", *tensors, *outer, *gradients)
        return None, None, *gradients
