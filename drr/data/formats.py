"""One file, or standard input, as a table."""

import io
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from drr.data.delimited import read_delimited
from drr.data.table import BrokenRow, ReadOptions, Row, Table, joined, plain, text_schema
from drr.data.workbooks import sheets_as_lines
from drr.errors import InputError

FORMATS = ("txt", "csv", "tsv", "jsonl", "json", "parquet", "arrow", "xlsx")
_ALIASES = {"ndjson": "jsonl", "pq": "parquet", "tab": "tsv", "text": "txt", "feather": "arrow", "ipc": "arrow"}
_ALIASES |= dict.fromkeys(("xlsm", "xlsb", "xls", "ods"), "xlsx")
_VALUE_START = re.compile(r"\S")
_COMPRESSIONS = (".gz", ".bz2", ".zst")
_MOST_LINE_CHARACTERS = 64_000_000
_MOST_NESTING = 64
_ARROW_BATCH = 256


def format_of(path: Path) -> str | None:
    suffix = (path.with_suffix("") if path.suffix in _COMPRESSIONS else path).suffix[1:].lower()
    return suffix if suffix in FORMATS else _ALIASES.get(suffix)


def read_file(path: Path | None, options: ReadOptions) -> Table:
    """`path` is None for standard input, which holds a text per line unless `options` say otherwise."""
    name = str(path) if path else "Standard input"
    form = options.format or (format_of(path) if path else "txt")
    if form not in FORMATS:
        raise InputError(f"{name} is in no known format. Pass --format with one of {', '.join(FORMATS)}.")
    where: dict[str, Any] = {"folder": path.parent, "files": [path]} if path else {"files": [Path("/dev/stdin")]}
    if form in ("parquet", "arrow"):
        return _read_columnar(path or pa.BufferReader(sys.stdin.buffer.read()), name, form, where)
    if form == "xlsx":
        sheets = sheets_as_lines(io.BytesIO(path.read_bytes() if path else sys.stdin.buffer.read()), name)

        def parts() -> Iterator[tuple[Table, Row]]:
            for title, own in (sheets or {"": []}).items():
                yield _delimited(iter(own), name, ",", options, where), {"sheet": title} if len(sheets) > 1 else {}

        return joined(name, parts, **where)
    lines = _lines(path, name, options.encoding)
    if form == "txt" and path and not options.format:  # Excel saves tables as "Text", with tabs.
        lines = chain([first := next(lines, "")], lines)
        form = "tsv" if "\t" in first and options.known_names & set(map(plain, first.split("\t"))) else form
    if form == "txt":
        texts = ({"line": n, "text": line.rstrip("\r\n")} for n, line in enumerate(lines, 1) if line.strip())
        return Table(name, texts, pa.schema({"line": pa.int64(), "text": pa.string()}), **where)
    if form in ("csv", "tsv"):
        return _delimited(lines, name, "\t" if form == "tsv" else ",", options, where)
    return Table(name, _json(lines, name), **where)


def _delimited(lines: Iterator[str], name: str, usual: str, options: ReadOptions, where: dict[str, Any]) -> Table:
    names, rows = read_delimited(lines, usual, options.known_names)
    return Table(name, rows, text_schema(names), has_header_row=True, **where)


def arrow_rows(batches: Iterable[Any], name: str) -> Iterator[Row]:
    try:
        for batch in batches:
            for start in range(0, len(batch), _ARROW_BATCH):
                yield from batch.slice(start, _ARROW_BATCH).to_pylist()
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name} cannot be read to its end: {error}") from error


def _read_columnar(source: Any, name: str, form: str, where: dict[str, Any]) -> Table:
    try:
        schema, batches, total = _open_arrow(source) if form == "arrow" else _open_parquet(source)
    except pa.ArrowException as error:
        raise InputError(f"{name} is not a whole {form} file: {error}") from error
    if repeated := [column for column, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"{name} has several columns named {repeated[0]!r}, of which one would be lost. Rename them.")
    return Table(name, arrow_rows(batches, name), schema, total, **where)


