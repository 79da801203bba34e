"""Changes that a camera or a website makes to a picture, and that a guard should let through."""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import partial

import torch
from PIL.Image import Image
from torch import Tensor
from torchvision.transforms.functional import to_pil_image

from drr import Guard, Result
from drr.vision.images import read_images


def noisy(images: Tensor, grey_levels: float = 4) -> Tensor:
    noise = torch.randn(images.shape, generator=torch.Generator().manual_seed(0))
    return (images + grey_levels / 255 * noise).clamp(0, 1)


# Pillow dithers a picture when it is given its palette.
ENCODINGS: dict[str, Callable[[Image, io.BytesIO], None]] = {
    "png": lambda picture, file: picture.save(file, "PNG", compress_level=1),
    "jpeg": lambda picture, file: picture.save(file, "JPEG", quality=75),
    "webp": lambda picture, file: picture.save(file, "WEBP", quality=75),
    "gif": lambda picture, file: picture.quantize(palette=picture.quantize()).save(file, "GIF"),
}


def saved_as(encoding: str, images: Tensor) -> Tensor:
    """The images as they come back from a file."""
    return _through(ENCODINGS[encoding], images)


def _through(save: Callable[[Image, io.BytesIO], None], images: Tensor) -> Tensor:
    def encoded(image: Tensor) -> bytes:
        save(to_pil_image((image * 255).round().byte()), file := io.BytesIO())
        return file.getvalue()

    return torch.stack(list(read_images(map(encoded, images))))


HARMLESS: dict[str, Callable[[Tensor], Tensor]] = {
    "noise": noisy,
    "jpeg": partial(_through, lambda picture, file: picture.save(file, "JPEG", quality=90)),
    "brightness": lambda images: (images * 1.1).clamp(0, 1),
}


def flagged_shares(guard: Guard, images: Tensor, result: Result) -> dict[str, float]:
    """`result` is the guard's on `images` as they are. Half of them get each change, and up to 300 a heavier noise."""
    some = images[: len(images) // 2]
    results = {"benign": result} | {name: guard.check(change(some)) for name, change in HARMLESS.items()}
    results["heavy_noise"] = guard.check(noisy(some[:300], grey_levels=12))
    return {name: round(float(each.adversarial.mean()), 4) for name, each in results.items()}
