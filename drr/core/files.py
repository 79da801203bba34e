"""Writing files whole, and finding those in a folder."""

import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

# What lies beside a data set's files, and holds no input.
_NOTE_SUFFIXES = {".db", ".html", ".ini", ".md", ".xml", ".xmp", ".yaml", ".yml", ".crc", ".lock"}
_NOTE_NAMES = {
    "license",
    "licence",
    "readme",
    "_success",
    "dataset_info",
    "dataset_infos",
    "dataset_dict",
    "_metadata",
    "_common_metadata",
}
_ANNOTATION_SUFFIXES = {".txt", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".arrow", ".xlsx", ".gz"}


@contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is whole.

    It has the permissions of `like`, by default the file that it replaces, from before its first byte.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    like = like or path
    try:
        if is_copied := like.is_file():
            draft.touch(0o600)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if is_copied:
            shutil.copymode(like, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def data_files(folder: Path, above: Collection[Path] = ()) -> Iterator[Path]:
    """Every file at any depth, in order of path, but for hidden ones and notes such as a README.

    Unlike `rglob`, this follows links and does not pass silently over a folder that it may not read.
    """
    if (real := folder.resolve()) in above:
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in ("__MACOSX", "__pycache__"):
            continue
        if path.is_dir():
            yield from data_files(path, {*above, real})
        elif not _is_note(path):
            yield path


def is_annotation(path: Path) -> bool:
    """Whether a file among inputs that are files themselves, such as images, only describes them."""
    return path.suffix.lower() in _ANNOTATION_SUFFIXES


def _is_note(path: Path) -> bool:
    is_named_so = path.stem.lower() in _NOTE_NAMES and path.suffix in ("", ".txt", ".json")
    is_saved_state = path.name == "state.json" and path.with_name("dataset_info.json").exists()
    return is_named_so or is_saved_state or path.suffix.lower() in _NOTE_SUFFIXES
