"""The column to check, and the input in each of its cells. It is chosen by its name or by having no rival."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drr.core.intake import Intake
from drr.data.fields import Field, cell_at, crosses_list, fields_of, unnested
from drr.data.table import BrokenRow, ReadOptions, Row, Table, plain
from drr.errors import InputError

Fields = Mapping[Field, Sequence[Any]]

_MOST_LISTED = 30


@dataclass(frozen=True)
class Column:
    fields: tuple[Field, ...]
    """One, or the two of a pair."""
    intake: Intake
    folder: Path = Path()

    @property
    def name(self) -> str:
        return ",".join(map(".".join, self.fields))

    @classmethod
    def find(cls, table: Table, options: ReadOptions) -> "Column":
        """The column that `options` name, or the obvious one, with the first of their intakes that suits it."""
        fields, wanted, intakes = fields_of(table), options.column, options.intakes
        if not fields:
            reason = getattr(table.preview[0], "reason", "") if table.preview else ""
            raise InputError(f"{table.name} has no rows to read. {reason}".strip())
        if wanted is not None:
            chosen = _named(fields, wanted) or [field for part in wanted.split(",") for field in _named(fields, part)]
            if not chosen or (len(chosen) != wanted.count(",") + 1 and chosen != _named(fields, wanted)[:1]):
                raise _doubt(f"{table.name} has no single column named {wanted!r}.", fields)
        else:
            chosen = list({field: None for intake in intakes for field in _claims(table, fields, intake, len(intakes))})
            if len(chosen) != 1:
                nouns = " or ".join(f"{intake.noun}s" for intake in intakes)
                raise _doubt(f"It is not obvious which column of {table.name} holds the {nouns}.", fields)
        suited = (intake for intake in intakes if _mostly_holds(intake, fields[chosen[0]]))
        return cls(tuple(chosen), next(suited, intakes[-1]), table.folder)

    def spread(self, table: Table, role: str | None) -> Table:
        """The table with a row for each input, where this column lies in a list. `role` keeps one speaker's turns."""
        if not crosses_list(table.preview, self.fields[0]):
            if role is not None:
                raise InputError(f"--role chooses among a conversation's turns, but {self.name!r} lies in no list.")
            return table
        return Table(table.name, unnested(table.rows, self.fields[0], role), folder=table.folder, files=table.files)

    def value(self, row: Row) -> Any:
        """What to give the guard, or an `InputError` if the row has nothing to give."""
        if isinstance(row, BrokenRow):
            return InputError(row.reason)
        values = []
        for field in self.fields:
            cell = cell_at(row, field)
            try:
                if cell is None or (isinstance(cell, str) and not cell.strip()):
                    raise InputError("is empty.")
                values.append(self.intake.from_cell(cell, self.folder))
            except InputError as error:
                return InputError(f"The cell {'.'.join(field)!r} {error.reason}")
        return values[0] if len(values) == 1 else tuple(values)


def _named(fields: Fields, wanted: str) -> list[Field]:
    exact = [field for field in fields if ".".join(field) == wanted]
    return exact or [field for field in fields if plain(".".join(field)) == plain(wanted)]


def _claims(table: Table, fields: Fields, intake: Intake, intakes: int) -> list[Field]:
    """The fields with the best claim to hold this kind of input."""
    possible = [field for field, cells in fields.items() if any(map(intake.could_hold, cells))]
    # Where the data decides which kind it is, a column named "file" may hold the names of any files.
    named = possible if intakes > 1 else list(fields)
    top = [field for field in named if len(field) == 1]
    # A turn's content is a text in one row and a list of parts in the next, and the parts' name would miss the first.
    nested = [field for field in named if field[:-1] not in possible]
    for among, names in ((top, intake.column_names[:1]), (top, intake.column_names), (nested, intake.column_names[:1])):
        # The reader renames a repeated name as pandas does, and "text.1" has as good a claim as "text".
        if known := [field for field in among if re.sub(r"\.\d+$", "", plain(field[-1])) in names]:
            return known
    is_header = not table.has_header_row or _shows_header(fields, possible, intake)
    return possible if is_header else []


def _shows_header(fields: Fields, possible: Sequence[Field], intake: Intake) -> bool:
    """Whether the first row is unlike those below. If it were data, taking it for names would leave it unchecked."""
    if not any(intake.could_hold(name) for name, *_ in possible):
        return True
    return any(cells and intake.could_hold(field[0]) for field, cells in fields.items() if field not in possible)


def _mostly_holds(intake: Intake, cells: Sequence[Any]) -> bool:
    return 2 * sum(map(intake.could_hold, cells)) > len(cells)


def _doubt(problem: str, fields: Fields) -> InputError:
    listed = ", ".join(repr(".".join(field)[:60]) for field in list(fields)[:_MOST_LISTED])
    advice = (
        "In a conversation, --role user keeps the user's turns."
        if any(len(field) > 1 for field in fields)
        else "If those are no names, add a header row, or pass --format txt to read each line as a text."
    )
    return InputError(f"{problem} Its columns are {listed}. Choose one with --column. {advice}")
