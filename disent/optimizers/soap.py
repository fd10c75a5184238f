"""Vyas et al., 2024: Adam in the eigenbases of each weight matrix's two gradient covariances.

Small matrices cost more to call than to multiply. So those of one shape are rotated as a stack, Adam runs once on a
flat vector of them all, and the covariances take in several gradients at a time.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from disent.errors import check_betas, check_integer, check_number
from disent.optimizers.stack import MOST_PENDING, Stack, State


class SOAP(torch.optim.Optimizer):
    """A parameter is a matrix of its first axis by the rest. Sides longer than `max_side` get plain Adam.

    The bases follow the covariances by one power iteration every `basis_every` steps. The first step only finds
    the first bases, and the rate then rises linearly over `warmup_steps`. `weight_decay` is AdamW's.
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
        weight_decay: float = 0.0,
    ) -> None:
        defaults = {
            "lr": check_number("lr", lr),
            "betas": check_betas("betas", betas),
            "covariance_beta": check_number("covariance_beta", covariance_beta, 0, 0.99999),
            "basis_every": check_integer("basis_every", basis_every),
            "max_side": check_integer("max_side", max_side, 0),
            "warmup_steps": check_integer("warmup_steps", warmup_steps, 0),
            "eps": check_number("eps", eps, 1e-30),
            "weight_decay": check_number("weight_decay", weight_decay),
        }
        super().__init__(params, defaults)
        self._blocks: dict[tuple[int, ...], _Block] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._blocks = {}

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        earlier, self._blocks = self._blocks, {}
        with torch.no_grad():
            for group in self.param_groups:
                for parameters in self._in_step(group):
                    states = [self.state[parameter] for parameter in parameters]
                    block = earlier.get(_identity(states)) or _Block(parameters, states)
                    block.update(states, group)
                    self._blocks[block.identity] = block
        return loss

    @property
    def phase(self) -> tuple[tuple[int, bool], ...] | None:
        """Steps of one phase launch the same kernels. It is None until every kind of work has been done once."""
        blocks = self._blocks.values()
        return tuple(block.phase for block in blocks) if blocks and all(block.renewed for block in blocks) else None

    @property
    def counts(self) -> list[tuple[int, int]]:
        """All of its state that is not in tensors: each block's steps, and its pending gradients."""
        return [(block.states[0]["step"], block.states[0]["pending"]) for block in self._blocks.values()]

    @counts.setter
    def counts(self, counts: list[tuple[int, int]]) -> None:
        for block, (step, pending) in zip(self._blocks.values(), counts, strict=True):
            block.set_counts(step, pending)
            block.clock.fill_(step)
            block.slot.fill_(pending)

    def count_step(self) -> None:
        """What a step does on the host, for one whose kernels were replayed."""
        for block in self._blocks.values():
            block.count_step()

    def _in_step(self, group: dict[str, Any]) -> list[list[Tensor]]:
        """The parameters that have a gradient, in lists that can share a block. Nearly always that is one list."""
        lists = defaultdict(list)
        for parameter in group["params"]:
            if parameter.grad is not None:
                state = self.state[parameter]
                if not state:
                    state.update(_first_state(parameter, group["max_side"]))
                pending = state.setdefault("pending", 0)  # states of earlier releases have none
                lists[state["step"], pending, parameter.device, parameter.dtype].append(parameter)
        return list(lists.values())


def _first_state(parameter: Tensor, max_side: int) -> State:
    zeros = parameter.new_zeros(parameter.shape).view(*parameter.shape[:1] or (1,), -1)
    covariances = [zeros.new_zeros(side, side) if 1 < side <= max_side else None for side in zeros.shape]
    bases = [None if square is None else square.clone().fill_diagonal_(1) for square in covariances]
    return {"step": 0, "mean": zeros, "square": zeros, "covariances": covariances, "bases": bases}


def _identity(states: list[State]) -> tuple[int, ...]:
    """It changes when a state is loaded, moved or reset, and the block must then be built again."""
    return tuple(id(part) for s in states for part in (s["mean"], s["square"], *s["bases"], *s["covariances"]))


