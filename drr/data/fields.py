"""Fields at any depth. A path leads through objects, and through lists, such as the turns of a conversation."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from drr.data.table import PREVIEW_ROWS, BrokenRow, Row, Table

Field = tuple[str, ...]

# Where chat logs name the speaker: OpenAI's form, ShareGPT's, and others.
_ROLE_KEYS = ("role", "from", "speaker", "author", "sender")


def fields_of(table: Table) -> dict[Field, list[Any]]:
    """Each field, with the cells that it has in the first rows. An object is known by its own fields."""
    found: dict[Field, list[Any]] = {(name,): [] for name in table.columns}
    for row in table.preview:
        for field, cell in _walk({} if isinstance(row, BrokenRow) else row, ()):
            found.setdefault(field, []).extend([cell] * (cell not in (None, "")))
    parents = {field[:depth] for field in found for depth in range(len(field))}
    return {field: cells for field, cells in found.items() if cells or field not in parents}


def cell_at(row: Row, field: Field) -> Any:
    cell: Any = row
    for name in field:
        cell = cell.get(name) if isinstance(cell, Mapping) else None
    return cell


def crosses_list(rows: Iterable[Row], field: Field) -> bool:
    cells = (cell_at(row, field[: depth + 1]) for row in rows for depth in range(len(field)))
    return any(map(_is_list_of_inputs, cells))


def unnested(rows: Iterable[Row], field: Field, role: str | None) -> Iterator[Row]:
    """A row for each entry of the lists on the way to `field`, with the number of the record that it is from."""
    for number, row in enumerate(rows, 1):
        if isinstance(row, BrokenRow):
            yield row
        else:
            yield from ({"record": number} | one for one in _spread(row, field, role))


def is_spoken_by(entry: Any, role: str) -> bool:
    """An entry that names no speaker may be anyone's, so it is kept."""
    speakers = [entry[key] for key in _ROLE_KEYS if isinstance(entry, Mapping) and isinstance(entry.get(key), str)]
    return not speakers or speakers[0].casefold() == role.casefold()


def _spread(cell: Any, field: Field, role: str | None) -> Iterator[Any]:
    if _is_list_of_inputs(cell):
        # A record with nothing to check stays, as a row with an error.
        for entry in [entry for entry in cell if role is None or is_spoken_by(entry, role)] or [None]:
            yield from _spread(entry, field, role)
    elif field and isinstance(cell, Mapping):
        yield from ({**cell, field[0]: inner} for inner in _spread(cell.get(field[0]), field[1:], role))
    elif not field and isinstance(cell, Mapping) and cell.get("type") == "text":  # One part of a turn's content.
        yield cell.get("text")
    else:
        yield cell


def _walk(cell: Any, above: Field) -> Iterator[tuple[Field, Any]]:
    if _is_list_of_inputs(cell):
        for entry in cell[:PREVIEW_ROWS]:
            yield from _walk(entry, above)
    elif isinstance(cell, Mapping) and not (above and "bytes" in cell):  # That is a file, as `datasets` stores one.
        for name, inner in cell.items():
            yield from _walk(inner, (*above, name))
    else:
        yield above, cell


def _is_list_of_inputs(cell: Any) -> bool:
    """A list of numbers is one value."""
    return isinstance(cell, list) and all(entry is None or isinstance(entry, str | Mapping) for entry in cell)
