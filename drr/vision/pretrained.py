"""Classifiers from transformers and timm, with their own preprocessing."""

from typing import Any

import torch
from torch import Tensor, nn

from drr.errors import VictimError, needs_extra

_GEOMETRY = ("do_resize", "do_center_crop")
_COLOUR = ("do_rescale", "do_normalize", "do_flip_channel_order", "include_top")


class Pretrained(nn.Module):
    """Splits the preprocessing in two, so that the guard works on the very pixels that the model sees.

    `frame` resizes and crops one image; `forward` normalises framed images and classifies them.
    """

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__()
        self.model, self.processor = model, processor
        self.channels = getattr(model.config, "num_channels", 3)
        # timm's processor takes no options, but its steps are plain: resize, crop, make a tensor, normalise.
        self._timm_steps = processor.val_transforms.transforms if hasattr(processor, "val_transforms") else None

    @classmethod
    def load(cls, name: str) -> "Pretrained":
        with needs_extra("vision"):
            from transformers import AutoImageProcessor, AutoModelForImageClassification

        try:
            model, report = AutoModelForImageClassification.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
            processor = AutoImageProcessor.from_pretrained(name, use_fast=True, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise VictimError(
                f"Cannot load {name!r} as an image classifier with safetensors weights: {error}"
            ) from error
        if missing := sorted(key for key in report["missing_keys"] if not key.endswith("num_batches_tracked")):
            raise VictimError(f"{name!r} is not a trained classifier: it has no weights for {missing[0]}.")
        return cls(model.to("cuda" if torch.cuda.is_available() else "cpu").eval(), processor)

    def frame(self, image: Tensor) -> Tensor:
        if self._timm_steps is None:
            return self._process(image[None], without=_COLOUR)[0].div(255).clamp(0, 1)
        for step in self._timm_steps[:-1]:
            image = step(image)
        return image.clamp(0, 1)

    def forward(self, images: Tensor) -> Tensor:
        inputs = self._timm_steps[-1](images) if self._timm_steps else self._process(images.float(), without=_GEOMETRY)
        return self.model(pixel_values=inputs.to(images)).logits

    def _process(self, images: Tensor, without: tuple[str, ...]) -> Tensor:
        skipped = {step: False for step in without if hasattr(self.processor, step)}
        processed = self.processor(
            list(images * 255), input_data_format="channels_first", return_tensors="pt", **skipped
        )
        return processed["pixel_values"]
