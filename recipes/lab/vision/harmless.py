"""Changes that a camera or a website makes to a picture, and that a guard should let through."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import jpeg


def noisy(images: Tensor, grey_levels: float = 4) -> Tensor:
    noise = torch.randn(images.shape, generator=torch.Generator().manual_seed(0))
    return (images + grey_levels / 255 * noise).clamp(0, 1)


HARMLESS: dict[str, Callable[[Tensor], Tensor]] = {
    "noise": noisy,
    "jpeg": lambda images: jpeg((images * 255).round().byte(), quality=90) / 255,
    "brightness": lambda images: (images * 1.1).clamp(0, 1),
}
