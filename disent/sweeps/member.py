"""One run on a card: its steps, with no Trainer, and its reports to the run's own process."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

import torch
from lightning.pytorch.plugins import Precision
from torch import Tensor
from torch.utils._pytree import tree_map_only

from disent.data import DataModule, Dataset
from disent.replay.lane import Lane
from disent.replay.safety import notice
from disent.replay.steps import Outputs, Replayer, take_step
from disent.training.messages import STOP, Report, Start, dumps, loads
from disent.training.plugins.stepping import is_due
from disent.utils.seeding import Stream, seed_device, torch_seed

_STRETCH = 40  # steps that one run queues before the next has its turn
_MOST_QUEUED = 2  # stretches: a full queue would hold up the host, and with it every run
_MOST_UNREAD = 128 << 20  # bytes by which a run's steps may be ahead of its validations


class Link:
    """A connection that never blocks. `inbox` ends with None when the other side has gone."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.inbox, self._outbox = connection, SimpleQueue[Any](), SimpleQueue[Any]()
        self._queued = self._sent = 0
        for work in (self._read, self._write):
            threading.Thread(target=work, daemon=True).start()

    @property
    def unread(self) -> int:
        return self._queued - self._sent

    def send(self, message: bytes) -> None:
        self._queued += len(message)
        self._outbox.put(message)

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self.inbox.put(self.connection.recv_bytes())
        self.inbox.put(None)
        self._outbox.put(None)

    def _write(self) -> None:
        with self.connection:
            for message in iter(self._outbox.get, None):
                with suppress(OSError):
                    self.connection.send_bytes(message)
                self._sent += len(message)


class Member:
    """It does what the Trainer would, to the bit. On a CPU, as in tests, it has no lane."""

    def __init__(self, link: Link, start: Start, dataset: Dataset, device: torch.device, lane: Lane | None) -> None:
        self.link, self.start, self.config = link, start, start.config
        self.dataset, self.device, self.lane = dataset, device, lane
        self.ended = self._stopping = self._last = False
        self._unsolved: Outputs | None = None  # of the step after which it waits for a solution
        self._queued = deque[tuple[Any, list[Report]]]()  # for each stretch, its event and what it is copying
        self._notes: list[str] = []
        with self._running():
            self.model = loads(start.model).to(device)
            self.optimizer = self.model.configure_optimizers()
            self.optimizer.load_state_dict(start.optimizer_state)
        self.data = DataModule(dataset, self.config.batch_size, self.config.seed, labels=self.model.uses_labels)
        self.data.prepare(self.model, device)
        left = self.config.steps - self.model.step
        self.replayer = lane and Replayer(self.model, self.optimizer, lane, left, self._note)

    def advance(self) -> bool:
        """Queue a stretch of steps, unless something must be waited for. Returns whether it did."""
        while self._queued and (self._queued[0][0] is None or self._queued[0][0].query()):
            for report in self._queued.popleft()[1]:
                self.link.send(dumps(report))
        self.ended = self._last and not self._queued
        solutions = self._read()
        blocked = len(self._queued) >= _MOST_QUEUED or self.link.unread > _MOST_UNREAD or self._unsolved
        if self.ended or self._last or (blocked and not solutions):
            return False
        with self._running():
            reports = self._adopt(*solutions) if solutions else self._stretch()
            self._queued.append((self.lane and self.lane.stream.record_event(), reports))
        return True

    def close(self) -> Lane | None:
        """Returns its lane, for the next run."""
        if self.lane and self.replayer:
            self.lane.stream.synchronize()
            self.replayer = None  # now, since a collection during another's capture must not free its graphs
        self._queued.clear()
        return self.lane

    def _read(self) -> list[Any]:
        solutions = []
        while not self.link.inbox.empty():
            if (message := self.link.inbox.get()) is None:
                self.ended = True
            elif message == STOP:
                self._stopping = True
            else:
                solutions.append(loads(message))
        return solutions

    def _stretch(self) -> list[Report]:
        model, reports = self.model, list[Report]()
        last = min(model.step + (1 if self._stopping else _STRETCH), self.config.steps)
        for batch in self.data.batches(range(model.step, last)):
            seed_device(self.device, torch_seed(Stream.NOISE, self.config.seed, model.step, 0))
            outputs = self.replayer.step(batch, self._work) if self.replayer else take_step(model, self._work, batch)
            model.step += 1
            if model.solve_due():
                self._unsolved = outputs
                return [*reports, Report(model.step, weights=_download(model.state_dict()), solve=True)]
            reports += self._report(outputs)
            if self._last:
                break
        return reports

    def _adopt(self, solution: Any) -> list[Report]:
        outputs, self._unsolved = self._unsolved, None
        assert outputs is not None
        self.model.adopt(solution)
        if self.replayer:
            self.replayer.verify()
        return self._report(outputs)

    def _report(self, outputs: Outputs) -> list[Report]:
        step = self.model.step
        self._last = self._stopping or step == self.config.steps
        saving = self._last or is_due(step, self.config)
        if not saving and step % self.config.log_every:
            return []
        report = Report(step, Outputs(*_download((outputs.loss, outputs.terms, outputs.logs))))
        report.note, self._notes = "\n".join(self._notes), []
        if saving:
            report.weights, report.optimizer_state = _download((self.model.state_dict(), self.optimizer.state_dict()))
        return [report]

    def _note(self, reason: str) -> None:
        self._notes.append(notice(reason))

    def _work(self, batch: Any) -> Tensor:
        model, optimizer = self.model, self.optimizer

        def closure() -> Tensor:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.start.mixed):
                loss = model.training_step(batch, model.step)
            optimizer.zero_grad()
            loss.backward()
            model.on_before_optimizer_step(optimizer)
            if self.start.clip[0]:
                Precision().clip_gradients(optimizer, *self.start.clip)
            return loss

        return optimizer.step(closure)

    @contextmanager
    def _running(self) -> Iterator[None]:
        """On its own stream, and with the switches that Lightning set in its own process."""
        torch.backends.cudnn.benchmark = self.start.benchmark
        now = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
        if now != self.start.deterministic:
            torch.use_deterministic_algorithms(self.start.deterministic[0], warn_only=self.start.deterministic[1])
        with ExitStack() as stack:
            if self.lane:
                stack.enter_context(torch.cuda.stream(self.lane.stream))
            yield


def _download(values: Any) -> Any:
    """Copies that can be read once the stream has got this far."""
    return tree_map_only(Tensor, lambda tensor: tensor.detach().to("cpu", non_blocking=True, copy=True), values)
