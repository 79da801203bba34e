"""Ways to denoise or move an image. A benign one shrugs them off; an attack lives in the exact pixels."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from drr.core.modality import Batch, Probe
from drr.vision.cosines import analyse, band, cosine_basis, synthesise
from drr.vision.modality import pixels

_LEAST_MIRRORED_SIDE = 64
# As a share of the distance between the logits of two images. A victim that reads digits is at 0.6.
_MOST_MOVED = 0.45


@dataclass(frozen=True)
class LowPass(Probe):
    """Keep the components whose row and column frequencies sum to at most `brightness`, or `colour` for colour."""

    brightness: int = 3
    colour: int = 1

    def __call__(self, batch: Batch[Tensor]) -> list[Tensor]:
        return list(self.images(batch))

    def images(self, batch: Batch[Tensor]) -> Tensor:
        def filtered() -> Tensor:
            images = pixels(batch)
            kept = band(images, range(self.brightness + 1), range(self.colour + 1))
            return _in_range(synthesise(analyse(images, kept), kept, images.shape))

        return batch.once(self, filtered)


@dataclass(frozen=True)
class Shrinkage(Probe):
    """Fade the components that are weaker than `level` (Wiener shrinkage), which spares edges and textures."""

    level: float = 8 / 255

    def __call__(self, batch: Batch[Tensor]) -> list[Tensor]:
        return batch.once(self, lambda: self._faded(pixels(batch)))

    def _faded(self, images: Tensor) -> list[Tensor]:
        basis = cosine_basis(images.shape[1], images.device)
        # What fades is subtracted, so leaving out the first component keeps each patch's mean.
        details = basis[1:]
        faded = []
        for part in images.split(max(1, 2**16 // images[0, 0].numel())):  # Small enough to stay in the CPU's cache.
            components = analyse(part, details)
            weak = components / (1 + (components / self.level).square())
            faded += list(_in_range(part - synthesise(weak, details, part.shape)))
        return faded


@dataclass(frozen=True)
class Shifted(Probe):
    """Another probe's result, moved one pixel down and right, so that it meets the victim's strides out of step."""

    probe: Probe

    def __call__(self, batch: Batch[Tensor]) -> list[Tensor]:
        return [functional.pad(image, (1, 0, 1, 0), mode="replicate")[:, :-1, :-1] for image in self.probe(batch)]


@dataclass(frozen=True)
class Mirrored(Probe):
    """Another probe's result, from right to left. An attack that survives JPEG's blur seldom survives that too.

    `fit` leaves it out for a victim that tells left from right, and on small images, where a shift does as much.
    """

    probe: Probe

    def __call__(self, batch: Batch[Tensor]) -> list[Tensor]:
        return [image.flip(2) for image in self.probe(batch)]

    def suited_to(self, batch: Batch[Tensor]) -> Probe:
        if min(batch.items[0].shape[1:]) < _LEAST_MIRRORED_SIDE:
            return self.probe
        moved = (batch.ask(image.flip(2) for image in batch.items) - batch.logits).norm(dim=1)
        return self if moved.median() < _MOST_MOVED * torch.pdist(batch.logits).median() else self.probe


def _in_range(images: Tensor) -> Tensor:
    """Clamped, but with a gradient for every pixel, so that an attack on the guard is not blunted by chance."""
    clamped = images.detach().clamp(0, 1)
    return clamped + (images - images.detach()) if images.requires_grad else clamped
