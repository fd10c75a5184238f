"""One model's steps: eager at first, then captured, checked and replayed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from disent.errors import DisentError
from disent.models import Autoencoder
from disent.optimizers import SOAP
from disent.replay.dials import Dials
from disent.replay.lane import Lane, forbidding_waits
from disent.replay.safety import is_ours

Work = Callable[[Any], Tensor]  # a whole step, from a batch to the optimiser's update; it returns the loss

_LOSS_TOLERANCE = 1e-6  # a forward pass repeats exactly
_GRADIENT_TOLERANCE = 1e-2  # a backward pass adds in any order, perhaps in half precision


class WrongReplay(DisentError):
    """Some of the steps that have been taken were wrong."""


@dataclass
class Outputs:
    """What a step leaves to be logged. The next step may overwrite the tensors."""

    loss: Tensor
    terms: dict[str, Tensor]
    logs: list[tuple[tuple[Any, ...], dict[str, Any]]]  # the arguments of the model's own calls of `log`
    gradients: list[Tensor] = field(default_factory=list)

    def report(self, model: Any) -> Tensor:
        """Log as the model's `training_step` would have, and return its loss."""
        for args, kwargs in self.logs:
            model.log(*args, **kwargs)
        if model.trainer.log_every_n_steps:
            model.terms = dict(self.terms)
            model.log_terms(self.loss)
        return self.loss


def take_step(model: Autoencoder, work: Work, batch: Any) -> Outputs:
    """The model's calls of `log` are noted and not made, since a replay must repeat them."""
    logs: list[Any] = []
    vars(model)["log"] = lambda *args, **kwargs: logs.append((args, kwargs))
    try:
        loss = work(batch).detach()
    finally:
        del vars(model)["log"]
    return Outputs(loss, dict(model.terms), logs, [p.grad for p in model.parameters() if p.grad is not None])