def _open_parquet(source: Any) -> tuple[pa.Schema, Iterable[Any], int | None]:
    file = pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)  # So that a large row group is not held whole.
    return file.schema_arrow, file.iter_batches(_ARROW_BATCH, use_threads=False), file.metadata.num_rows


def _open_arrow(source: Any) -> tuple[pa.Schema, Iterable[Any], int | None]:
    """The file format, which is Feather's, or the stream that `datasets` saves."""
    file = pa.memory_map(str(source)) if isinstance(source, Path) else source
    if file.read_at(6, 0) != b"ARROW1":
        return (stream := pa.ipc.open_stream(file)).schema, stream, None
    return (reader := pa.ipc.open_file(file)).schema, map(reader.get_batch, range(reader.num_record_batches)), None


def _lines(path: Path | None, name: str, encoding: str) -> Iterator[str]:
    advice = "Pass its encoding, such as --encoding cp1252 or --encoding utf-16."
    if path is None:
        raw: Any = sys.stdin.buffer
    else:
        raw = pa.input_stream(path) if path.suffix in _COMPRESSIONS else path.open("rb")
    try:
        with io.TextIOWrapper(raw, encoding, newline="") as file:
            line = file.readline(_MOST_LINE_CHARACTERS).removeprefix("\ufeff")
            if "\0" in line:
                raise InputError(f"{name} is not {encoding} text: its first line holds zero bytes. {advice}")
            while line:
                if len(line) >= _MOST_LINE_CHARACTERS - 1:
                    raise InputError(f"{name} has a line of over {_MOST_LINE_CHARACTERS:,} characters.")
                yield line
                line = file.readline(_MOST_LINE_CHARACTERS)
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding} text ({error}). {advice}") from error
    except LookupError as error:
        raise InputError(f"--encoding {encoding!r} is not known. {advice}") from error


def _json_lines(numbered: Iterable[tuple[int, str]]) -> Iterator[Row]:
    for number, line in numbered:
        if line.strip():
            try:
                # Files that were joined keep their byte-order marks.
                yield _json_row(json.loads(line.removeprefix("\ufeff")), f"Line {number}")
            except (ValueError, RecursionError) as error:
                yield BrokenRow({"unparsed": line.strip()}, f"Line {number} is not JSON: {error}")


def _json(lines: Iterator[str], name: str) -> Iterator[Row]:
    """JSON Lines, or values that may span lines, such as one array. Each is often saved under the other's suffix."""
    numbered = enumerate(lines, 1)
    number, first = next(((number, line) for number, line in numbered if line.strip()), (0, ""))
    if not (first.lstrip().startswith("[") or first.rstrip().endswith(("{", "[", ","))):
        yield from _json_lines(chain([(number, first)], numbered))
        return
    text, end, entries = first + "".join(lines), 0, []
    while start := _VALUE_START.search(text, end):
        try:
            value, end = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not JSON: {error}") from error
        entries += value if isinstance(value, list) else [value]
    yield from (_json_row(entry, f"Entry {number}") for number, entry in enumerate(entries, 1))


def _json_row(entry: Any, place: str) -> Row:
    if _is_too_deep(entry):
        return BrokenRow({}, f"{place} is nested over {_MOST_NESTING} levels deep.")
    if isinstance(entry, dict):
        return entry
    if isinstance(entry, str):
        return {"text": entry}
    return BrokenRow({"unparsed": json.dumps(entry)}, f"{place} is neither an object nor a text.")


def _is_too_deep(entry: Any, depth: int = 0) -> bool:
    """One such row would overflow a writer's stack, and take the whole scan with it."""
    if not isinstance(entry, dict | list):
        return False
    inner = entry.values() if isinstance(entry, dict) else entry
    return depth >= _MOST_NESTING or any(_is_too_deep(part, depth + 1) for part in inner)
