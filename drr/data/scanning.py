"""Rows in, the same rows with verdicts out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields

import pyarrow as pa

from drr.core.judge import Judge
from drr.core.streams import chunks
from drr.core.verdicts import Verdict, judge_each, read_one
from drr.data.columns import Column
from drr.data.table import Row
from drr.errors import InputError

_VERDICT_COLUMNS = (*(field.name for field in fields(Verdict)), "error")


def verdict_schema(judge: Judge) -> pa.Schema:
    """A multi-label victim's labels are lists. A victim without class names has no columns for them."""
    is_list = judge.detector.score_format.independent
    label, name = (pa.list_(pa.bool_()), pa.list_(pa.string())) if is_list else (pa.int64(), pa.string())
    types = [pa.bool_(), pa.float64(), pa.float64(), label, name, label, name, pa.string()]
    columns = zip(_VERDICT_COLUMNS, types, strict=True)
    return pa.schema([column for column in columns if judge.classes or not column[0].endswith("_name")])


def scan_rows(judge: Judge, rows: Iterable[Row], column: Column) -> Iterator[list[Row]]:
    for batch in chunks(rows, judge.modality.batch_size):
        verdicts = verdict_cells(judge, batch, column)
        yield [
            {kept_name(name): cell for name, cell in row.items()} | verdict
            for row, verdict in zip(batch, verdicts, strict=True)
        ]


def verdict_cells(judge: Judge, rows: Sequence[Row], column: Column) -> list[Row]:
    """For each row a verdict, or an error and nothing else."""
    outcomes = judge_each(judge, [read_one(judge.modality, column.value(row)) for row in rows])
    found = ({"error": str(one)} if isinstance(one, InputError) else vars(one) for one in outcomes)
    names = verdict_schema(judge).names
    return [{name: cells.get(name) for name in names} for cells in found]


def kept_name(name: str) -> str:
    """An input's own `label` becomes `input_label`, and that `input_input_label`, so that no column is lost."""
    stem = name
    while stem.startswith("input_"):
        stem = stem.removeprefix("input_")
    return f"input_{name}" if stem in _VERDICT_COLUMNS else name


def kept_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema([column.with_name(kept_name(column.name)) for column in schema])
