"""The image rows of the speed benchmark."""

from collections.abc import Iterator
from typing import Any

import torch
from sklearn.datasets import load_sample_images
from torch import Tensor
from torchvision.transforms import v2

from drr.core.streams import chunks
from drr.guard import judge_of
from drr.vision import ImageGuard
from drr_rivals.timing import compare


def crops(count: int) -> Iterator[Tensor]:
    """Of scikit-learn's two photographs: the guard is fitted on such crops, so it follows up its usual share."""
    photographs = [torch.tensor(image).permute(2, 0, 1) for image in load_sample_images().images]
    return (v2.RandomResizedCrop(224)(photographs[index % 2]) / 255 for index in range(count))


def guard(name: str) -> dict[str, Any]:
    torch.manual_seed(0)
    default = ImageGuard(name).fit(crops(100)).calibrate(crops(20))
    modality: Any = judge_of(default).modality

    @torch.inference_mode()
    def bare(images: Tensor) -> None:
        modality.victim(images)

    def bare_channels_last(images: Tensor) -> None:
        bare(images.contiguous(memory_format=torch.channels_last))

    def timed(size: int, count: int) -> dict[str, Any]:
        batches = [torch.stack(images).to(modality.device) for images in chunks(crops(size * (count + 1)), size)]
        return compare([bare, bare_channels_last], {"guard": default.check}, batches)

    return {"batches": timed(8, 3), "one": timed(1, 10)}
