"""An accelerator without hardware: its tensors keep their data on the CPU, and are as strict as a GPU's.

It refuses mixed devices, `.numpy()` and, like MPS, float64, notes whatever would make the host wait, and counts the
calls that would launch a kernel. It says nothing about speed or about a real GPU's kernels. Importing it changes torch
for good, through private interfaces.
"""

import traceback
from contextlib import contextmanager

import torch
from torch.utils import _foreach_utils
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

aten = torch.ops.aten
_READ_BACK = {  # the host needs their value, their output's shape, or their status
    *(aten._local_scalar_dense, aten.equal, aten.allclose, aten.is_nonzero),
    *(aten.nonzero, aten.masked_select, aten._unique2, aten.unique_dim, aten.bincount, aten._linalg_check_errors),
}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_COPIES = {aten._to_copy, aten.copy_}
_FREE = {aten._unsafe_view, aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten.new_empty_strided}
_TF32 = dict.fromkeys([aten.convolution, aten.convolution_overrideable], torch.backends.cudnn.conv)
_TF32 |= dict.fromkeys([aten.mm, aten.addmm, aten.bmm], torch.backends.cuda.matmul)


class _Backend(_DummyBackendModule):
    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        torch.set_rng_state(state)

    def mem_get_info(self, device=None):
        return 2**36, 2**36

    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


_setup_privateuseone_for_python_backend("pretend", _Backend())
DEVICE = torch.device("pretend", 0)


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset(), "dtype": host.dtype}
        self = cls._make_wrapper_subclass(cls, host.shape, device=DEVICE, **layout)
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return RULES.__torch_dispatch__(op, types, args, kwargs)

    def __tensor_flatten__(self):  # with these two, `Module.to` swaps a parameter's content in place
        return ["host"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return DeviceTensor(inner["host"])

    def __reduce_ex__(self, protocol):
        raise RuntimeError("a tensor is being saved on its device, so the file would not open without one")

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def __repr__(self):
        return f"DeviceTensor({self.host})"

    def data_ptr(self):
        return self.host.data_ptr()

    def tolist(self):
        return self.cpu().tolist()


def _map(function, value):
    """Over its tensors. This runs for every operation, and torch's own pytree would take most of the time."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if type(value) in (list, tuple):
        return type(value)([_map(function, part) for part in value])
    return {key: _map(function, part) for key, part in value.items()} if type(value) is dict else value


def tensors_in(value):
    found = []
    _map(found.append, value)
    return found


class Rules(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits, self.float64, self.launches, self.tf32_in_scoring = [], False, 0, 0
        self.on_wait, self.graph = "default", None  # as CUDA's debug mode; and the graph that is being captured

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        tensors = tensors_in((args, kwargs))
        from_device = any(isinstance(tensor, DeviceTensor) for tensor in tensors)
        asked = (kwargs or {}).get("device")
        to_device = from_device if asked is None else torch.device(asked).type == DEVICE.type
        if not (from_device or to_device):
            return op(*args, **kwargs or {})

        self._check(op.overloadpacket, args, kwargs or {}, tensors, from_device, to_device)
        self.launches += not (op.is_view or op.overloadpacket in _FREE)
        host_args, host_kwargs = _map(lambda tensor: getattr(tensor, "host", tensor), (args, kwargs or {}))
        host_kwargs |= {} if asked is None else {"device": "cpu"}
        result = self.graph.record(op, host_args, host_kwargs) if self.graph else op(*host_args, **host_kwargs)
        given = {id(getattr(tensor, "host", tensor)): tensor for tensor in tensors} if op._schema.is_mutable else {}

        def place(tensor):
            if id(tensor) in given:  # changed in place
                return given[id(tensor)]
            if to_device and tensor.dtype == torch.float64 and not self.float64:
                raise TypeError(f"{op} gives float64, which MPS lacks")
            return DeviceTensor(tensor) if to_device else tensor

        return _map(place, result)

    def _check(self, op, args, kwargs, tensors, from_device, to_device):
        on_host = [tensor for tensor in tensors if not isinstance(tensor, DeviceTensor)]
        if op in _COPIES:
            upload = to_device and (isinstance(args[0], DeviceTensor) if op is aten.copy_ else True)
            if (on_host or not to_device) and not (upload and (kwargs.get("non_blocking") or args[2:] == (True,))):
                self._wait("a blocking upload" if upload else "a download")
        elif op in _INDEXING and isinstance(args[0], DeviceTensor):
            indices = [index for index in args[1] if index is not None]
            if any(index.dtype == torch.bool or not isinstance(index, DeviceTensor) for index in indices):
                self._wait("indexing by a mask or a list")
        elif op in _READ_BACK or (op is aten.repeat_interleave and "output_size" not in kwargs):
            self._wait(str(op))
        elif from_device and op is not aten._has_compatible_shallow_copy_type and any(t.ndim for t in on_host):
            raise RuntimeError(f"{op} was given tensors on two devices")
        if op is aten.grid_sampler_2d_backward or (op is aten.grid_sampler_2d and args[3] != 0):
            raise RuntimeError(
                "MPS has grid_sample only forwards and padded with zeros, and CUDA's backward pass varies"
            )
        if op in (aten._fused_adam_, aten._fused_adamw_):
            for together in zip(*args[:4], strict=True):
                if len({tuple(s for s, n in zip(t.stride(), t.shape, strict=True) if n > 1) for t in together}) > 1:
                    raise RuntimeError("fused Adam needs a parameter, its gradient and its moments in one layout")
        if (switch := _TF32.get(op)) and switch.fp32_precision == "tf32" and not torch.is_grad_enabled():
            self.tf32_in_scoring += any("/disent/evaluation/" in frame.filename for frame in traceback.extract_stack())

    def _wait(self, cause):
        if self.on_wait == "error" or self.graph:
            raise RuntimeError(f"{cause} waits for the device")
        ours = [frame for frame in traceback.extract_stack() if "/disent/" in frame.filename]
        self.waits.append(f"{cause} under {ours[-1].filename}:{ours[-1].lineno}" if ours else cause)


RULES = Rules()


def _lowered(op):
    def under_autocast(*args):
        dtype = torch.get_autocast_dtype(DEVICE.type)
        with torch.autocast(DEVICE.type, enabled=False):
            return op(*_map(lambda tensor: tensor.to(dtype), args))

    return under_autocast


@contextmanager
def plugged_in():
    everything, operators = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    everything.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    products = (aten.linear.default, aten.matmul.default, aten.mm.default, aten.bmm.default)
    for op in (aten.conv2d.default, aten.conv_transpose2d.input, *products):
        operators.impl(op, _lowered(op), "AutocastPrivateUse1")
    operators.impl(
        aten.silu_backward.default, aten.silu_backward.default, "PrivateUse1"
    )  # or torch would take it apart
    torch._C._set_only_lift_cpu_tensors(True)  # so that torch.tensor(..., device=) is seen as the upload that it is
    _foreach_utils._foreach_supported_types.append(DeviceTensor)  # so that clipping takes them all at once
    torch.Tensor.pin_memory = lambda tensor: tensor
    with torch.autograd.set_multithreading_enabled(False), RULES:
        yield
