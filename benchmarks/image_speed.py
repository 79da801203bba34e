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
from drr_rivals.timing import compare, peak_megabytes, seconds

VICTIM = "timm/resnet18.a1_in1k"


def crops(count: int) -> Iterator[Tensor]:
    """Of scikit-learn's two photographs: what a picture shows does not change the time that it takes."""
    photographs = [torch.tensor(image).permute(2, 0, 1) for image in load_sample_images().images]
    return (v2.RandomResizedCrop(224)(photographs[index % 2]) / 255 for index in range(count))


def guard() -> dict[str, Any]:
    torch.manual_seed(0)
    default = ImageGuard(VICTIM)
    modality: Any = judge_of(default).modality
    victim, device = modality.victim, modality.device
    augment = v2.Compose([v2.RandomResizedCrop(224, (0.2, 1.0)), v2.RandomHorizontalFlip()])

    @torch.inference_mode()
    def bare(images: Tensor) -> None:
        victim(images)

    def bare_channels_last(images: Tensor) -> None:
        bare(images.contiguous(memory_format=torch.channels_last))

    def beyond(images: Tensor) -> None:
        """BEYOND's passes (He et al. 2024), with the victim standing in for its self-supervised ResNet."""
        bare_channels_last(images)
        for image in images:
            bare_channels_last(torch.stack([augment(image) for _ in range(50)]))

    def batches(size: int, count: int) -> list[Tensor]:
        return [torch.stack(images).to(device) for images in chunks(crops(size * count), size)]

    bare(batches(32, 1)[0])
    report: dict[str, Any] = {"victim": VICTIM, "bare_peak_mb": peak_megabytes()}
    report["fit_2000_seconds"] = round(seconds(lambda: default.fit(crops(2000))), 1)
    default.calibrate(crops(32))
    ways = [bare, bare_channels_last]
    for size, count in ((32, 4), (1, 41)):
        report[f"resnet18_{size}"] = compare(ways, {"guard": default.check}, batches(size, count))
    report["guard_peak_mb"] = peak_megabytes()
    return report | {"rivals": compare(ways, {"guard": default.check, "beyond": beyond}, batches(4, 3))}
