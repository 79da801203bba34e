"""Small changes to an image that a benign one shrugs off and an attack does not survive."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from drr.modality import Batch, Probe
from drr.vision.modality import pixels


@dataclass(frozen=True)
class Shift(Probe):
    """Move the image one pixel down and to the right."""

    def __call__(self, batch: Batch[Tensor]) -> list[Tensor]:
        return list(functional.pad(pixels(batch), (1, 0, 1, 0), mode="replicate")[..., :-1, :-1])


@dataclass(frozen=True)
class Smooth(Probe):
    """Average each 2x2 neighbourhood."""

    def __call__(self, batch: Batch[Tensor]) -> list[Tensor]:
        return list(functional.avg_pool2d(functional.pad(pixels(batch), (0, 1, 0, 1), mode="replicate"), 2, 1))
