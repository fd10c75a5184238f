"""Runs a chain of cheap operations as one compiled loop on a CPU.

Each torch operation reads and writes a whole batch of images, which takes longer than the arithmetic. A fused function
is defined by its plain formula, and that is what runs on a GPU, in other precisions and under transforms such as vmap.
"""

import functools
import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

Formula = Callable[..., Tensor]


def fused(kernels: str = "disent.models.kernels") -> Callable[[Formula], Formula]:
    """The module `kernels` has a loop of the formula's name, which takes its arguments and then the array to fill.

    Tensors that get a gradient are given by position, and the others by keyword. The loop `NAME_backward` takes them
    all, then the gradient of the result, and then an array for each gradient. Those of matrices and vectors start at 0.
    """

    def decorate(formula: Formula) -> Formula:
        names = tuple(inspect.getfullargspec(formula).kwonlyargs)

        @functools.wraps(formula)
        def choose(*inputs: Tensor, **data: Tensor) -> Tensor:
            tensors = *inputs, *(data[name] for name in names)
            if _ordinary(*tensors) and not any(x.requires_grad for x in data.values()):
                return _Fused.apply(kernels, formula, names, *tensors)
            return formula(*inputs, **data)

        return choose

    return decorate


def _ordinary(*tensors: Tensor) -> bool:
    """Whether these are float32 arrays in memory, which no compiler, autocast or transform is following."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.is_autocast_enabled("cpu"):
        return False
    if torch._C._are_functorch_transforms_active():  # even if they share these tensors, they refuse `_Fused`
        return False
    try:
        return all(
            x.is_cpu and x.dtype == torch.float32 and x.data_ptr() and unpack_dual(x).tangent is None for x in tensors
        )
    except RuntimeError:  # a batch of gradients has no memory of its own
        return False


@functools.lru_cache(maxsize=64)
def _shape_of(formula: Formula, names: tuple[str, ...], *shapes: torch.Size) -> torch.Size:
    """The result's shape. The loops check no bounds, so this is also where shapes that do not fit are refused."""
    blanks, count = [torch.zeros(shape) for shape in shapes], len(shapes) - len(names)
    return formula(*blanks[:count], **dict(zip(names, blanks[count:], strict=True))).shape


def _run(kernels: str, name: str, *tensors: Tensor) -> None:
    loop = getattr(import_module(kernels), name)  # not sooner, since Numba takes half a second to import
    loop(*(tensor.contiguous().numpy() for tensor in tensors))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: str, formula: Formula, names: tuple[str, ...], *tensors: Tensor) -> Tensor:
        ctx.kernels, ctx.formula, ctx.names = kernels, formula, names
        ctx.save_for_backward(*tensors)
        result = tensors[0].new_empty(_shape_of(formula, names, *(x.shape for x in tensors)))
        _run(kernels, formula.__name__, *tensors, result)
        return result

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        tensors = ctx.saved_tensors
        inputs = tensors[: len(tensors) - len(ctx.names)]
        if torch.is_grad_enabled() or not _ordinary(*outer):  # a second derivative, or many gradients at once
            data = dict(zip(ctx.names, tensors[len(inputs) :], strict=True))
            gradients = torch.func.vjp(functools.partial(ctx.formula, **data), *inputs)[1](*outer)
        else:
            gradients = [x.new_zeros(x.shape) if x.ndim <= 2 else x.new_empty(x.shape) for x in inputs]
            _run(ctx.kernels, f"{ctx.formula.__name__}_backward", *tensors, *outer, *gradients)
        return None, None, None, *gradients, *[None] * len(ctx.names)
