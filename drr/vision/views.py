"""What DRR and the second opinion look at: the pixels, or a frozen embedding of them."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from drr.errors import needs_extra
from drr.modality import Batch, View
from drr.vision.modality import pixels, resize

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Pixels(View):
    """The paper's view. Larger images are shrunk to at most `side` pixels each way."""

    side: int = 32

    def __call__(self, batch: Batch[Tensor]) -> Tensor:
        images = pixels(batch)
        return resize(images, [min(self.side, size) for size in images.shape[2:]])


@dataclass(frozen=True)
class Embedding(View):
    """A frozen DINOv2's summary of the image at `side` pixels."""

    name: str = "facebook/dinov2-small"
    side: int = 98

    def __call__(self, batch: Batch[Tensor]) -> Tensor:
        images = functional.interpolate(pixels(batch), (self.side, self.side), mode="bicubic", antialias=True)
        mean, spread = (images.new_tensor(values)[:, None, None] for values in (_IMAGENET_MEAN, _IMAGENET_STD))
        return _embedder(self.name, batch.device)((images - mean) / spread).pooler_output


@cache
def _embedder(name: str, device: torch.device) -> Any:
    with needs_extra("vision"):
        from transformers import AutoModel

    model = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
    return model.to(device).eval().requires_grad_(False)
