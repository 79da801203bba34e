"""Hugging Face classifiers from a folder: whole models, PEFT adapters and ONNX exports. No code of theirs is run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from drr.errors import VictimError, needs_extra
from drr.models.hub import model_folder, no_loading_bars

BUNDLED_BASE = "base"
_SAFELY = {"use_safetensors": True, "trust_remote_code": False, "output_loading_info": True}


def load_classifier(name: str, auto_class: Any) -> tuple[Any, list[Path]]:
    """The model, on CUDA if it can be, and the folders that may hold its tokenizer or processor, likeliest first."""
    folder = model_folder(name)
    base = adapter_base(folder)
    with no_loading_bars():
        if base is not None:
            model, missing = _with_adapter(folder, base, auto_class)
        elif not any(folder.glob("*.safetensors")) and (export := _onnx_file(folder)):
            return OnnxClassifier(export, _config(folder)), [folder]
        else:
            model, report = auto_class.from_pretrained(folder, **_SAFELY)
            missing = report["missing_keys"]
    if missing := sorted(key for key in missing if not key.endswith("num_batches_tracked")):
        raise VictimError(f"{name!r} is not a trained classifier: it lacks {missing[:4]}.")
    return model.to("cuda") if torch.cuda.is_available() else model.float(), [folder, *filter(None, [base])]


def adapter_base(folder: Path) -> Path | None:
    """The folder of the model that a PEFT adapter adapts, or None if this is no adapter."""
    if not (file := folder / "adapter_config.json").is_file():
        return None
    if (folder / BUNDLED_BASE).is_dir():
        return folder / BUNDLED_BASE
    config = json.loads(file.read_bytes())
    return model_folder("@".join(filter(None, [config["base_model_name_or_path"], config.get("revision")])))


def class_names(config: Any) -> list[str]:
    return [str(name) for _, name in sorted(config.id2label.items())]


def is_multi_label(config: Any, function_to_apply: Any = None) -> bool:
    """As a pipeline reads the model. Raises for a regression head."""
    if config.problem_type == "regression":
        raise VictimError(
            "This model has a regression head, which has no classes. Pass a function that returns its distance from "
            "your threshold, as one logit."
        )
    function = getattr(function_to_apply, "value", function_to_apply)
    return config.problem_type == "multi_label_classification" or (function == "sigmoid" and config.num_labels > 1)


class OnnxClassifier(nn.Module):
    """Called like the transformers model that it was exported from. It runs on the CPU and passes no gradients."""

    def __init__(self, file: Path, config: Any) -> None:
        with needs_extra("onnx"):
            import onnxruntime

        super().__init__()
        self.file, self.config = file, config
        self._session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])

    def __reduce__(self) -> tuple[type, tuple[Path, Any]]:
        return type(self), (self.file, self.config)

    def forward(self, **inputs: Tensor) -> SimpleNamespace:
        first = next(iter(inputs.values()))
        arrays = {
            each.name: inputs.get(each.name, torch.zeros_like(first)).detach().contiguous().numpy()
            for each in self._session.get_inputs()
        }
        # A row at a time: a quantised export scales by its whole batch, and many exports take no other size.
        rows = ({name: array[row : row + 1] for name, array in arrays.items()} for row in range(len(first)))
        return SimpleNamespace(logits=torch.cat([torch.from_numpy(self._session.run(None, row)[0]) for row in rows]))


def _onnx_file(folder: Path) -> Path | None:
    found = sorted([*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")])
    found = [file for file in found if file.name == "model.onnx"][:1] or found
    if len(found) > 1:
        raise VictimError(f"{folder} has several ONNX files. Name the one to guard model.onnx.")
    return found[0] if found else None


def _config(folder: Path, **changes: Any) -> Any:
    from transformers import AutoConfig

    return AutoConfig.from_pretrained(folder, trust_remote_code=False, **changes)


@contextmanager
def _unreported() -> Iterator[None]:
    from transformers.utils import logging

    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)


def _with_adapter(folder: Path, base: Path, auto_class: Any) -> tuple[Any, list[str]]:
    """The model with its adapter, and the weights that neither supplies."""
    with needs_extra("peft"):
        from peft import PeftModel

    with safe_open(folder / "adapter_model.safetensors", "pt") as file:
        shapes = {key.removeprefix("base_model.model."): file.get_slice(key).get_shape() for key in file.keys()}  # noqa: SIM118
    # An adapter's folder seldom has the model's config, so its head says how many classes there are.
    heads = [
        shapes[key][0] for key in ("classifier.weight", "classifier.out_proj.weight", "score.weight") if key in shapes
    ]
    config = _config(folder if (folder / "config.json").is_file() else base)
    if heads and heads[0] != config.num_labels:
        config.num_labels = heads[0]
    # The base's missing head is drawn from the caller's random state, and reported as if the adapter had none.
    with torch.random.fork_rng([]), _unreported():
        model, report = auto_class.from_pretrained(base, config=config, ignore_mismatched_sizes=True, **_SAFELY)
        adapted = PeftModel.from_pretrained(model, folder, torch_device="cpu").eval()
    return adapted, [key for key in report["missing_keys"] if key not in shapes]
