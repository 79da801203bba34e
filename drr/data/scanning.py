"""Rows in, the same rows with verdicts out."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from drr.data.columns import Column
from drr.data.table import Row
from drr.errors import InputError
from drr.guard import Guard
from drr.streams import chunks
from drr.verdicts import judge_each, read_one

VERDICT_SCHEMA = pa.schema(
    {
        "adversarial": pa.bool_(),
        "p_value": pa.float64(),
        "score": pa.float64(),
        "label": pa.int64(),
        "error": pa.string(),
    }
)
_VERDICT_COLUMNS = tuple(VERDICT_SCHEMA.names)


def scan_rows(guard: Guard, rows: Iterable[Row], column: Column) -> Iterator[list[Row]]:
    for batch in chunks(rows, guard.modality.batch_size):
        verdicts = verdict_cells(guard, batch, column)
        yield [
            {kept_name(name): cell for name, cell in row.items()} | verdict
            for row, verdict in zip(batch, verdicts, strict=True)
        ]


def verdict_cells(guard: Guard, rows: Sequence[Row], column: Column) -> list[Row]:
    """For each row a verdict, or an error and nothing else."""
    outcomes = judge_each(guard, [read_one(guard.modality, column.value(row)) for row in rows])
    empty: dict[str, Any] = dict.fromkeys(_VERDICT_COLUMNS)
    return [empty | ({"error": str(one)} if isinstance(one, InputError) else vars(one)) for one in outcomes]


def kept_name(name: str) -> str:
    """An input's own `label` becomes `input_label`, and that `input_input_label`, so that no column is lost."""
    stem = name
    while stem.startswith("input_"):
        stem = stem.removeprefix("input_")
    return f"input_{name}" if stem in _VERDICT_COLUMNS else name


def kept_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema([column.with_name(kept_name(column.name)) for column in schema])
