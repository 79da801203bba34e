"""Changes that a camera or a website makes to a picture, and that a guard should let through."""

from __future__ import annotations

import io
from collections.abc import Callable

import torch
from torch import Tensor
from torchvision.transforms.functional import to_pil_image

from drr import Guard, Result
from drr.vision.images import read_images


def noisy(images: Tensor, grey_levels: float = 4) -> Tensor:
    noise = torch.randn(images.shape, generator=torch.Generator().manual_seed(0))
    return (images + grey_levels / 255 * noise).clamp(0, 1)


def _as_jpeg(image: Tensor) -> bytes:
    to_pil_image((image * 255).round().byte()).save(buffer := io.BytesIO(), "JPEG", quality=90)
    return buffer.getvalue()


HARMLESS: dict[str, Callable[[Tensor], Tensor]] = {
    "noise": noisy,
    "jpeg": lambda images: torch.stack(list(read_images(map(_as_jpeg, images)))),
    "brightness": lambda images: (images * 1.1).clamp(0, 1),
}


def flagged_shares(guard: Guard, images: Tensor, result: Result) -> dict[str, float]:
    """`result` is the guard's on `images` as they are. Half of them get each change, and up to 300 a heavier noise."""
    some = images[: len(images) // 2]
    results = {"benign": result} | {name: guard.check(change(some)) for name, change in HARMLESS.items()}
    results["heavy_noise"] = guard.check(noisy(some[:300], grey_levels=12))
    return {name: round(float(each.adversarial.mean()), 4) for name, each in results.items()}
