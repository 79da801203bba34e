"""What a DATA argument names: a file, a folder, a hub data set or standard input."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from urllib.parse import unquote

from drr.core.files import data_files, is_annotation
from drr.data.formats import arrow_rows, format_of, read_file
from drr.data.table import ReadOptions, Row, Table, joined, text_schema
from drr.errors import InputError, needs_extra

_SPLITS = ("train", "validation", "valid", "val", "dev", "test")


def open_table(source: str | PathLike[str], options: ReadOptions | None = None) -> Table:
    """Open "-", a file, `FOLDER[:SPLIT]` or `OWNER/NAME[:CONFIG][:SPLIT]` for streaming."""
    source, options = str(source), options or ReadOptions()
    if source == "-":
        return read_file(None, options)
    path = Path(source).expanduser()
    if path.is_dir():
        return _read_folder(path, None, options)
    if _is_input(path, options) and path.exists():
        return _list_files(path.parent, [path])
    if path.exists():
        return read_file(path, options)
    folder, _, split = source.rpartition(":")
    if folder and Path(folder).expanduser().is_dir():
        return _read_folder(Path(folder).expanduser(), split, options)
    is_local = format_of(path) or _is_input(path, options) or path.parent.is_dir()
    if is_local or not re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+){0,2}", source):
        raise InputError(f"There is no file or folder {source!r}. A hub data set is named as OWNER/NAME:SPLIT.")
    return _read_hub(*source.split(":"))


def _read_folder(folder: Path, split: str | None, options: ReadOptions) -> Table:
    """Every file is read, or refused by name."""
    files = [file for file in data_files(folder) if split is None or _is_in_split(file.relative_to(folder), split)]
    if any(_is_input(file, options) for file in files):
        if tables := [one for one in files if format_of(one) in ("parquet", "arrow") and one.stem != "metadata"]:
            raise InputError(
                f"Beside its {options.intakes[0].noun}s, {folder} holds {_listed(tables)}. Scan them apart."
            )
        # Any other file is given to the guard, so that one which it cannot read is reported.
        return _list_files(folder, [file for file in files if not is_annotation(file)])
    if not files:
        raise InputError(
            f"{f'The split {split!r} of {folder}' if split is not None else folder} holds nothing to check."
        )
    if unknown := [file for file in files if not (options.format or format_of(file))]:
        raise InputError(f"{folder} holds {_listed(unknown)}, in no format of tables. Move those, or name one file.")
    splits = [known for known in _SPLITS if any(_is_in_split(file.relative_to(folder), known) for file in files)]
    if split is None and len(splits) > 1:
        raise InputError(f"{folder} has the splits {', '.join(splits)}. Choose one, as in {folder}:{splits[0]}")

    def parts() -> Iterator[tuple[Table, Row]]:
        return ((read_file(file, options), _partition(file.relative_to(folder))) for file in files)

    return joined(str(folder), parts, folder=folder, files=files)


def _is_input(path: Path, options: ReadOptions) -> bool:
    return any(path.suffix.lower() in intake.file_suffixes for intake in options.intakes)


def _listed(files: list[Path]) -> str:
    return ", ".join(file.name for file in files[:5]) + (f" and {len(files) - 5:,} more" if files[5:] else "")


def _is_in_split(name: Path, split: str) -> bool:
    return bool(re.search(rf"(^|[/._-]){re.escape(split)}[/._-]", name.as_posix()))


def _list_files(folder: Path, files: list[Path]) -> Table:
    rows = ({"path": file.relative_to(folder).as_posix()} for file in files)
    return Table(str(folder), rows, text_schema(["path"]), len(files), folder, files)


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
