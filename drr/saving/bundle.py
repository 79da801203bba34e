"""A guard's pretrained models, copied into its folder."""

import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from drr.errors import LoadError
from drr.models.classifiers import BUNDLED_BASE, adapter_base
from drr.models.hub import DESCRIPTIONS, ONNX, SAFETENSORS, model_folder

MODELS = "guard-models"


def add_model(folder: Path, name: str) -> str:
    """Copy a model in, under a name made from its content, and return that name."""
    source = model_folder(name)
    files = dict(_files(source))
    if (base := adapter_base(source)) is not None:
        files |= {Path(BUNDLED_BASE, relative): file for relative, file in _files(base)}
    digest = hashlib.sha256()
    for relative, file in sorted(files.items()):
        with file.open("rb") as content:
            digest.update(relative.as_posix().encode() + hashlib.file_digest(content, "sha256").digest())
    target = folder / MODELS / digest.hexdigest()[:16]
    if not target.exists():
        draft = target.with_suffix(".partial")
        for relative, file in files.items():
            (draft / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft / relative)
        draft.rename(target)
    return f"./{MODELS}/{target.name}"


def locate(folder: Path, name: str) -> str:
    """A bundled model's folder, or any other name as it is."""
    if not name.startswith(f"./{MODELS}/"):
        return name
    if not (path := folder / MODELS / Path(name).name).is_dir():
        raise LoadError(f"The guard in {folder} is incomplete: its bundled model {name} is missing.")
    return str(path.resolve())


def remove_unused(folder: Path, manifest: str) -> None:
    for path in (folder / MODELS).glob("[0-9a-f]" * 16 + "*"):
        if path.name not in manifest:
            shutil.rmtree(path)


def _files(source: Path) -> Iterator[tuple[Path, Path]]:
    """What loading reads: no pickle, no code, and none of the checkpoints that training left behind."""
    weights = SAFETENSORS if any(source.glob("*.safetensors")) else (*SAFETENSORS, *ONNX, "*.onnx")
    for pattern in (*DESCRIPTIONS, *weights):
        for file in source.rglob(pattern):
            relative = file.relative_to(source)
            if not relative.parts[0].startswith(("checkpoint-", ".")) and MODELS not in relative.parts:
                yield relative, file
