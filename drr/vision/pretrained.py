"""Classifiers from transformers and timm, with their own preprocessing."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from drr.errors import VictimError, needs_extra

_WEIGHTS = "model.safetensors"
_GEOMETRY = ("do_resize", "do_center_crop")
_COLOUR = ("do_rescale", "do_normalize", "do_flip_channel_order", "include_top")


class Pretrained(nn.Module, ABC):
    """Splits the preprocessing in two, so that the guard works on the very pixels that the model sees.

    `frame` resizes and crops one image; `forward` normalises framed images and classifies them.
    """

    def __init__(self, model: Any, channels: int, class_names: list[str] | None) -> None:
        super().__init__()
        self.model, self.channels, self.class_names = model, channels, class_names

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
        super().__init__(model, getattr(model.config, "num_channels", 3), _class_names(model.config))
        self._processor = processor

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
    """A hub name or a folder. Only safetensors weights are read, and no code from the model's repository is run."""
    with needs_extra("vision"):
        from transformers import PretrainedConfig

    try:
        config, _ = PretrainedConfig.get_config_dict(name)
        is_timm = "architecture" in config
        victim = _Timm(load_timm(name), config.get("label_names")) if is_timm else _load_transformers(name)
    except (OSError, ValueError, RuntimeError) as error:
        raise VictimError(f"Cannot load {name!r} as an image classifier with safetensors weights: {error}") from error
    return victim.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def from_pipeline(pipeline: Any) -> Pretrained:
    if hasattr(pipeline.model, "timm_model"):
        return _Timm(pipeline.model.timm_model, _class_names(pipeline.model.config))
    return _Transformers(pipeline.model, pipeline.image_processor)


def load_timm(name: str) -> Any:
    """timm's own loading would fall back on pickled weights."""
    with needs_extra("vision"):
        import timm
        from huggingface_hub import hf_hub_download

    is_folder = Path(name).is_dir()
    with torch.random.fork_rng([]):  # Building a model draws from the caller's random state.
        model = timm.create_model(f"{'local-dir' if is_folder else 'hf-hub'}:{name}", pretrained=False)
    model.load_state_dict(load_file(Path(name, _WEIGHTS) if is_folder else hf_hub_download(name, _WEIGHTS)))
    return model


def _load_transformers(name: str) -> Pretrained:
    from transformers import AutoImageProcessor, AutoModelForImageClassification, __version__

    model, report = AutoModelForImageClassification.from_pretrained(
        name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith("num_batches_tracked")):
        raise ValueError(f"it is not a trained classifier, having no weights for {missing[0]}.")
    # The torchvision processors keep floats and gradients. They are the default from transformers 5 on.
    options = {"use_fast": True} if __version__.startswith("4.") else {}
    return _Transformers(model, AutoImageProcessor.from_pretrained(name, trust_remote_code=False, **options))


def _class_names(config: Any) -> list[str]:
    return [name for _, name in sorted(config.id2label.items())]
