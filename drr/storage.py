"""The saved format: `guard.json`, and the one safetensors file that it names. See docs/saved-format.md."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from drr.calibration import Calibration
from drr.detector import Detector
from drr.errors import LoadError
from drr.files import replacing
from drr.parts import describe, rebuild

FORMAT_VERSION = 1
MANIFEST = "guard.json"
TENSORS = "guard-{}.safetensors"


def save(folder: Path, guard_kind: str, detector: Detector, calibration: Calibration | None) -> None:
    tensors = {"seen": torch.from_numpy(detector.seen.bits), **ask_canaries(detector)}
    for index, signal in enumerate(detector.signals):
        tensors |= {f"signals/{index}/{key}": tensor for key, tensor in signal.state.items()}
    for name, tail in detector.fusion.tails.items():
        tensors |= {f"tails/{name}/{key}": tensor for key, tensor in vars(tail).items()}
    if calibration is not None:
        tensors["calibration/scores"] = torch.from_numpy(calibration.scores)
        tensors |= {f"calibration/signals/{name}": torch.from_numpy(v) for name, v in calibration.signals.items()}
    manifest = {
        "format_version": FORMAT_VERSION,
        "guard": guard_kind,
        "victim": detector.modality.victim_name,
        "modality": describe(detector.modality),
        "score_format": describe(detector.score_format),
        "signals": describe(detector.signals),
        "weights": dict(detector.fusion.weights),
        "fpr": calibration.fpr if calibration else None,
    }
    rebuild(manifest["signals"])  # Refuse now what could not be loaded later.
    _write(folder, manifest, tensors)


def read(folder: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not (folder / MANIFEST).is_file():
        raise LoadError(f"{folder} is not a saved guard: it has no {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        is_newer = manifest["format_version"] > FORMAT_VERSION
        if not is_newer:
            checksum = manifest.pop("sha256")
            payload = (folder / TENSORS.format(checksum[:16])).read_bytes()
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LoadError(f"The guard in {folder} is damaged or incomplete: {error!r}") from error
    if is_newer:
        raise LoadError(
            f"The guard in {folder} has the newer format version {manifest['format_version']}, and this drr reads up "
            f"to {FORMAT_VERSION}. Upgrade drr-guard."
        )
    if _checksum(manifest, payload) != checksum:
        raise LoadError(f"The guard in {folder} is damaged or was edited: its checksum does not match.")
    return manifest, safetensors.torch.load(payload)


def ask_canaries(detector: Detector) -> dict[str, Tensor]:
    """The victim's and the signals' answers to the modality's fixed inputs."""
    batch = detector.batch(detector.modality.canaries())
    rarities = detector.fusion.rarities(detector.measure(batch))
    return {"canaries/logits": batch.logits, **{f"canaries/signals/{name}": r for name, r in rarities.items()}}


def _write(folder: Path, manifest: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    # The tensors go under a new name and the manifest is swapped last, so a crash leaves the old guard whole.
    payload = safetensors.torch.save(
        {key: tensor.detach().cpu().contiguous().clone() for key, tensor in tensors.items()}
    )
    checksum = _checksum(manifest, payload)
    tensor_file = folder / TENSORS.format(checksum[:16])
    superseded = set(folder.glob(TENSORS.format("[0-9a-f]" * 16))) - {tensor_file}
    with replacing(tensor_file) as draft:
        draft.write_bytes(payload)
    with replacing(folder / MANIFEST) as draft:
        draft.write_text(json.dumps({**manifest, "sha256": checksum}, indent=2) + "\n")
    for path in superseded:
        path.unlink(missing_ok=True)


def _checksum(manifest: dict[str, Any], payload: bytes) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode() + payload).hexdigest()
