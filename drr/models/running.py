"""Running a user's module without disturbing it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn

_mode_locks: WeakKeyDictionary[nn.Module, threading.RLock] = WeakKeyDictionary()
_precision_lock = threading.RLock()


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Run `model` in evaluation mode, then give every layer its own mode back."""
    with _mode_locks.setdefault(model, threading.RLock()):
        training = [layer for layer in model.modules() if layer.training]
        for layer in training:
            layer.training = False
        try:
            yield
        finally:
            for layer in training:
                layer.training = True


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Without TensorFloat-32, whose rounding follows the kernel chosen for a batch's shape. The setting is global."""
    if device.type != "cuda":
        yield
        return
    backends: tuple[Any, ...] = torch.backends.cudnn, torch.backends.cuda.matmul
    with _precision_lock:
        allowed = [backend for backend in backends if backend.allow_tf32]
        for backend in allowed:
            backend.allow_tf32 = False
        try:
            yield
        finally:
            for backend in allowed:
                backend.allow_tf32 = True


def device_of(model: nn.Module) -> torch.device:
    return next(chain(model.parameters(), model.buffers()), torch.empty(0)).device


def is_pipeline(victim: object) -> bool:
    """Without importing transformers."""
    return any(cls.__name__ == "Pipeline" and cls.__module__.startswith("transformers") for cls in type(victim).__mro__)