class Replayer:
    """There is a graph for each phase of the optimiser and the network, since a graph freezes Python's branches too.

    `steps` are still to be taken. If one waits for the GPU, cannot be captured, or differs once replayed, it is taken
    again from a saved copy, `on_fallback` is told why, and all later steps are eager. `graphs=False` makes them all so.
    """

    def __init__(
        self,
        model: Autoencoder,
        optimizer: Optimizer,
        lane: Lane,
        steps: float,
        on_fallback: Callable[[str], None],
        graphs: bool = True,
    ) -> None:
        self.model, self.optimizer, self.lane = model, optimizer, lane
        self.on_fallback, self.enabled = on_fallback, graphs
        self.replayed, self._last = 0, model.step + steps - 1
        self._dials, self._soap = Dials(model, optimizer), optimizer if isinstance(optimizer, SOAP) else None
        self._frozen: list[Any] = []
        self._form: Any = None
        self.forget()

    def forget(self) -> None:
        """After anything that may have changed what a step does."""
        self._graphs: dict[Any, tuple[torch.cuda.CUDAGraph, Outputs]] = {}
        self._settled = 0  # eager steps since then
        self._checked_at = 0

    def verify(self) -> None:
        """Forget the graphs if something that they froze has changed: an address, a mode or a setting."""
        model = self.model
        frozen = [
            [(tensor.data_ptr(), tensor.requires_grad) for tensor in chain(model.parameters(), model.buffers())],
            [module.training for module in model.modules()],
            [schedule.start if schedule.constant else None for schedule in model.schedules.values()],
            [{key: group[key] for key in group.keys() - {"params", "lr"}} for group in self.optimizer.param_groups],
        ]
        if frozen != self._frozen:
            self._frozen = frozen
            self.forget()

    def step(self, batch: Any, work: Work) -> Outputs:
        """Call `verify` first if other code has had the model since the last step."""
        with self.lane.running(), self._dials.turned():
            fixed = self._fix(batch) if self.enabled else None
            eager = partial(take_step, self.model, work, batch if fixed is None else fixed)
            if fixed is None:
                return eager()
            phase = self.model.step % self.model.network.period, self._soap.phase if self._soap else ()
            if phase in self._graphs and not self._check_due():
                return self._replay(phase)
            first = not self._settled or phase[1] is None  # these make the optimiser's state, and choose the kernels
            outputs = eager() if first else self._guarded(eager, phase)
            self._settled += 1
            self.verify()
            return outputs

    def _fix(self, batch: Any) -> Any:
        """The batch at the graphs' own addresses, or None if it has another form than the first, as a last one may."""
        parts, structure = tree_flatten(batch)
        if not all(isinstance(part, Tensor) for part in parts):
            return None
        form = structure, [(part.shape, part.dtype) for part in parts]
        if self._form is None:
            self._form, self._parts = form, [torch.empty_like(part) for part in parts]
            self._batch = tree_unflatten(self._parts, structure)
        if form != self._form:
            return None
        for fixed, part in zip(self._parts, parts, strict=True):
            fixed.copy_(part)
        return self._batch

    def _replay(self, phase: Any) -> Outputs:
        graph, outputs = self._graphs[phase]
        self.lane.replay(graph)
        if self._soap:
            self._soap.count_step()
        self.replayed += 1
        return outputs

    def _check_due(self) -> bool:
        """At a graph's first use for a later step, which shows a frozen number, and on to the end of a user's class."""
        again = self.model.step >= min(2 * self._checked_at, self._last)
        return not self._checked_at or (again and not is_ours(self.model))

    def _guarded(self, eager: Callable[[], Outputs], phase: Any) -> Outputs:
        """A step that may fail on the way to being replayed."""
        restore = self._save()
        if phase in self._graphs:
            expected = eager()
            restore()
            if _agree(expected, outputs := self._replay(phase)):
                self._checked_at = self.model.step
                return outputs
            if self._checked_at:
                raise WrongReplay(
                    f"{type(self.model).__name__} says that it is replayable, but between steps {self._checked_at:,} "
                    f"and {self.model.step:,} its replayed step began to differ from its own. Make whatever changes "
                    "during training a schedule, or take replayable away, and start anew"
                )
            reason = "a replayed step differs from an eager one"
        else:
            try:
                return self._capture(eager, phase) if self._settled > 1 else _without_waits(eager)
            except Exception as error:  # if the step itself is at fault, it will raise again
                cause = str(error.__context__ or error).strip().partition("\n")[0]
                reason = f"its step {'cannot be captured' if self._settled > 1 else 'waits for the GPU'} ({cause})"
        restore()
        self.enabled = False
        self.forget()
        self.on_fallback(reason)
        return eager()

    def _capture(self, eager: Callable[[], Outputs], phase: Any) -> Outputs:
        with _capturable(self.optimizer):
            self._graphs[phase] = graph, outputs = self.lane.capture(eager)
        self.lane.replay(graph)  # the capture has done the step's counting
        return outputs

    def _save(self) -> Callable[[], None]:
        """Returns a function that puts the model, the optimiser and the noise back as they are now."""
        buffers = [(module, *named) for module in self.model.modules() for named in module.named_buffers(recurse=False)]
        state = [part for part in tree_leaves(list(self.optimizer.state.values())) if isinstance(part, Tensor)]
        tensors = [*self.model.parameters(), *self.model.buffers(), *state]
        copies, noise = [tensor.detach().clone() for tensor in tensors], self.lane.generator.get_state()
        counts = self._soap.counts if self._soap else []

        @torch.no_grad()
        def restore() -> None:
            for module, name, buffer in buffers:
                setattr(module, name, buffer)
            torch._foreach_copy_(tensors, copies)
            self.lane.generator.set_state(noise)
            if self._soap:
                self._soap.counts = counts

        return restore


def _without_waits(eager: Callable[[], Outputs]) -> Outputs:
    with forbidding_waits():
        return eager()


def _agree(eager: Outputs, replayed: Outputs) -> bool:
    """A run that has diverged passes, and is stopped where any run is."""
    first, second = (torch.cat([one.flatten().float() for one in each.gradients]) for each in (eager, replayed))
    if first.shape != second.shape:
        return False
    same = (eager.loss - replayed.loss).abs() <= _LOSS_TOLERANCE * eager.loss.abs()
    same &= (first - second).norm() <= _GRADIENT_TOLERANCE * first.norm()
    return bool(same | ~(eager.loss + first.norm()).isfinite())


@contextmanager
def _capturable(optimizer: Optimizer) -> Iterator[None]:
    """Only for the capture: a checkpoint that held Adam's flag would not resume on a CPU."""
    groups = [group for group in optimizer.param_groups if group.get("capturable") is False]
    for group in groups:
        group["capturable"] = True
    try:
        yield
    finally:
        for group in groups:
            group["capturable"] = False
