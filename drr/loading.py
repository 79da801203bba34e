"""Opening a saved guard, and making sure that it still measures what it was calibrated on."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from drr import storage
from drr.calibration import Calibration
from drr.detector import Detector
from drr.errors import LoadError, VictimError
from drr.fusion import Fusion, Tail
from drr.guard import Guard
from drr.modality import Modality
from drr.overlap import Sketch
from drr.parts import find, rebuild
from drr.victim import answers_alike

_ADAPTERS = {"drr.TextGuard": "drr.text", "drr.ImageGuard": "drr.vision"}
_OTHER_VICTIM = "This is not the victim that the guard was calibrated on"


def load(folder: str | PathLike[str], victim: Any = None) -> Guard:
    """Open a saved guard. `victim` is needed unless it was given as a hub name or folder that still holds it."""
    manifest, tensors = storage.read(Path(folder))
    if manifest["guard"] in _ADAPTERS:
        import_module(_ADAPTERS[manifest["guard"]])
    if victim is None and manifest["victim"] is None:
        raise LoadError("This guard's victim was not given by name or folder. Pass it: drr.load(folder, victim=...).")

    signals = rebuild(manifest["signals"])
    for index, signal in enumerate(signals):
        signal.restore(_under(f"signals/{index}/", tensors))
    tails = {name: Tail(**_under(f"tails/{name}/", tensors)) for name in manifest["weights"]}
    adapter: Any = find(manifest["modality"]["kind"], Modality)  # type: ignore[type-abstract]
    modality = adapter(manifest["victim"] if victim is None else victim, **rebuild(manifest["modality"]["settings"]))
    fusion, seen = Fusion(tails, manifest["weights"]), Sketch(tensors["seen"].numpy())
    detector = Detector(modality, rebuild(manifest["score_format"]), signals, fusion, seen)
    _verify(detector, tensors)
    calibration = None
    if manifest["fpr"] is not None:
        values = {name: tensor.numpy() for name, tensor in _under("calibration/signals/", tensors).items()}
        calibration = Calibration(tensors["calibration/scores"].numpy(), manifest["fpr"], values)
    return find(manifest["guard"], Guard).restored(detector, calibration)


def _verify(detector: Detector, saved: dict[str, Tensor]) -> None:
    try:
        with torch.no_grad():
            now = storage.ask_canaries(detector)
    except VictimError as error:
        raise LoadError(f"{_OTHER_VICTIM}. {error}") from error
    if not answers_alike(now["canaries/logits"], saved["canaries/logits"]):
        raise LoadError(f"{_OTHER_VICTIM}: it answers differently. Fit and calibrate a guard for this one.")
    for name, before in _under("canaries/signals/", saved).items():
        # Most, not all: rounding may tip a signal's choice, such as which word to mask, on one canary.
        if torch.isclose(now[f"canaries/signals/{name}"], before, rtol=0.05, atol=0.1).double().mean() <= 0.5:
            raise LoadError(f"The signal {name!r} measures differently than when it was saved. Has its model changed?")


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
