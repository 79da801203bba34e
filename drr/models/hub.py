"""From a model's name to a folder. A name is a folder, a hub name, or a hub name with its revision: OWNER/NAME@COMMIT.

Every model is loaded from such a folder. So its revision is known, no pickle is downloaded, and transformers never
asks the hub to convert one, which would open a pull request on the model's repository.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from os import PathLike
from pathlib import Path

from drr.errors import LoadError

DESCRIPTIONS = ("*.json", "*.txt", "*.model", "*.codes", "*.spm")
SAFETENSORS = ("*.safetensors",)
ONNX = ("model.onnx*", "onnx/model.onnx*")


def lasting_name(name: str | PathLike[str]) -> str:
    """A hub name as it is, or a folder in a form that still finds it from another working directory."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else str(name)


def model_folder(name: str) -> Path:
    return Path(name) if Path(name).is_dir() else _download(name)


def pinned(name: str) -> str:
    """The name of the very revision that this process loads."""
    return name if Path(name).is_dir() else f"{name.partition('@')[0]}@{_download(name).name}"


@contextmanager
def no_loading_bars() -> Iterator[None]:
    from transformers.utils import logging

    if not logging.is_progress_bar_enabled() or "HF_HUB_DISABLE_PROGRESS_BARS" in os.environ:
        yield  # The user has chosen.
        return
    logging.disable_progress_bar()  # The hub's too.
    try:
        yield
    finally:
        logging.enable_progress_bar()


@cache
def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")

    def fetch(weights: tuple[str, ...], **options: bool) -> Path | None:
        patterns = [*DESCRIPTIONS, *weights]
        folder = Path(snapshot_download(repository, revision=revision or None, allow_patterns=patterns, **options))
        return folder if any(any(folder.rglob(pattern)) for pattern in weights) else None

    with suppress(OSError, ValueError):  # A commit never changes, so a cached one needs no network.
        if len(revision) == 40 and (folder := fetch(SAFETENSORS, local_files_only=True)):
            return folder
    try:
        with no_loading_bars():
            folder = fetch(SAFETENSORS) or fetch(ONNX)
    except Exception as error:  # Each version of the hub's client has errors of its own.
        raise LoadError(
            f"The model {name!r} is no folder, is not in this machine's cache, and the hub does not give it. For a "
            f"machine with no network, save the guard with bundle=True. {type(error).__name__}: {error}"
        ) from error
    if folder is None:
        raise LoadError(f"The model {name!r} has no safetensors weights, and drr loads no pickle.")
    return folder
