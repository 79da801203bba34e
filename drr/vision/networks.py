"""Networks for pixels: the paper's two architectures, and one that a CPU trains in minutes."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from drr.autoencoder import Network

# The channels of each 3x3 convolution, grouped into stages that each end by halving the image.
STAGES = {
    "cnn": ((32, 32), (64, 64), (128, 128)),
    "vgg": ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512)),
}


@dataclass(frozen=True)
class Convolutional(Network):
    """For pixels. The encoder, given as many outputs as there are classes, is also the paper's victim.

    `"cnn"` has eight layers with weights. `"vgg"` has VGG-16's thirteen convolutions and, as is usual on small images,
    two dense layers. `width` multiplies every channel count.
    """

    architecture: str = "cnn"
    width: float = 1.0

    def __post_init__(self) -> None:
        if self.architecture not in STAGES:
            raise ValueError(f"Unknown architecture {self.architecture!r}: choose from {', '.join(STAGES)}.")

    def encoder(self, shape: tuple[int, ...], latent: int) -> nn.Module:
        layers: list[nn.Module] = []
        channels = shape[0]
        for stage in self._stages:
            layers += [*_convolutions(channels, *stage), nn.MaxPool2d(2, ceil_mode=True)]
            channels = stage[-1]
        features = channels * math.prod(_halved(shape, len(self._stages)))
        return _chain(*layers, nn.Flatten(), *_dense(features, channels), nn.Linear(channels, latent))

    def decoder(self, code: int, shape: tuple[int, ...]) -> nn.Module:
        stages = self._stages
        channels = stages[-1][-1]
        smallest = (channels, *_halved(shape, len(stages)))
        layers = [*_dense(code, channels), *_dense(channels, math.prod(smallest)), nn.Unflatten(1, smallest)]
        for depth in reversed(range(len(stages))):
            narrower = stages[depth - 1][-1:] if depth else []
            layers += [nn.Upsample(_halved(shape, depth)), *_convolutions(*stages[depth], *narrower)]
        return _chain(*layers, nn.Conv2d(stages[0][0], shape[0], 3, padding=1))

    @property
    def _stages(self) -> list[list[int]]:
        return [[max(1, round(self.width * count)) for count in stage] for stage in STAGES[self.architecture]]


@dataclass(frozen=True)
class Strided(Network):
    """Five convolutions that shrink the image early, and a dense decoder that draws it at half its size."""

    width: int = 32
    hidden: int = 512

    def encoder(self, shape: tuple[int, ...], latent: int) -> nn.Module:
        return nn.Sequential(self.classifier(shape, latent), _UnitLength())

    def decoder(self, code: int, shape: tuple[int, ...]) -> nn.Module:
        drawn = (shape[0], *_halved(shape, 1))
        layers = *_dense(code, self.hidden), *_dense(self.hidden, self.hidden), nn.Linear(self.hidden, math.prod(drawn))
        return nn.Sequential(*layers, _Enlarged(drawn, shape))

    def classifier(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        channels = [shape[0], *(self.width * factor for factor in (1, 2, 2, 4, 4))]
        layers: list[nn.Module] = []
        for (before, after), stride in zip(pairwise(channels), (2, 2, 1, 2, 1), strict=True):
            layers += _convolutions(before, after, stride=stride)
        return _chain(*layers, nn.Flatten(), nn.Linear(channels[-1] * math.prod(_halved(shape, 3)), classes))


class _UnitLength(nn.Module):
    """Keeps the semantic feature from outgrowing the label feature, which the decoder would then ignore."""

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.normalize(features)


class _Enlarged(nn.Module):
    """Bilinear, as two products, which for small images are far quicker than `interpolate` and its gradient."""

    down: Tensor
    across: Tensor

    def __init__(self, drawn: tuple[int, ...], shape: tuple[int, ...]) -> None:
        super().__init__()
        self.drawn = drawn
        for name, before, after in zip(("down", "across"), drawn[1:], shape[1:], strict=True):
            self.register_buffer(name, nn.functional.interpolate(torch.eye(before)[None], after, mode="linear")[0])

    def forward(self, rows: Tensor) -> Tensor:
        return ((rows.unflatten(1, self.drawn).mT @ self.down).mT @ self.across) + 0.5


def _halved(shape: tuple[int, ...], times: int) -> tuple[int, int]:
    return math.ceil(shape[1] / 2**times), math.ceil(shape[2] / 2**times)


def _convolutions(*channels: int, stride: int = 1) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for before, after in pairwise(channels):
        layers += [nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
    return layers


def _dense(before: int, after: int) -> list[nn.Module]:
    return [nn.Linear(before, after), nn.ReLU(inplace=True)]


def _chain(*layers: nn.Module) -> nn.Module:
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
