"""`disent.export`: an encoder and a decoder that need no disent, as ONNX or as torch's own exported programs."""

import builtins
import copy
import io
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from disent import __version__
from disent.conditions import usual_values
from disent.data.streams import conversion_of, ranges_of
from disent.errors import DisentError
from disent.evaluation import encoders
from disent.evaluation.decoding import sample_codes
from disent.evaluation.opening import OpenRun, PathName, open_run
from disent.models import Autoencoder, Periodic
from disent.utils.files import make_folder, to_json, write_bytes

METADATA = "disent.json"  # the key of an ONNX file's metadata, and the name of a .pt2 file's extra file
_TRACED_ROWS, _CHECKED_ROWS = 3, (1, 64)
_TOLERANCE = 1e-3  # of a code, and of a pixel from 0 to 1

Function = Callable[..., np.ndarray]


def export(
    run: Any, out: PathName, *, data_path: PathName | None = None, config_dir: PathName | None = None
) -> tuple[Path, Path]:
    """Write the encoder to `out`, a new .onnx or .pt2 file, and the decoder beside it, as in model.decoder.onnx.

    Both take any number of rows, and are written only if they give the run's own codes and images. Returns their paths.
    """
    out = Path(out)
    paths, onnx = (out, out.with_suffix(f".decoder{out.suffix}")), out.suffix.lower() == ".onnx"
    if not onnx and out.suffix.lower() != ".pt2":
        raise DisentError(f"the exported file's name must end in .onnx or .pt2, and {out} does not")
    if taken := [path for path in paths if path.exists()]:
        raise DisentError(f"{taken[0]} exists already: remove it, or choose another name")
    if onnx and not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise DisentError("ONNX needs disent-lab's [onnx] extra: install that, or export to a .pt2 file")
    opened = open_run(run, config_dir, data_path=data_path)
    model, about = copy.deepcopy(opened.autoencoder("exported")).cpu().float(), to_json(_describe(opened))
    make_folder(out.parent)

    with encoders.frozen(model):
        encoder, decoder = _Encoder(model), _Decoder(model)
        codes = _some_codes(opened, max(_CHECKED_ROWS))
        parts = {encoder: [decoder(*codes)], decoder: codes}  # so the check needs no data
        files = [_convert(part, inputs, onnx, about) for part, inputs in parts.items()]
    for path, content in zip(paths, files, strict=True):
        write_bytes(path, content)
    return paths


