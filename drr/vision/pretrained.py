"""Classifiers from transformers and timm, with their own preprocessing."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from drr.errors import VictimError, needs_extra
from drr.models.classifiers import class_names, is_multi_label, load_classifier
from drr.models.hub import model_folder

_WEIGHTS = "model.safetensors"
_GEOMETRY = ("do_resize", "do_center_crop")
_COLOUR = ("do_rescale", "do_normalize", "do_flip_channel_order", "include_top")


class Pretrained(nn.Module, ABC):
    """Splits the preprocessing in two, so that the guard works on the very pixels that the model sees.

    `frame` resizes and crops one image; `forward` normalises framed images and classifies them.
    """

    multi_label = False

    def __init__(self, model: Any, channels: int, class_names: list[str] | None) -> None:
        super().__init__()
        self.model, self.channels, self.class_names = model, channels, class_names

    def shape(self) -> tuple[int, ...] | None:
        """Of a framed image, unless that depends on the image."""
        square, other = (tuple(self.frame(torch.zeros(self.channels, side, side)).shape) for side in (64, 90))
        return square if square == other else None

    @abstractmethod
    def frame(self, image: Tensor) -> Tensor: ...


class _Timm(Pretrained):
    def __init__(self, model: Any, class_names: list[str] | None) -> None:
        from timm.data import create_transform, resolve_model_data_config

        config = resolve_model_data_config(model)
        super().__init__(model, config["input_size"][0], class_names)
        *self._framing, self._normalise = create_transform(**config).transforms

    def frame(self, image: Tensor) -> Tensor:
        for step in self._framing:
            image = step(image)
        return image.clamp(0, 1)

    def forward(self, images: Tensor) -> Tensor:
        return self.model(self._normalise(images))


class _Transformers(Pretrained):
    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__(model, getattr(model.config, "num_channels", 3), class_names(model.config))
        self.multi_label = is_multi_label(model.config)
        self._processor = _on_tensors(processor)

    def frame(self, image: Tensor) -> Tensor:
        return self._process(image[None], without=_COLOUR)[0].to(image).div(255).clamp(0, 1)

    def forward(self, images: Tensor) -> Tensor:
        return self.model(pixel_values=self._process(images.float(), without=_GEOMETRY).to(images)).logits

    def _process(self, images: Tensor, without: tuple[str, ...]) -> Tensor:
        options = {step: False for step in without if hasattr(self._processor, step)}
        processed = self._processor(
            list(images * 255), input_data_format="channels_first", return_tensors="pt", **options
        )
        return processed["pixel_values"]


def from_name(name: str) -> Pretrained:
    """A hub name or a folder. Only safetensors or ONNX weights are read, and no code that comes with them is run."""
    try:
        folder = model_folder(name)
        config = json.loads(file.read_bytes()) if (file := folder / "config.json").is_file() else {}
        if "architecture" not in config:
            return _load_transformers(name).eval()
        victim = _Timm(load_timm(folder), config.get("label_names"))
    except (OSError, ValueError, RuntimeError) as error:
        raise VictimError(f"Cannot load {name!r} as an image classifier with safetensors weights: {error}") from error
    return victim.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def from_pipeline(pipeline: Any) -> Pretrained:
    model = pipeline.model
    is_timm = hasattr(model, "timm_model")
    victim = (
        _Timm(model.timm_model, class_names(model.config))
        if is_timm
        else _Transformers(model, pipeline.image_processor)
    )
    victim.multi_label = is_multi_label(model.config, pipeline._postprocess_params.get("function_to_apply"))
    return victim


def load_timm(folder: Path) -> Any:
    """timm's own loading would fall back on pickled weights."""
    with needs_extra("vision"):
        import timm

    with torch.random.fork_rng([]):  # Building a model draws from the caller's random state.
        model = timm.create_model(f"local-dir:{folder}", pretrained=False)
    model.load_state_dict(load_file(folder / _WEIGHTS))
    return model


def _load_transformers(name: str) -> Pretrained:
    with needs_extra("vision"):
        from transformers import AutoImageProcessor, AutoModelForImageClassification, __version__

    model, folders = load_classifier(name, AutoModelForImageClassification)
    folder = next((each for each in folders if (each / "preprocessor_config.json").is_file()), folders[-1])
    options = {"use_fast": True} if __version__.startswith("4.") else {}
    return _Transformers(model, AutoImageProcessor.from_pretrained(folder, trust_remote_code=False, **options))


def _on_tensors(processor: Any) -> Any:
    """The processor's twin on torchvision, which keeps floats and gradients. Those on Pillow take only 8 bits."""
    import transformers

    name = type(processor).__name__
    twin = f"{name}Fast" if transformers.__version__.startswith("4.") else name.removesuffix("Pil")
    if twin == name or not hasattr(transformers, twin):
        return processor
    return getattr(transformers, twin).from_dict(processor.to_dict())
