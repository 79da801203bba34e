"""Opening a saved guard, and making sure that it still measures what it was calibrated on."""

import warnings
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from drr.core.calibration import Calibration
from drr.core.detector import Detector
from drr.core.fusion import Fusion, Tail
from drr.core.judge import Judge
from drr.core.modality import Modality
from drr.core.overlap import Sketch
from drr.core.parts import find, rebuild
from drr.core.scores import answers_alike
from drr.errors import LoadError, VictimError
from drr.guard import Guard, restored
from drr.saving import bundle, storage

_ADAPTERS = {"drr.TextGuard": "drr.text", "drr.ImageGuard": "drr.vision"}
_OTHER_VICTIM = "This is not the victim that the guard was calibrated on"


def load(folder: str | PathLike[str], victim: Any = None, **code: Any) -> Guard:
    """Open a saved guard. `victim` is needed unless it was given as a hub name or folder that still holds it.

    `code` is whatever else the guard was given that is no data, such as an image guard's `transform`.
    """
    manifest, tensors = storage.read(Path(folder))
    if manifest["guard"] in _ADAPTERS:
        import_module(_ADAPTERS[manifest["guard"]])
    if victim is None and manifest["victim"] is None:
        raise LoadError("This guard's victim was not given by name or folder. Pass it: drr.load(folder, victim=...).")

    locate = partial(bundle.locate, Path(folder))
    signals, decision = rebuild(manifest["signals"], locate), rebuild(manifest["decision"])
    for index, signal in enumerate(signals):
        signal.decision = decision
        signal.restore(_under(f"signals/{index}/", tensors))
    adapter: Any = find(manifest["modality"]["kind"], Modality)  # type: ignore[type-abstract]
    settings = rebuild(manifest["modality"]["settings"], locate) | code
    modality = adapter(locate(manifest["victim"]) if victim is None else victim, **settings)
    fusion, seen = _fusion(manifest, tensors), Sketch(tensors["seen"].numpy())
    detector = Detector(modality, rebuild(manifest["score_format"]), decision, signals, fusion, seen)
    judge = Judge(modality, detector, _calibration(manifest, tensors))
    with judge.turn():
        _verify(detector, tensors)
    if modality.multi_label and not detector.score_format.independent:
        warnings.warn(
            "The victim has independent labels, but this guard reads them as classes that compete, so its labels are "
            "not the victim's. Fit a new guard.",
            stacklevel=2,
        )
    return restored(find(manifest["guard"], Guard), judge, manifest["bundled"])


def _fusion(manifest: dict[str, Any], tensors: dict[str, Tensor]) -> Fusion:
    def tail(prefix: str) -> Tail:
        return Tail(**_under(f"{prefix}/", tensors))

    tails = {name: tail(f"tails/{name}") for name in manifest["weights"]}
    decisive = {
        name: {one: tail(f"decisive/{name}/{one}") for one in own} for name, own in manifest["decisive"].items()
    }
    return Fusion(tails, manifest["weights"], decisive, tail("total") if decisive else None, manifest.get("gate"))


def _calibration(manifest: dict[str, Any], tensors: dict[str, Tensor]) -> Calibration | None:
    if manifest["fpr"] is None:
        return None
    values = {name: tensor.numpy() for name, tensor in _under("calibration/signals/", tensors).items()}
    scores, groups = (tensors[f"calibration/{key}"].numpy() for key in ("scores", "groups"))
    return Calibration(scores, groups, manifest["fpr"], values)


def _verify(detector: Detector, saved: dict[str, Tensor]) -> None:
    try:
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
