"""Sources of inputs to learn from or measure on."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from rich.progress import Progress

from drr.cli.opening import chosen_column, open_data
from drr.cli.terminal import say, tracked
from drr.core.overlap import digest
from drr.core.streams import sample
from drr.core.verdicts import read_one
from drr.data import ReadOptions, Table
from drr.data.columns import Column
from drr.data.table import Row
from drr.errors import InputError
from drr.guard import Guard, judge_of

# Splitting holds its rows in memory, and more would not make a better guard.
_MOST_ROWS_SPLIT = 100_000


@dataclass
class Sample:
    """Rows that cannot be read are counted and left out."""

    table: Table
    column: Column
    max_rows: int | None = None
    used: int = 0
    notes: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, source: str, options: ReadOptions, max_rows: int | None) -> "Sample":
        return cls(*chosen_column(open_data(source, options), options), max_rows)

    def split(self, share: float) -> tuple["Sample", "Sample"]:
        """The rest, and about `share` of the rows. By their content, so that copies of an input stay on one side."""
        sides: dict[bool, list[Row]] = {False: [], True: []}
        for row in sample(self.table.rows, self.max_rows or _MOST_ROWS_SPLIT):
            sides[digest(ascii(self.column.value(row)).casefold().encode()) < share * 2**32].append(row)
        rest, held = (replace(self.table, rows=iter(rows), total=len(rows)) for rows in sides.values())
        return Sample(rest, self.column), Sample(held, self.column)

    def inputs(self, guard: Guard, bars: Progress, label: str) -> Iterator[Any]:
        rows: Iterable[Any] = enumerate(self.table.rows, 1)
        total = self.table.total
        if self.max_rows:
            rows = drawn = sample(tracked(bars, rows, "Sampling", total), self.max_rows)
            total = len(drawn)
        trial = copy.copy(judge_of(guard).modality)  # Trying one image must not settle the shape for all.
        skipped, first = 0, ""
        for number, row in tracked(bars, rows, label, total):
            value = self.column.value(row)
            if isinstance(error := read_one(trial, value), InputError):
                skipped, first = skipped + 1, first or f"The first is row {number}: {error}"
            else:
                self.used += 1
                yield value
        if skipped:
            self.notes.append(f"Left out {skipped:,} unreadable rows of {self.table.name}. {first}")
            say(f"Warning: {self.notes[-1]}", "yellow")
