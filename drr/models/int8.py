"""The guard's own transformers in 8-bit integers, with answers that do not depend on the batch or the processor.

Rounding to 8 bits would turn a difference in the last bit of a float32 into a visible one. So the products are exact,
each token has a scale of its own, the activation is a table, and attention and normalisation are in float64.
"""

from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from drr.models.onednn import MOST_ROWS, padded, runs_onednn

Model = TypeVar("Model", bound=nn.Module)

# Without VNNI, two products are added in 16 bits. Weights of 7 bits never overflow that.
_LARGEST_WEIGHT = 63
_MIDDLE = 128


def int8_device(device: torch.device) -> torch.device:
    """Apple's GPUs have no float64."""
    return device if device.type == "cuda" else torch.device("cpu")


def in_int8(model: Model, twin: nn.Module) -> Model:
    """Convert a model like BERT in place, so never a user's victim. `twin` is the same model, loaded once more."""
    # Weights are mapped from their file, and what was read stays in memory as long as the model that it was read from.
    for path, layer in list(model.named_modules()):
        if type(layer) is nn.Linear:
            floats: Any = twin.get_submodule(path)
            model.set_submodule(path, Int8Linear(floats.weight, floats.bias, layer.in_features == layer.out_features))
        elif type(layer).__name__ in ("GELU", "GELUActivation"):
            model.set_submodule(path, _TabledGelu())
        elif isinstance(layer, nn.LayerNorm):
            layer.double().register_forward_pre_hook(lambda _, inputs: inputs[0].double())
    return model


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, double: bool = False) -> None:
        super().__init__()
        weight = weight.detach().float()
        self._scales = weight.abs().amax(1).clamp_min(1e-12) / _LARGEST_WEIGHT
        whole = (weight / self._scales[:, None]).round_()
        self._is_packed = runs_onednn(weight.device)
        self._whole = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None) if self._is_packed else whole
        self._bias = torch.zeros_like(self._scales) if bias is None else bias.detach().float().clone()
        self._gives = torch.float64 if double else torch.float32
        self._zero_points = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, inputs: Tensor) -> Tensor:
        parts = []
        for rows in inputs.reshape(-1, inputs.shape[-1]).float().split(MOST_ROWS):
            steps = rows.abs().amax(1, keepdim=True).clamp_min_(1e-12).div_(_MIDDLE - 1)
            parts.append(self._products((rows / steps).round_()).mul_(steps).add_(self._bias))
        return (torch.cat(parts) if parts[1:] else parts[0]).to(self._gives).view(*inputs.shape[:-1], -1)

    def _products(self, levels: Tensor) -> Tensor:
        if not self._is_packed:  # Floats hold these whole numbers exactly.
            return nn.functional.linear(levels, self._whole) * self._scales
        unsigned = padded(levels.to(torch.int8)).view(torch.uint8).add_(_MIDDLE), 1.0, _MIDDLE
        weights = self._whole, self._scales, self._zero_points
        products = torch.ops.onednn.qlinear_pointwise(*unsigned, *weights, None, 1.0, 0, torch.float32, "none", [], "")
        return products[: len(levels)]


class _TabledGelu(nn.Module):
    def forward(self, inputs: Tensor) -> Tensor:
        places = inputs.half().view(torch.int16).int().add_(2**15)
        return _gelu_of_every_half(inputs.device).index_select(0, places.flatten()).view_as(inputs)


@cache
def _gelu_of_every_half(device: torch.device) -> Tensor:
    halves = torch.arange(-(2**15), 2**15).short().view(torch.float16)
    return nn.functional.gelu(halves.double()).float().to(device)
