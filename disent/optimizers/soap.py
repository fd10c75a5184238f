"""Vyas et al., 2024: Adam in the eigenbases of each weight matrix's two gradient covariances."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from disent.errors import check_betas, check_integer, check_number

Sides = list[Tensor | None]  # a square matrix for the rows and one for the columns; None leaves that side unrotated


class SOAP(torch.optim.Optimizer):
    """A parameter is a matrix of its first axis by the rest. Sides longer than `max_side` get plain Adam.

    The bases follow the covariances by one power iteration every `basis_every` steps. The first step only finds
    the first bases, and the rate then rises linearly over `warmup_steps`.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: Sequence[float] = (0.95, 0.99),
        covariance_beta: float = 0.97,
        basis_every: int = 10,
        max_side: int = 300,
        warmup_steps: int = 50,
        eps: float = 1e-8,
    ) -> None:
        defaults = {
            "lr": check_number("lr", lr),
            "betas": check_betas("betas", betas),
            "covariance_beta": check_number("covariance_beta", covariance_beta, 0, 0.99999),
            "basis_every": check_integer("basis_every", basis_every),
            "max_side": check_integer("max_side", max_side, 0),
            "warmup_steps": check_integer("warmup_steps", warmup_steps, 0),
            "eps": check_number("eps", eps, 1e-30),
        }
        super().__init__(params, defaults)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        self._update(parameter, parameter.grad, group)
        return loss

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        gradient, state = gradient.reshape(*gradient.shape[:1] or (1,), -1), self.state[parameter]
        if not state:
            state.update(_first_state(gradient, group["max_side"]))
        step, (beta1, beta2) = state["step"], group["betas"]
        state["step"] += 1
        if step:  # both moments stay in the rotated space, which saves two of six matrix products
            rotated = _rotate(gradient, state["bases"])
            state["mean"].lerp_(rotated, 1 - beta1)
            state["square"].mul_(beta2).addcmul_(rotated, rotated, value=1 - beta2)
            update = _rotate_back(state["mean"] / state["square"].sqrt().add_(group["eps"]), state["bases"])
            lr = group["lr"] * min(1, step / max(1, group["warmup_steps"]))
            parameter.sub_(update.view_as(parameter), alpha=lr * math.sqrt(1 - beta2**step) / (1 - beta1**step))
        for covariance, rows in zip(state["covariances"], (gradient, gradient.T), strict=True):
            if covariance is not None:
                covariance.addmm_(rows, rows.T, beta=group["covariance_beta"], alpha=1 - group["covariance_beta"])
        if step % group["basis_every"] == 0:
            _renew_bases(state)


def _first_state(gradient: Tensor, max_side: int) -> dict[str, Any]:
    covariances = [gradient.new_zeros(side, side) if 1 < side <= max_side else None for side in gradient.shape]
    return {
        "step": 0,
        "mean": torch.zeros_like(gradient),
        "square": torch.zeros_like(gradient),
        "covariances": covariances,
        "bases": [None if zeros is None else zeros.clone().fill_diagonal_(1) for zeros in covariances],
    }


def _renew_bases(state: dict[str, Any]) -> None:
    """One power iteration, with the vectors sorted by their eigenvalues. The moments move with them."""
    bases = state["bases"]
    mean = _rotate_back(state["mean"], bases)
    for axis, covariance in enumerate(state["covariances"]):
        if covariance is not None:
            image = covariance @ bases[axis]
            order = (bases[axis] * image).sum(0).argsort(descending=True, stable=True)
            bases[axis] = _orthonormal(image.index_select(1, order))
            state["square"] = state["square"].index_select(axis, order)
    state["mean"] = _rotate(mean, bases)


def _orthonormal(columns: Tensor) -> Tensor:
    """torch has no QR in half precision, and only lately on MPS."""
    device, dtype = "cpu" if columns.is_mps else columns.device, torch.promote_types(columns.dtype, torch.float32)
    return torch.linalg.qr(columns.to(device, dtype)).Q.to(columns)


def _rotate(matrix: Tensor, bases: Sides) -> Tensor:
    left, right = bases
    matrix = matrix if left is None else left.T.mm(matrix)
    return matrix if right is None else matrix.mm(right)


def _rotate_back(matrix: Tensor, bases: Sides) -> Tensor:
    left, right = bases
    matrix = matrix if left is None else left.mm(matrix)
    return matrix if right is None else matrix.mm(right.T)
