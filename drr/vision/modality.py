"""Images for the core: one shape for every input, and one way to ask any victim."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, islice
from os import PathLike
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from drr.core.modality import Batch, Modality, Traits
from drr.errors import InputError, LoadError, VictimError
from drr.models.estimators import Estimator, ZeroShot
from drr.models.hub import lasting_name
from drr.models.onednn import quick_products
from drr.models.running import device_of, evaluating, is_pipeline
from drr.vision.cosines import strongest_waves
from drr.vision.images import read_images, to_picture
from drr.vision.intake import ImageIntake
from drr.vision.pretrained import Pretrained, from_name, from_pipeline
from drr.vision.transformed import Transformed

_DESCRIBED = (Pretrained, Estimator, ZeroShot)
_LUMA = (0.299, 0.587, 0.114)
_LARGEST_INFERRED_SIDE = 1024
# Framing scales the short side up, which would make a sliver enormous.
_MOST_ELONGATION = 100
# CUDA fails to antialias past about 94 times smaller.
_MOST_SHRINKING_ON_A_GPU = 32


class Images(Modality[Tensor]):
    """Each item is a float CHW tensor in [0, 1], of the one `shape` that the victim takes."""

    intake = ImageIntake()
    alike = 0.53  # Handwritten digits are often more than half alike.

    def __init__(
        self,
        victim: Any,
        shape: Sequence[int] | None = None,
        transform: Any = None,
        classes: Sequence[str] | None = None,
        witness: Any = None,
    ) -> None:
        if shape is not None and (len(shape) != 3 or shape[0] not in (1, 3) or min(shape) < 1):
            raise ValueError(f"shape must be (channels, height, width) with 1 or 3 channels, not {shape}.")
        for name, code in {"transform": transform, "witness": witness}.items():
            if code is True:  # All that a saved guard holds of it.
                raise LoadError(f"This guard was given a {name}. Pass it again: drr.load(folder, victim, {name}=...).")
        if witness is not None and (not callable(witness) or is_pipeline(witness)):
            raise VictimError(f"The witness must be a module or a function of tensors, not a {type(witness).__name__}.")
        self.witness: Images | None = None if witness is None else Images(witness)
        if isinstance(victim, str | PathLike):
            self.victim_name = lasting_name(victim)
        self.victim = _as_image_victim(self.victim_name or victim, transform, classes)
        self.shape = tuple(shape) if shape else None
        if isinstance(self.victim, Pretrained):
            self.shape = self.victim.shape() or self.shape

    def settings(self) -> dict[str, Any]:
        classes = self.class_names if isinstance(self.victim, ZeroShot) else None
        code = {"transform": isinstance(self.victim, Transformed) or None, "witness": self.witness and True}
        return {"shape": self.shape, "classes": classes, **code}

    def around(self, victim: Any) -> Self:
        return type(self)(victim, self.shape, classes=self.settings()["classes"])

    @property
    def device(self) -> torch.device:
        return device_of(self.victim) if isinstance(self.victim, nn.Module) else torch.device("cpu")

    @property
    def class_names(self) -> list[str] | None:
        return self.victim.class_names if isinstance(self.victim, _DESCRIBED) else None

    @property
    def multi_label(self) -> bool:
        return isinstance(self.victim, _DESCRIBED) and self.victim.multi_label

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        """32 images of 224 px, and more of smaller ones."""
        return max(32, min(256, 32 * 224 * 224 // (self.shape[1] * self.shape[2]))) if self.shape else 32

    @property
    def reference_rows(self) -> int:  # type: ignore[override]
        """More of small images, which take little memory."""
        return max(500, 8 * self.batch_size)

    def read(self, inputs: Any) -> Iterator[Tensor]:
        images = read_images(inputs, grey=self.shape is not None and self.shape[0] == 1)
        if self.shape is None and (first := list(islice(images, 16))):
            self.shape = _usual_shape(first)
            if isinstance(self.victim, Transformed):
                self.shape = (self.victim.framed_channels, *self.shape[1:])
            images = chain(first, images)
        device = self.device
        for position, image in enumerate(images):
            if max(image.shape[1:]) > _MOST_ELONGATION * min(image.shape[1:]):
                raise InputError(f"has one side over {_MOST_ELONGATION} times as long as the other.", position)
            is_huge = max(image.shape[1:]) > _MOST_SHRINKING_ON_A_GPU * min(self.shape[1:] if self.shape else [1])
            yield self.conform(image if is_huge else image.to(device)).to(device)

    def query(self, items: Sequence[Tensor]) -> Any:
        images = torch.stack(tuple(items))  # A copy, which the victim is free to change.
        if not isinstance(self.victim, nn.Module):
            return self.victim(images)
        dtype = next((p.dtype for p in self.victim.parameters() if p.is_floating_point()), torch.float32)
        # Convolutions are quicker on this layout, but a user's module may `view` its input, which needs the usual one.
        layout = torch.channels_last if self._is_library_model else torch.contiguous_format
        with evaluating(self.victim), quick_products(self.device) if self._is_library_model else nullcontext():
            answer = self.victim(images.to(self.device, dtype).contiguous(memory_format=layout))
        return getattr(answer, "logits", answer)

    @property
    def _is_library_model(self) -> bool:
        return isinstance(self.victim, Pretrained) and not isinstance(self.victim, Transformed)

    def content(self, item: Tensor) -> bytes:
        return (item * 255).round().byte().cpu().numpy().tobytes()

    def traits(self, item: Tensor) -> Traits:
        return Traits(item.cpu().numpy().tobytes(), strongest_waves(resize(item.mean(0)[None, None], (32, 32))[0, 0]))

    def canaries(self) -> list[Tensor]:
        assert self.shape is not None, "Only a fitted guard is saved."
        waves = (torch.arange(8 * self.shape[0] * 36.0).double() ** 2).sin().float().view(8, -1, 6, 6)
        return list(resize(waves / 2 + 0.5, self.shape[1:]).to(self.device))

    def conform(self, image: Tensor) -> Tensor:
        """The pixels of a float CHW image that the victim sees. Gradients pass."""
        assert self.shape is not None
        channels = self.victim.channels if isinstance(self.victim, Pretrained) else self.shape[0]
        if len(image) > channels:
            image = torch.tensordot(image.new_tensor(_LUMA), image, 1)[None].clamp(0, 1)
        image = image.expand(channels, -1, -1)
        if isinstance(self.victim, Pretrained):
            image = self.victim.frame(image)
        return resize(image[None], self.shape[1:])[0].contiguous()


def _as_image_victim(victim: Any, transform: Any, classes: Sequence[str] | None) -> Any:
    if isinstance(victim, str) or is_pipeline(victim):
        if transform is not None:
            raise ValueError("transform is for a module or a function. This victim brings its own preprocessing.")
        if isinstance(victim, str):
            return from_name(victim)
        if victim.task == "zero-shot-image-classification":
            return ZeroShot.of(victim, classes, _pictures)
        return from_pipeline(victim)
    if not isinstance(victim, nn.Module) and Estimator.fits(victim):
        victim = Estimator(victim, _flattened)
    if not callable(victim):
        raise VictimError(f"The victim must be a hub name, a folder, a module or a callable, not {type(victim)}.")
    return victim if transform is None else Transformed(victim, transform)


def _pictures(images: Tensor) -> list[Any]:
    return [to_picture(image).convert("RGB") for image in images]


def _flattened(images: Tensor) -> Any:
    return images.detach().permute(0, 2, 3, 1).flatten(1).numpy()


def pixels(batch: Batch[Tensor]) -> Tensor:
    """A batch's images as one NCHW tensor."""
    return batch.once(pixels, lambda: torch.stack(tuple(batch.items)).to(batch.device))


def resize(images: Tensor, size: Sequence[int], mode: str = "bilinear") -> Tensor:
    if images.shape[2:] == tuple(size):
        return images
    is_steep = max(images.shape[2:]) > _MOST_SHRINKING_ON_A_GPU * min(size)
    return functional.interpolate(images.cpu() if is_steep else images, tuple(size), mode=mode, antialias=True).to(
        images
    )


def _usual_shape(images: Sequence[Tensor]) -> tuple[int, ...]:
    ((height, width), _), *_ = Counter(image.shape[1:] for image in images).most_common()
    if max(height, width) > _LARGEST_INFERRED_SIDE:
        raise InputError(
            f"These images are {width}x{height} pixels. Say what the victim takes, as in "
            "ImageGuard(victim, shape=(3, 224, 224)), and they will be resized to it."
        )
    return max(len(image) for image in images), height, width
