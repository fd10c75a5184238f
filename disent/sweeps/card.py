"""A GPU's one process in a sweep. It takes the steps of every run that connects to it, side by side.

Processes that share a GPU only take turns on it, whereas the streams of one process overlap.
"""

import io
import os
import threading
import time
import traceback
from contextlib import redirect_stderr, suppress
from multiprocessing import AuthenticationError, current_process
from multiprocessing.connection import Connection, Listener
from queue import SimpleQueue
from typing import Any

import torch

from disent.data import Dataset
from disent.data.torch_dataset import build_dataset
from disent.replay import lane
from disent.replay.steps import WrongReplay
from disent.sweeps.member import Link, Member
from disent.training.messages import Report, draws_of, dumps, loads
from disent.utils.components import find_own_modules
from disent.utils.hardware import keep_memory

DEVICE = torch.device("cuda", 0)  # the only one that this process can see
_MOST_AT_ONCE = 16  # more are no quicker
_IDLE = 0.001  # seconds to rest when no run can go on
_BACKLOG = 128


def serve(sweep: Connection) -> None:
    """Until the sweep has closed its end and every run has gone."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # as Lightning does for a deterministic run
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")  # hardware queues; with 8, streams wait for each other
    torch.set_num_threads(1)
    keep_memory()
    card = Card(DEVICE if os.environ["CUDA_VISIBLE_DEVICES"] else torch.device("cpu"))
    with Listener(backlog=_BACKLOG, authkey=current_process().authkey) as listener:
        threading.Thread(target=card.listen, args=(listener,), daemon=True).start()
        sweep.send((listener.address, torch.cuda.mem_get_info()[0] if lane.has_graphs(card.device) else 2**62))
        while card.members or not sweep.poll():
            card.take_turns()


class Card:
    def __init__(self, device: torch.device) -> None:
        self.device, self.members = device, list[Member]()
        self._arrivals, self._lanes = SimpleQueue[tuple[Link, bytes]](), list[lane.Lane]()
        self._datasets: dict[str, Dataset] = {}

    def listen(self, listener: Listener) -> None:
        while True:
            with suppress(EOFError, ConnectionError, AuthenticationError):  # a run that was stopped as it connected
                connection = listener.accept()
                with suppress(OSError):  # or killed in the middle of its message
                    start = connection.recv_bytes()
                    self._arrivals.put((Link(connection), start))

    def take_turns(self) -> None:
        busy = False
        for member in list(self.members):
            try:
                busy |= member.advance()
            except WrongReplay as error:
                member.link.send(dumps(Report(-1, note=str(error), fatal=True)))
                member.ended = True
            except Exception:
                self._fail(member.link)
                member.ended = True
            if member.ended:
                self.members.remove(member)
                self._lanes += filter(None, [member.close()])
        if len(self.members) < _MOST_AT_ONCE and not self._arrivals.empty():
            link, start = self._arrivals.get()
            try:
                self._admit(link, loads(start))
            except Exception:
                self._fail(link)
        elif not busy:
            time.sleep(_IDLE)

    def _admit(self, link: Link, start: Any) -> None:
        find_own_modules(start.config.config_dir)
        key = repr((start.config.data, start.draws))
        if key not in self._datasets:  # runs on the same data share it, and its images on the GPU
            in_use = [member.dataset for member in self.members]
            self._datasets = {name: one for name, one in self._datasets.items() if one in in_use}
            with redirect_stderr(io.StringIO()):  # the sweep has said it all
                dataset = build_dataset(start.config.data)
                dataset.keep_split(start.folder)
            if draws_of(dataset) != start.draws:
                raise RuntimeError("the data here is not the run's")
            self._datasets[key] = dataset
        if lane.has_graphs(self.device) and not self._lanes:
            self._lanes.append(lane.Lane(self.device))
        own = self._lanes.pop() if self._lanes else None
        member = Member(link, start, self._datasets[key], self.device, own)
        first = not any(
            (one.dataset, one.config.network) == (member.dataset, start.config.network) for one in self.members
        )
        member.advance()
        if own and first:  # it may have made tables on the GPU that other lanes will read
            own.stream.synchronize()
        self.members.append(member)

    def _fail(self, link: Link) -> None:
        """That run goes on in its own process. If it has broken CUDA, this process ends, and so do all the others."""
        link.send(dumps(Report(-1, note=traceback.format_exc())))
        if lane.has_graphs(self.device):
            torch.cuda.synchronize()
