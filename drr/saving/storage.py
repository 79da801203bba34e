"""The saved format: `guard.json`, and the one safetensors file that it names. See docs/saved-format.md."""

import hashlib
import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from filelock import FileLock
from torch import Tensor

from drr.core.calibration import Calibration
from drr.core.detector import Detector
from drr.core.files import replacing
from drr.core.fusion import Tail
from drr.core.parts import describe, rebuild
from drr.errors import LoadError
from drr.models.hub import pinned
from drr.saving import bundle, migration

FORMAT_VERSION = 2
MANIFEST = "guard.json"
TENSORS = "guard-{}.safetensors"
LOCK = ".guard.lock"


def save(folder: Path, guard_kind: str, detector: Detector, calibration: Calibration | None, bundled: bool) -> None:
    rebuild(describe(detector.signals))  # Refuse now what could not be loaded later.
    tensors = _tensors(detector, calibration)
    rename = partial(bundle.add_model, folder) if bundled else pinned
    folder.mkdir(parents=True, exist_ok=True)
    # Writers take turns, or one would clear away the files that another's manifest names.
    with FileLock(folder / LOCK):
        manifest = {
            "format_version": FORMAT_VERSION,
            "guard": guard_kind,
            "victim": detector.modality.victim_name and rename(detector.modality.victim_name),
            "bundled": bundled,
            "modality": describe(detector.modality, rename),
            "score_format": describe(detector.score_format),
            "decision": describe(detector.decision),
            "signals": describe(detector.signals, rename),
            "weights": dict(detector.fusion.weights),
            "decisive": {name: list(tails) for name, tails in detector.fusion.decisive.items()},
            "gate": detector.fusion.gate,
            "fpr": calibration.fpr if calibration else None,
        }
        _write(folder, manifest, tensors)


def read(folder: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """In the current format, whichever it was saved in."""
    if not (folder / MANIFEST).is_file():
        raise LoadError(f"{folder} is not a saved guard: it has no {MANIFEST}.")
    try:
        manifest, payload = _read_files(folder)
    except LoadError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LoadError(f"The guard in {folder} is damaged or incomplete: {error!r}") from error
    if manifest.pop("sha256") != _checksum(manifest, payload):
        raise LoadError(f"The guard in {folder} is damaged or was edited: its checksum does not match.")
    tensors = safetensors.torch.load(payload)
    if manifest["format_version"] == 1:
        migration.from_format_1(manifest, tensors)
    return manifest, tensors


def ask_canaries(detector: Detector) -> dict[str, Tensor]:
    """The victim's and the signals' answers to the modality's fixed inputs."""
    batch = detector.batch(detector.modality.canaries())
    rarities = detector.fusion.rarities(detector.measure(batch))
    return {"canaries/logits": batch.logits, **{f"canaries/signals/{name}": r for name, r in rarities.items()}}


def _tensors(detector: Detector, calibration: Calibration | None) -> dict[str, Tensor]:
    tensors = {"seen": torch.from_numpy(detector.seen.bits), **ask_canaries(detector)}
    for index, signal in enumerate(detector.signals):
        tensors |= {f"signals/{index}/{key}": tensor for key, tensor in signal.state.items()}
    fusion = detector.fusion
    tails: dict[str, Tail] = {f"tails/{name}": tail for name, tail in fusion.tails.items()}
    tails |= {f"decisive/{name}/{one}": tail for name, own in fusion.decisive.items() for one, tail in own.items()}
    tails |= {"total": fusion.total} if fusion.total else {}
    tensors |= {f"{prefix}/{key}": tensor for prefix, tail in tails.items() for key, tensor in vars(tail).items()}
    if calibration is not None:
        arrays = {"scores": calibration.scores, "groups": calibration.groups}
        arrays |= {f"signals/{name}": values for name, values in calibration.signals.items()}
        tensors |= {f"calibration/{key}": torch.from_numpy(array) for key, array in arrays.items()}
    return tensors


def _read_files(folder: Path) -> tuple[dict[str, Any], bytes]:
    """Readers take no lock, since the folder may be read-only. They start again if a save has overtaken them."""
    while True:
        with (folder / MANIFEST).open("rb") as file:
            manifest = json.load(file)
            if manifest["format_version"] > FORMAT_VERSION:
                raise LoadError(
                    f"The guard in {folder} has the newer format version {manifest['format_version']}, and this drr "
                    f"reads up to {FORMAT_VERSION}. Upgrade drr-guard."
                )
            try:
                return manifest, (folder / TENSORS.format(manifest["sha256"][:16])).read_bytes()
            except FileNotFoundError:
                if os.path.samestat(os.fstat(file.fileno()), (folder / MANIFEST).stat()):
                    raise


def _write(folder: Path, manifest: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    # The tensors go under a new name and the manifest is swapped last, so a crash leaves the old guard whole.
    payload = safetensors.torch.save(
        {key: tensor.detach().cpu().contiguous().clone() for key, tensor in tensors.items()}
    )
    checksum = _checksum(manifest, payload)
    tensor_file = folder / TENSORS.format(checksum[:16])
    earlier = sorted(folder.glob(TENSORS.format("[0-9a-f]" * 16)))
    with replacing(tensor_file, like=next(iter(earlier), None)) as draft:
        draft.write_bytes(payload)
    with replacing(folder / MANIFEST) as draft:
        draft.write_text(text := json.dumps({**manifest, "sha256": checksum}, indent=2) + "\n")
    for path in {*earlier, *folder.glob(".guard[.-]*.partial")} - {tensor_file}:
        path.unlink(missing_ok=True)
    bundle.remove_unused(folder, text)


def _checksum(manifest: dict[str, Any], payload: bytes) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode() + payload).hexdigest()
