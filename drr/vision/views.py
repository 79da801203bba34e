"""What DRR and the second opinion look at: the pixels, or a frozen embedding of them."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from drr.core.modality import Batch, View
from drr.errors import LoadError
from drr.models.hub import model_folder
from drr.vision.modality import pixels, resize
from drr.vision.pretrained import load_timm
from drr.vision.probes import Shrinkage


@dataclass(frozen=True)
class Pixels(View):
    """The paper's view. Larger images are shrunk to at most `side` pixels each way."""

    side: int = 32

    def __call__(self, batch: Batch[Tensor]) -> Tensor:
        images = pixels(batch)
        return resize(images, [min(self.side, size) for size in images.shape[2:]])


@dataclass(frozen=True)
class Embedding(View):
    """A frozen timm network's last two stages for the image at `side` pixels, pooled to 2x2 and 1x1.

    `model` is a hub name or folder. The default sees the image so small that it costs a twelfth of a ResNet-18.
    """

    model: str = "timm/resnet18.a1_in1k"
    side: int = 64

    model_settings = ("model",)

    def __call__(self, batch: Batch[Tensor]) -> Tensor:
        network, mean, spread = _frozen(self.model, batch.device)
        images = resize(pixels(batch), (self.side, self.side), "bicubic")
        stages = network.forward_intermediates((images - mean) / spread, indices=2, intermediates_only=True)
        pooled = (functional.adaptive_avg_pool2d(stage, size) for stage, size in zip(stages, (2, 1), strict=True))
        return torch.cat([stage.flatten(1) for stage in pooled], 1)


@dataclass(frozen=True)
class Denoised(View):
    """Another view, of the image without its faint detail, where both sensor noise and small attacks live."""

    view: View

    def __call__(self, batch: Batch[Tensor]) -> Tensor:
        return self.view(batch.of(Shrinkage()(batch)))


@cache
def _frozen(name: str, device: torch.device) -> tuple[Any, Tensor, Tensor]:
    try:
        network = (
            load_timm(model_folder(name)).to(device, memory_format=torch.channels_last).eval().requires_grad_(False)
        )
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise LoadError(
            f"Cannot load the embedding {name!r} as a timm model with safetensors weights: {error}\n"
            "To do without it, use ImageGuard(victim, embedding=None)."
        ) from error
    mean, spread = (torch.tensor(network.pretrained_cfg[key], device=device)[:, None, None] for key in ("mean", "std"))
    return network, mean, spread
