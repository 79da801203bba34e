"""Writing rows as they come, to a file that appears only once it is whole."""

import base64
import csv
import json
import math
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from drr.core.files import replacing
from drr.data.table import Row
from drr.errors import InputError

_SUFFIXES = (".jsonl", ".csv", ".parquet")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")
_ROW_GROUP_BYTES = 4 << 20
_JSON_TYPES = {
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
}


def require_writable(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        raise InputError(f"Cannot write to {path}: name a file that ends in {', '.join(_SUFFIXES)}.")


def write_rows(path: Path | None, batches: Iterable[list[Row]], own: pa.Schema | None, added: pa.Schema) -> None:
    """Write the input's `own` columns, then the `added` ones. Without a path, print JSON Lines."""
    if path is None:
        # ASCII, so that no text can steer a terminal.
        return _write_json_lines(sys.stdout, batches, ascii_only=True)
    require_writable(path)
    form = path.suffix.lower()
    with replacing(path) as draft, ExitStack() as stack:
        if form == ".jsonl":
            return _write_json_lines(stack.enter_context(_open_text(draft)), batches, ascii_only=False)
        if own is None:
            spool = stack.enter_context(tempfile.TemporaryFile("w+", dir=path.parent))
            own, batches = _settle_columns(batches, added, spool)
        schema = pa.schema([*(column.with_nullable(True) for column in own), *added])
        if form == ".csv":
            return _write_csv(stack.enter_context(_open_text(draft)), batches, schema.names)
        return _write_parquet(draft, batches, schema)


def _open_text(path: Path) -> IO[str]:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def _write_json_lines(file: IO[str], batches: Iterable[list[Row]], ascii_only: bool) -> None:
    for rows in batches:
        for row in rows:
            line = json.dumps(_as_json(row), ensure_ascii=ascii_only)
            # JSON allows these three raw, but many readers break lines at them.
            file.write(re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line) + "\n")
        file.flush()


def _write_csv(file: IO[str], batches: Iterable[list[Row]], names: list[str]) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_inert, names))
    for rows in batches:
        writer.writerows([_inert(row.get(name)) for name in names] for row in rows)


def _write_parquet(path: Path, batches: Iterable[list[Row]], schema: pa.Schema) -> None:
    with pq.ParquetWriter(path, schema) as writer:
        group: list[pa.Table] = []
        size = 0
        for rows in batches:
            group.append(_as_arrow(rows, schema))
            if (size := size + group[-1].nbytes) > _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.concat_tables(group))


def _as_arrow(rows: list[Row], schema: pa.Schema) -> pa.Table:
    try:
        return pa.Table.from_pylist(rows, schema)
    except UnicodeEncodeError:  # JSON and file names can hold half a character, and Parquet cannot.
        return pa.Table.from_pylist([{name: _encodable(cell) for name, cell in row.items()} for row in rows], schema)


def _encodable(cell: Any) -> Any:
    return cell.encode(errors="backslashreplace").decode() if isinstance(cell, str) else cell


def _settle_columns(
    batches: Iterable[list[Row]], added: pa.Schema, spool: IO[str]
) -> tuple[pa.Schema, Iterator[list[Row]]]:
    """Pass JSON rows through a file, to learn every column first. A nested or mixed column becomes JSON text."""
    seen: dict[str, set[type]] = {}
    for rows in batches:
        plain_rows = [{_encodable(name): _as_json(cell) for name, cell in row.items()} for row in rows]
        spool.write(json.dumps(plain_rows) + "\n")
        for row in plain_rows:
            for name, cell in row.items():
                is_huge = isinstance(cell, int) and abs(cell) > 2**53
                seen.setdefault(name, set()).add(str if is_huge else type(cell))
    types = {name: _JSON_TYPES.get(frozenset(kinds - {type(None)}), pa.string()) for name, kinds in seen.items()}
    own = pa.schema({name: kind for name, kind in types.items() if name not in added.names})
    texts = {column.name for column in own if column.type == pa.string()}
    spool.seek(0)
    replayed = (
        [{name: _as_text(cell) if name in texts else cell for name, cell in row.items()} for row in json.loads(line)]
        for line in spool
    )
    return own, replayed


def _as_json(cell: Any) -> Any:
    if cell is None or isinstance(cell, str | int):
        return cell
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    if isinstance(cell, dict):
        return {name: _as_json(entry) for name, entry in cell.items()}
    if isinstance(cell, list | tuple):
        return [_as_json(entry) for entry in cell]
    if isinstance(cell, bytes):
        return base64.b64encode(cell).decode()
    return cell.isoformat() if hasattr(cell, "isoformat") else str(cell)


def _as_text(cell: Any) -> str | None:
    return cell if cell is None or isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def _inert(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a text as a formula."""
    cell = _as_json(cell)
    if isinstance(cell, dict | list):
        return _as_text(cell)
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
