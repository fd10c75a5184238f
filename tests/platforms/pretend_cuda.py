"""The pretend device in CUDA's place, with graphs that record a step's operations and play them back.

It is a plug-in for pytest, and a module for a sweep's fork server to load. A record holds each operation's tensors and
Python arguments, so it freezes what a CUDA graph freezes: numbers, branches and addresses.
"""

import atexit
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace

import torch
from lightning.pytorch.accelerators import CUDAAccelerator
from lightning.pytorch.plugins import MixedPrecision
from pretend_device import DEVICE, RULES, plugged_in, tensors_in

from disent.data import datamodule
from disent.replay import lane
from disent.sweeps import card, processes
from disent.training.launch import ranks


class Generator:
    """CUDA's default generator. The pretend device draws from the CPU's, unless another state is in place."""

    def __init__(self, state=None):
        self.state, self.in_place = state, None

    def get_state(self):
        return torch.get_rng_state() if self.state is None else self.state

    def set_state(self, state):
        if self.state is None:
            torch.set_rng_state(state)
        else:
            self.state = state

    def clone_state(self):
        return Generator(self.get_state())

    def graphsafe_get_state(self):
        return self.in_place

    def graphsafe_set_state(self, state):
        self.in_place = state


class Graph:
    def capture_begin(self, **_):
        self.noise, self.before = GENERATOR.in_place, torch.get_rng_state()
        assert self.noise is not None, "a failed capture would break the default state"
        self.operations, self.overwritten = [], []
        RULES.graph = self

    def record(self, op, args, kwargs):
        """It runs, so that it has results. What it changed is put back at the end, since a capture runs no kernel."""
        named = dict(zip((argument.name for argument in op._schema.arguments), args, strict=False)) | kwargs
        written = [named.get(a.name) for a in op._schema.arguments if a.alias_info and a.alias_info.is_write]
        self.overwritten += [(tensor, tensor.clone()) for tensor in tensors_in(written)]
        result = op(*args, **kwargs)
        if not op.is_view:
            self.operations.append((op, args, kwargs, tensors_in(result)))
        return result

    def capture_end(self):
        RULES.graph = None
        with torch.no_grad():
            for tensor, content in reversed(self.overwritten):
                tensor.copy_(content)
        torch.set_rng_state(self.before)

    def replay(self):
        RULES.launches += 3  # the graph, and its seed and offset
        outer = torch.get_rng_state()
        torch.set_rng_state(self.noise.get_state())
        with torch.no_grad(), torch._C._DisableTorchDispatch():
            for op, args, kwargs, results in self.operations:
                for recorded, fresh in zip(results, tensors_in(op(*args, **kwargs)), strict=True):
                    if recorded.data_ptr() != fresh.data_ptr():
                        recorded.copy_(fresh)
        self.noise.set_state(torch.get_rng_state())
        torch.set_rng_state(outer)


class Stream:
    def __init__(self, device=None):
        pass

    def wait_stream(self, other):
        pass

    def synchronize(self):
        pass

    def record_event(self):
        return SimpleNamespace(query=iter([False, True]).__next__)  # never done at the first look


def _mixed(self, precision, device, scaler=None, original=MixedPrecision.__init__):
    if device == "cuda":
        device, scaler = DEVICE.type, torch.amp.GradScaler(DEVICE.type, 1.0) if precision == "16-mixed" else None
    original(self, precision, device, scaler)


GENERATOR, _host_generator, _for_good = Generator(), torch.Generator, ExitStack()
for owner, stand_ins in {
    torch.cuda: {
        "CUDAGraph": Graph,
        "Stream": Stream,
        "current_stream": Stream,
        "stream": nullcontext,
        "default_generators": [GENERATOR],
        "device_count": lambda: 1,
        "graph_pool_handle": object,
        "mem_get_info": lambda: (2**36, 2**36),
        "synchronize": lambda: None,
        "get_sync_debug_mode": lambda: RULES.on_wait,
        "set_sync_debug_mode": lambda mode: setattr(RULES, "on_wait", mode),
    },
    CUDAAccelerator: {
        "is_available": staticmethod(lambda: True),
        "auto_device_count": staticmethod(lambda: 1),
        "parse_devices": staticmethod(lambda devices: [0]),
        "get_parallel_devices": staticmethod(lambda devices: [DEVICE]),
        "setup_device": lambda self, device: None,
        "setup": lambda self, trainer: None,
        "teardown": lambda self: None,
    },
    MixedPrecision: {"__init__": _mixed},
    torch: {"Generator": type("Generator", (_host_generator,), {"__new__": lambda *_, **__: _host_generator()})},
    ranks: {"choose_device": lambda asked: "cpu" if asked == "cpu" else "cuda"},
    lane: {"has_graphs": lambda device: device.type == DEVICE.type},
    card: {"DEVICE": DEVICE},
    datamodule: {"VALIDATION_BATCHES": 1},
    processes: {"PRELOAD": [*processes.PRELOAD, __name__]},
}.items():
    for name, stand_in in stand_ins.items():
        setattr(owner, name, stand_in)
torch.set_float32_matmul_precision("high")
_for_good.enter_context(plugged_in())
atexit.register(_for_good.close)