class _Block:
    """Parameters that are updated together. The tensors of their states become views of the block's own."""

    states: list[State]  # as of the latest update
    group: dict[str, Any]
    renewed = False

    def __init__(self, parameters: list[Tensor], states: list[State]) -> None:
        alike = defaultdict(list)
        for parameter, state in zip(parameters, states, strict=True):
            alike[state["mean"].shape, *(basis is None for basis in state["bases"])].append((parameter, state))
        self.parameters = [parameter for members in alike.values() for parameter, _ in members]
        vectors = [parameters[0].new_empty(sum(map(torch.numel, parameters))) for _ in range(4)]
        self.mean, self.square, self.rotated, self.flat = vectors  # the last two hold the gradient, and then the update
        sizes = [sum(parameter.numel() for parameter, _ in members) for members in alike.values()]
        self.pending = self.flat.new_zeros(MOST_PENDING, len(self.flat))  # gradients not yet in the covariances
        shares = (vector.split(sizes, dim=-1) for vector in (self.pending, *vectors))
        self.stacks = [
            Stack([state for _, state in members], *parts)
            for members, *parts in zip(alike.values(), *shares, strict=True)
        ]
        parts = self.flat.split([parameter.numel() for parameter in self.parameters])
        self.plain = [part.view(parameter.shape) for part, parameter in zip(parts, self.parameters, strict=True)]
        self.identity = _identity(states)
        # The two counts again, on the device, so that a CUDA graph freezes neither. They go with a rate that is there.
        self.clock = self.flat.new_full((), states[0]["step"], dtype=torch.float32)
        self.slot = self.flat.new_full((), states[0]["pending"], dtype=torch.int32)
        self.slots = torch.arange(MOST_PENDING, dtype=torch.int32, device=self.flat.device)[:, None]

    @property
    def phase(self) -> tuple[int, bool]:
        """How many gradients this step adds to the covariances, and whether it renews the bases."""
        pending, renewing = self.states[0]["pending"] + 1, self.states[0]["step"] % self.group["basis_every"] == 0
        return pending if renewing or pending == MOST_PENDING else 0, renewing

    def count_step(self) -> None:
        self.set_counts(self.states[0]["step"] + 1, 0 if self.phase[0] else self.states[0]["pending"] + 1)

    def set_counts(self, step: int, pending: int) -> None:
        for state in self.states:
            state["step"], state["pending"] = step, pending

    def update(self, states: list[State], group: dict[str, Any]) -> None:
        self.states, self.group = states, group
        step, (added, renewing), (beta1, beta2) = states[0]["step"], self.phase, group["betas"]
        torch._foreach_copy_(self.plain, [parameter.grad for parameter in self.parameters])  # type: ignore[misc]
        if isinstance(group["lr"], Tensor):
            torch.where(self.slots == self.slot, self.flat, self.pending, out=self.pending)
        else:
            self.pending[states[0]["pending"]] = self.flat
        if step:  # both moments stay in the rotated space, which saves two of six matrix products
            for stack in self.stacks:
                stack.rotate(stack.plain, out=stack.rotated)
            self.mean.lerp_(self.rotated, 1 - beta1)
            self.square.mul_(beta2).addcmul_(self.rotated, self.rotated, value=1 - beta2)
            torch.div(self.mean, torch.sqrt(self.square, out=self.rotated).add_(group["eps"]), out=self.rotated)
            for stack in self.stacks:
                stack.rotate_back(stack.rotated, out=stack.plain)
            self._descend(step)
        for stack in self.stacks if added else ():
            if stack.rotates:
                stack.add_to_covariances(added, group["covariance_beta"])
                if renewing:
                    stack.renew_bases()
        self.slot += 1 - added
        self.renewed |= renewing
        self.clock += 1
        self.count_step()

    def _descend(self, step: int) -> None:
        lr, (beta1, beta2), warmup = self.group["lr"], self.group["betas"], max(1, self.group["warmup_steps"])
        on_device = isinstance(lr, Tensor)
        count = self.clock if on_device else step
        lr = lr * ((self.clock / warmup).clamp(max=1) if on_device else min(1, step / warmup))
        if decay := self.group.get("weight_decay"):  # groups of earlier releases have none
            torch._foreach_mul_(self.parameters, 1 - lr * decay)
        size = lr * (1 - beta2**count) ** 0.5 / (1 - beta1**count)
        if on_device:
            self.flat.mul_(size)
        torch._foreach_sub_(self.parameters, self.plain, alpha=1 if on_device else size)
