"""The CUDA calls that capture and replay one run's steps."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

T = TypeVar("T")


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


class Lane:
    """A stream, a memory pool and a generator state, for one run at a time.

    Graphs on one stream would share cuBLAS's workspace, and graphs on one state would overwrite each other's seed.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self.generator = torch.cuda.default_generators[device.index or 0]
        self._renew()

    def _renew(self) -> None:
        self._pool, self._noise = torch.cuda.graph_pool_handle(), self.generator.clone_state()
        self._latest: torch.cuda.CUDAGraph | None = None  # a pool lasts only while one of its graphs does

    @contextmanager
    def running(self) -> Iterator[None]:
        """On this stream, in order with the caller's."""
        outer = torch.cuda.current_stream(self.device)
        if outer == self.stream:
            yield
            return
        self.stream.wait_stream(outer)
        try:
            with torch.cuda.stream(self.stream):
                yield
        finally:
            outer.wait_stream(self.stream)

    def capture(self, work: Callable[[], T]) -> tuple[torch.cuda.CUDAGraph, T]:
        """`work` runs its Python, but no kernel. `torch.cuda.graph` would also wait for every other stream."""
        graph, default = torch.cuda.CUDAGraph(), self.generator.graphsafe_get_state()
        self.generator.graphsafe_set_state(self._noise)  # a capture that fails breaks the state in use
        try:
            graph.capture_begin(pool=self._pool, capture_error_mode="thread_local")
            try:
                result = work()
            finally:
                graph.capture_end()
        except Exception:
            self._renew()
            raise
        finally:
            self.generator.graphsafe_set_state(default)
        self._latest = graph
        return graph, result

    def replay(self, graph: torch.cuda.CUDAGraph) -> None:
        """It draws the noise that an eager step would have drawn."""
        self._noise.set_state(self.generator.get_state())
        graph.replay()
        self.generator.set_state(self._noise.get_state())


@contextmanager
def forbidding_waits() -> Iterator[None]:
    """Whatever would wait for the GPU raises a RuntimeError instead."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before)
