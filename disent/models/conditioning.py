"""Telling any decoder a condition: it follows the code as further inputs, into the layers that read the code."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disent.conditions import Condition
from disent.errors import DisentError
from disent.models.networks import Network


def as_inputs(conditions: Sequence[Condition], values: Tensor) -> Tensor:
    """(n, conditions) values -> (n, inputs), centred and about as spread as a latent. An unknown value gives zeros."""
    columns = []
    for one, value in zip(conditions, values.float().split(1, dim=1), strict=True):
        if count := len(one.classes):
            one_hot = (value == torch.arange(count, device=value.device)).float()
            columns.append((one_hot - one_hot.mean(1, keepdim=True)) * math.sqrt(count))
        else:
            columns.append(torch.where(value.isnan(), 0, (value - one.usual) * 4 / (one.high - one.low)))
    return torch.cat(columns, dim=1)


@torch.no_grad()
def widen_decoder(network: Network, conditions: Sequence[Condition]) -> None:
    """Give the linear layers that read the code an input for each class or number. Their weights start at zero."""
    added, readers = sum(len(one.classes) or 1 for one in conditions), set[nn.Linear]()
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
