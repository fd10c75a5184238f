"""Telling any decoder a condition: it follows the code as further inputs, into the layers that read the code."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disent.conditions import Condition, usual_values
from disent.errors import DisentError
from disent.models.networks import Network

_HALF_TRUSTED = 100  # images of a class


class Conditioning(nn.Module):
    """Building one widens the network's decoder. Called with codes, it returns that decoder's input."""

    record: Tensor  # the conditions as JSON, so that the weights alone restore them
    usual: Tensor
    gains: Tensor  # (inputs,)

    def __init__(self, network: Network, conditions: Sequence[Condition]) -> None:
        super().__init__()
        gains = torch.tensor([gain for one in conditions for gain in _gains(one)])
        _widen_decoder(network, len(gains))
        self.conditions = tuple(conditions)
        self.values: Tensor | None = None
        record = json.dumps([asdict(one) for one in conditions]).encode()
        self.register_buffer("record", torch.tensor(list(record), dtype=torch.uint8))
        self.register_buffer("gains", gains)
        self.register_buffer("usual", self._inputs(torch.from_numpy(usual_values(conditions))), persistent=False)

    @staticmethod
    def read(record: Tensor) -> list[Condition]:
        return [Condition(**one) for one in json.loads(bytes(record.tolist()))]

    @contextmanager
    def given(self, values: Any) -> Iterator[None]:
        values = usual_values(self.conditions) if values is None else values
        values, outer = torch.as_tensor(values, device=self.record.device), self.values
        if values.shape[1:] != (len(self.conditions),):
            names = ", ".join(one.name for one in self.conditions)
            raise DisentError(f"this model's batches must end with each image's {names}, as a DataModule's do")
        self.values = values
        try:
            yield
        finally:
            self.values = outer

    def forward(self, z: Tensor) -> Tensor:
        inputs = self.usual if self.values is None else self._inputs(self.values)
        return torch.cat([z, inputs.to(z.dtype).expand(z.shape[0], -1)], dim=1)

    def _inputs(self, values: Tensor) -> Tensor:
        """One for each class or number, centred. An unknown value gives zeros."""
        columns = []
        for one, value in zip(self.conditions, values.float().split(1, dim=1), strict=True):
            if count := len(one.classes):
                one_hot = (value == torch.arange(count, device=value.device)).float()
                columns.append(one_hot - one_hot.mean(1, keepdim=True))
            else:
                columns.append(torch.where(value.isnan(), 0, value - one.usual))
        return torch.cat(columns, dim=1) * self.gains


def _gains(condition: Condition) -> list[float]:
    """A number spreads as a latent does. A small class is shrunk as a random effect is, or it would be memorised."""
    if not condition.classes:
        return [4 / (condition.high - condition.low)]
    return [2 * count / (count + _HALF_TRUSTED) for count in condition.counts]


@torch.no_grad()
def _widen_decoder(network: Network, added: int) -> None:
    """Give the linear layers that read the code more inputs, whose weights start at zero."""
    readers: set[nn.Linear] = set()
    code = torch.zeros(2, network.latents).to(next(network.parameters()))
    layers = [layer for layer in network.decoder.modules() if isinstance(layer, nn.Linear)]
    weights, training = [layer.weight for layer in layers], network.decoder.training

    def note_reader(layer: nn.Linear, inputs: tuple[Tensor, ...]) -> None:
        if inputs[0] is code:
            readers.add(layer)

    hooks = [layer.register_forward_pre_hook(note_reader) for layer in layers]
    try:
        network.decoder.eval()(code)
        for layer in readers:
            layer.weight = nn.Parameter(F.pad(layer.weight, (0, added)))
        network.decoder(F.pad(code, (0, added)))
        if not readers:
            raise TypeError("no linear layer reads the code")
    except (RuntimeError, TypeError, ValueError) as error:
        for layer, weight in zip(layers, weights, strict=True):
            layer.weight = weight
        raise DisentError(
            f"the network {type(network).__name__} cannot take data.condition: its decoder must read the code through "
            "linear layers alone"
        ) from error
    finally:
        network.decoder.train(training)
        for layer, hook in zip(layers, hooks, strict=True):
            layer.in_features = layer.weight.shape[1]
            hook.remove()
