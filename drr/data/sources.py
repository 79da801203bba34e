"""What a DATA argument names: a file, a folder, a hub data set or standard input."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from drr.data.formats import arrow_rows, format_of, read_file
from drr.data.table import ReadOptions, Row, Table, text_schema
from drr.errors import InputError, needs_extra

_SPLITS = ("train", "validation", "valid", "val", "dev", "test")
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm", ".avif", ".heic"}
# Any other file among images is given to the guard, so that a picture which it cannot read is reported.
_SIDECAR_SUFFIXES = {".db", ".html", ".ini", ".md", ".xml", ".xmp", ".yaml", ".yml"}


def open_table(source: str | PathLike[str], options: ReadOptions | None = None) -> Table:
    """Open "-", a file, `FOLDER[:SPLIT]` or `OWNER/NAME[:CONFIG][:SPLIT]` for streaming."""
    source, options = str(source), options or ReadOptions()
    if source == "-":
        return read_file(None, options)
    path = Path(source).expanduser()
    if path.is_dir():
        return _read_folder(path, None, options)
    if path.suffix.lower() in _IMAGE_SUFFIXES and path.exists():
        return _list_images(path.parent, [path])
    if path.exists():
        return read_file(path, options)
    folder, _, split = source.rpartition(":")
    if folder and Path(folder).expanduser().is_dir():
        return _read_folder(Path(folder).expanduser(), split, options)
    is_local = format_of(path) or path.suffix.lower() in _IMAGE_SUFFIXES or path.parent.is_dir()
    if is_local or not re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+){0,2}", source):
        raise InputError(f"There is no file or folder {source!r}. A hub data set is named as OWNER/NAME:SPLIT.")
    return _read_hub(*source.split(":"))


def _read_folder(folder: Path, split: str | None, options: ReadOptions) -> Table:
    names = [file.relative_to(folder) for file in _visible_files(folder, frozenset())]
    if split is not None:
        names = [name for name in names if _is_in_split(name, split)]
    files = [folder / name for name in names]
    for form in ("parquet", "arrow", "jsonl", "csv", "tsv"):
        if form == "jsonl" and any(file.suffix.lower() in _IMAGE_SUFFIXES for file in files):
            pictures = [file for file in files if not format_of(file) and file.suffix.lower() not in _SIDECAR_SUFFIXES]
            return _list_images(folder, pictures)
        if parts := [name for name in names if format_of(name) == form]:
            splits = [known for known in _SPLITS if any(_is_in_split(part, known) for part in parts)]
            if split is None and len(splits) > 1:
                raise InputError(f"{folder} has the splits {', '.join(splits)}. Choose one, as in {folder}:{splits[0]}")
            return _join(folder, [folder / part for part in parts], options)
    place = f"The split {split!r} of {folder}" if split is not None else folder
    raise InputError(f"{place} holds no images and no Parquet, Arrow, JSON Lines, CSV or TSV files.")


def _visible_files(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Unlike `rglob`, this follows links and does not pass silently over a folder that it may not read."""
    if (real := folder.resolve()) in above:
        return
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and path.name not in ("__MACOSX", "__pycache__"):
            yield from _visible_files(path, above | {real}) if path.is_dir() else [path]


def _is_in_split(name: Path, split: str) -> bool:
    return bool(re.search(rf"(^|[/._-]){re.escape(split)}[/._-]", name.as_posix()))


def _list_images(folder: Path, files: list[Path]) -> Table:
    rows = ({"path": file.relative_to(folder).as_posix()} for file in files)
    return Table(str(folder), rows, text_schema(["path"]), len(files), folder, files)


def _join(folder: Path, files: list[Path], options: ReadOptions) -> Table:
    schemas, totals = [], []
    for file in files:
        part = read_file(file, options)
        schemas.append(part.schema)
        totals.append(part.total)
    partitions = [_partition(file.relative_to(folder)) for file in files]
    keys = dict.fromkeys(key for partition in partitions for key in partition)
    if schemas[0] is not None:
        schemas.append(text_schema(key for key in keys if key not in schemas[0].names))
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive") if schemas[0] is not None else None
    except pa.ArrowException as error:
        raise InputError(f"The files in {folder} do not form one table: {error}") from error

    def rows() -> Iterator[Row]:
        for file, partition in zip(files, partitions, strict=True):
            for row in read_file(file, options).rows:
                row.update({key: value for key, value in partition.items() if key not in row})
                yield row

    return Table(str(folder), rows(), schema, None if None in totals else sum(filter(None, totals)), folder, files)


def _partition(name: Path) -> dict[str, str]:
    """The columns that Spark and others keep in folder names, such as year=2024."""
    pairs = (part.partition("=") for part in name.parent.parts if "=" in part)
    return {key: unquote(value) for key, _, value in pairs}


def _read_hub(name: str, *choices: str) -> Table:
    with needs_extra("cli"):
        import datasets

    config, split = (None, None, *choices)[-2:]
    try:
        splits = datasets.load_dataset(name, config, streaming=True)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{name!r} is no file or folder, and the hub does not give it: {error}") from error
    if split is None and len(splits) == 1:
        (split,) = splits
    if split not in splits:
        example = ":".join(filter(None, [name, config, next(iter(splits))]))
        raise InputError(f"{name} has the splits {', '.join(splits)}. Choose one, as in {example}")
    # As Arrow, images stay the bytes that they are stored as.
    dataset = splits[split].with_format("arrow")
    schema = dataset.features.arrow_schema if dataset.features else None
    return Table(f"{name}:{split}", arrow_rows(dataset.iter(256), name), schema)
