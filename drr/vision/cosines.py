"""The discrete cosine transform, over colour, rows and columns: of overlapping 4x4 patches, or a whole thumbnail."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

_PATCH, _STRIDE = 4, 2
_WAVES = 200


@cache
def cosine_basis(channels: int, device: torch.device) -> Tensor:
    """Orthonormal patches. The first is flat."""
    basis = torch.kron(_cosines(channels), torch.kron(_cosines(_PATCH), _cosines(_PATCH)))
    return basis.view(-1, channels, _PATCH, _PATCH).to(device)


def band(images: Tensor, brightness: range, colour: range = range(0)) -> Tensor:
    """The part of the basis whose row and column frequencies sum to a number in these ranges."""
    basis = cosine_basis(images.shape[1], images.device)
    frequencies = [row + column for row in range(_PATCH) for column in range(_PATCH)]
    wanted = [brightness, *[colour] * (images.shape[1] - 1)]
    return basis[[frequency in kept for kept in wanted for frequency in frequencies]]


def analyse(images: Tensor, basis: Tensor) -> Tensor:
    """Padded so that every pixel lies in four patches, on odd sizes too."""
    height, width = images.shape[2:]
    padding = (_STRIDE, _STRIDE + width % 2, _STRIDE, _STRIDE + height % 2)
    padded = functional.pad(images, padding, mode="reflect" if min(height, width) >= _PATCH else "replicate")
    return functional.conv2d(padded, basis, stride=_STRIDE)


def synthesise(components: Tensor, basis: Tensor, shape: torch.Size) -> Tensor:
    summed = functional.conv_transpose2d(components, basis / 4, stride=_STRIDE, padding=_STRIDE)
    return summed[..., : shape[2], : shape[3]]


def strongest_waves(thumbnail: Tensor) -> list[bytes]:
    """Which cosines of a square grey image are strongest for their frequency, and their signs. Noise changes few."""
    cosines, frequencies = _cosines(len(thumbnail)), torch.arange(len(thumbnail)).float()
    waves = (cosines @ thumbnail.cpu() @ cosines.T * frequencies.hypot(frequencies[:, None])).flatten()
    strongest = waves.abs().topk(_WAVES).indices
    return [each.to_bytes(2) for each in (2 * strongest + (waves[strongest] > 0)).tolist()]


@cache
def _cosines(size: int) -> Tensor:
    steps = torch.arange(size)
    return functional.normalize((torch.pi * (steps + 0.5) * steps[:, None] / size).cos())
