"""Quicker forward passes of a recipe's own victim."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation

from drr.models.onednn import runs_onednn
from drr.text.victims import TransformersVictim

# Rounding to bfloat16 moves a lead by a few hundredths, so a smaller one than this might have the wrong sign.
_CLOSE_CALL = 0.12


def fuse_activations(model: nn.Module, exact: bool = True) -> None:
    """ALBERT's takes eight operations where one gives the same. A quicker one differs by less than bfloat16 rounds."""
    for path, layer in list(model.named_modules()):
        if isinstance(layer, NewGELUActivation | nn.GELU):
            model.set_submodule(path, nn.GELU("tanh" if exact else "none"))


def packed(victim: TransformersVictim) -> TransformersVictim:
    """Still in float32, but through oneDNN. On AMD's processors that is twice as fast as PyTorch's default."""
    if not runs_onednn(victim.device):
        return victim
    model = copy.deepcopy(victim.model)
    for path, layer in list(model.named_modules()):
        if type(layer) is nn.Linear and layer.out_features >= 128:
            model.set_submodule(path, _PackedLinear(layer))
    return TransformersVictim(model, victim.tokenizer)


class Draft(TransformersVictim):
    """Answers in bfloat16, and leaves close calls to the float32 victim."""

    def __init__(self, victim: TransformersVictim, exact: TransformersVictim) -> None:
        super().__init__(copy.deepcopy(victim.model).bfloat16(), victim.tokenizer)
        fuse_activations(self.model, exact=False)
        self._exact = exact

    def __call__(self, texts: Sequence[Any]) -> Tensor:
        logits = super().__call__(texts).float()
        if rows := torch.where(logits.topk(2).values.diff()[:, 0] > -_CLOSE_CALL)[0].tolist():
            logits[rows] = self._exact([texts[row] for row in rows])
        return logits


class _PackedLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weight, self.bias = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 256), layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self.bias, "none", [], "")
