"""Rows from any source, in one form."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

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
    """txt, csv, tsv, jsonl, json, parquet or arrow, if the file's name does not say."""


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
