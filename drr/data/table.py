"""Rows from any source, in one form."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from drr.core.intake import Intake
from drr.errors import InputError

Row = dict[str, Any]

PREVIEW_ROWS = 100


class BrokenRow(Row):
    """What could be saved of a row that cannot be trusted."""

    def __init__(self, cells: Row, reason: str) -> None:
        super().__init__(cells)
        self.reason = reason


@dataclass(frozen=True)
class ReadOptions:
    column: str | None = None
    """The column to check, if it is not obvious."""
    encoding: str = "utf-8"
    format: str | None = None
    """One of `formats.FORMATS`, if the file's name does not say."""
    role: str | None = None
    """Of a conversation: the speaker whose turns to check."""
    intakes: Sequence[Intake] = ()
    """The kinds of input that the data may hold."""

    @property
    def known_names(self) -> set[str]:
        """By these, a header is told from a title above it."""
        if self.column:
            return {plain(self.column), *map(plain, self.column.split(","))}
        return {name for intake in self.intakes for name in intake.column_names}


@dataclass
class Table:
    """A stream of rows, which can be read once."""

    name: str
    rows: Iterator[Row]
    schema: pa.Schema | None = None
    """None when, as in JSON, a later row may bring a new column or type."""
    total: int | None = None
    folder: Path = field(default_factory=Path)
    """Where relative image paths start."""
    files: Sequence[Path] = ()
    """Those that the rows come from."""
    has_header_row: bool = False
    """Whether the columns' names are simply its first row, which may in truth be data."""

    def __post_init__(self) -> None:
        self.preview = self.peek(PREVIEW_ROWS)

    @property
    def columns(self) -> list[str]:
        if self.schema is not None:
            return list(self.schema.names)
        return list(dict.fromkeys(name for row in self.preview if not isinstance(row, BrokenRow) for name in row))

    def peek(self, count: int) -> list[Row]:
        """The next rows, which stay in the stream."""
        ahead = list(islice(self.rows, count))
        self.rows = chain(ahead, self.rows)
        return ahead


def text_schema(names: Iterable[str]) -> pa.Schema:
    return pa.schema([(name, pa.string()) for name in names])


def plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def joined(name: str, parts: Callable[[], Iterable[tuple[Table, Row]]], **where: Any) -> Table:
    """One table from several, each with cells to add to its rows. `parts` opens them one at a time, and anew."""
    schemas, totals, has_header_row = [], [], False
    for part, added in parts():
        own = part.schema
        schemas += [own, own and text_schema(key for key in added if key not in own.names)]
        totals.append(part.total)
        has_header_row |= part.has_header_row
    try:
        known = [schema for schema in schemas if schema is not None]
        schema = pa.unify_schemas(known, promote_options="permissive") if len(known) == len(schemas) else None
    except pa.ArrowException as error:
        raise InputError(f"The parts of {name} do not form one table: {error}") from error

    def rows() -> Iterator[Row]:
        for part, added in parts():
            for row in part.rows:
                row.update({key: value for key, value in added.items() if key not in row})
                yield row

    total = None if None in totals else sum(filter(None, totals))
    return Table(name, rows(), schema, total, has_header_row=has_header_row, **where)