class _Part(nn.Module):
    inputs: Sequence[str]
    output: str

    def __init__(self, model: Autoencoder) -> None:
        super().__init__()
        self.model = model

    def difference(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.abs(first - second)


class _Encoder(_Part):
    inputs, output = ("images",), "codes"

    def forward(self, images: Tensor) -> Tensor:
        return self.model.infer(images).codes

    def difference(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Relative for a large code, and the short way round for an angle."""
        periods = [one.period if isinstance(one, Periodic) else np.inf for one in self.model.latent_space]
        apart = np.abs(first - second)
        return np.minimum(apart, np.abs(periods - apart)) / np.maximum(1, np.abs(first))


class _Decoder(_Part):
    inputs, output = ("codes", "conditions"), "images"

    def forward(self, codes: Tensor, conditions: Tensor | None = None) -> Tensor:
        with self.model.given(conditions):
            return self.model.generate(codes).float().sigmoid().contiguous()


def _describe(opened: OpenRun) -> dict[str, Any]:
    model, like = opened.model, opened.preparation()
    images: dict[str, Any] = {"shape": model.network.shape, "axes": "n, channels, height, width", "range": [0, 1]}
    conversion, ranges = conversion_of(like), ranges_of(like)
    if conversion.size or ranges:  # it was trained on files
        images["preparation"] = asdict(conversion) | {"black_and_white": ranges}
    return {
        "run": opened.title,
        "step": model.step,
        "disent": __version__,
        "images": images,
        "latents": [
            {key: value for key in ("name", "kind", "period", "classes") if (value := getattr(one, key, None))}
            for one in opened.latents()
        ],
        "conditions": [
            {"name": one.name} | ({"classes": one.classes} if one.classes else {"range": [one.low, one.high]})
            for one in model.conditions
        ],
    }


def _some_codes(opened: OpenRun, rows: int) -> list[Tensor]:
    """The decoder's inputs."""
    try:
        codes, given = sample_codes(opened, rows, seed=0)
    except DisentError:  # a latent has no prior, and no codes were saved
        codes = np.random.default_rng(0).standard_normal((rows, len(opened.latents())))
        given = usual_values(opened.model.conditions, rows)
    return [torch.tensor(values, dtype=torch.float32) for values in (codes, given) if values.size]


def _convert(part: _Part, inputs: list[Tensor], onnx: bool, about: str) -> bytes:
    """The file's content, once it has been loaded again and held against the model."""
    refusal = f"this {type(part.model).__name__} cannot be exported"
    try:
        with _quiet():
            program = _trace(part, tuple(one[:_TRACED_ROWS].clone() for one in inputs))
            content, loaded = _as_onnx(program, part, about) if onnx else _as_pt2(program, about)
            found = [loaded(*(one[:rows] for one in inputs)) for rows in _CHECKED_ROWS]
    except Exception as error:  # tracers and runtimes raise many types
        while isinstance(error.__cause__, Exception):
            error = error.__cause__
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)[:200]
        other = " A .pt2 file can hold more than ONNX can." if onnx else ""
        raise DisentError(
            f"{refusal}: no graph could be made that gives its {part.output} ({cause}).{other}"
        ) from error
    for rows, values in zip(_CHECKED_ROWS, found, strict=True):
        expected = part(*(one[:rows] for one in inputs)).numpy()
        apart = part.difference(expected, values).max() if values.shape == expected.shape else np.inf
        if not apart <= _TOLERANCE:
            raise DisentError(f"{refusal}: the exported {part.output} differ from the run's by {apart:.2g}")
    return content


def _trace(part: _Part, inputs: tuple[Tensor, ...]) -> ExportedProgram:
    """With nothing in it but what it computes with: no source paths, and no state that only training needs."""
    length, rows = len, Dim("rows", min=1)
    # Python's len gives a plain number, which would fix the size of the batch.
    with patch.object(builtins, "len", lambda sized: sized.shape[0] if isinstance(sized, Tensor) else length(sized)):
        program = torch.export.export(part, inputs, dynamic_shapes=[{0: rows} for _ in inputs], strict=False)
    for module in program.graph_module.modules():
        for node in module.graph.nodes:  # type: ignore[union-attr]
            node.meta.pop("stack_trace", None)
    unused = {node.name for node in program.graph.find_nodes(op="placeholder") if not node.users}
    for spec in program.graph_signature.input_specs:
        for stored in (program.state_dict, program.constants):
            if isinstance(value := stored.get(spec.target), Tensor):
                own = value.detach().clone(memory_format=torch.contiguous_format)  # a view cannot always be saved
                own = own.zero_() if spec.arg.name in unused else own
                stored[spec.target] = nn.Parameter(own) if isinstance(value, nn.Parameter) else own
    return program


def _as_pt2(program: ExportedProgram, about: str) -> tuple[bytes, Function]:
    buffer = io.BytesIO()
    torch.export.save(program, buffer, extra_files={METADATA: about})
    module = torch.export.load(io.BytesIO(buffer.getvalue())).module()
    return buffer.getvalue(), lambda *inputs: module(*inputs).numpy()


def _as_onnx(program: ExportedProgram, part: _Part, about: str) -> tuple[bytes, Function]:
    import onnxruntime

    names = list(part.inputs[: len(program.graph_signature.user_inputs)])
    converted = torch.onnx.export(program, input_names=names, output_names=[part.output], dynamo=True, verbose=False)
    assert converted is not None
    converted.model.metadata_props[METADATA] = about
    content = converted.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return content, lambda *inputs: session.run(None, dict(zip(names, map(np.asarray, inputs), strict=True)))[0]


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporters print whole graphs, and warn of much that the check against the run settles."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
