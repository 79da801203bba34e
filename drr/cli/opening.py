"""From arguments to guards and inputs."""

import runpy
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from drr.cli.terminal import say, shows_progress
from drr.core.intake import Intake
from drr.data import ReadOptions, Table, open_table
from drr.data.columns import Column
from drr.errors import InputError, LoadError, VictimError
from drr.guard import Guard, judge_of
from drr.saving.loading import load
from drr.saving.storage import read as read_saved

_MOST_BYTES_COUNTED = 50_000_000


def open_victim(name: str) -> Any:
    """A hub name or folder as it is, or the object that FILE.py:NAME names. That runs the user's own file."""
    file, _, attribute = name.rpartition(":")
    if not file.endswith(".py"):
        return name
    if attribute not in (names := _run(Path(file).resolve())):
        raise VictimError(f"{file} defines no {attribute!r}.")
    return names[attribute]


@cache
def _run(file: Path) -> dict[str, Any]:
    sys.path.insert(0, str(file.parent))  # As `python FILE` does, for the modules beside it.
    return runpy.run_path(str(file))


def open_guard(folder: Path, victim: str | None, calibrated: bool = True) -> Guard:
    manifest, _ = read_saved(folder)
    if victim is None and manifest["victim"] is None:
        raise LoadError("This guard's victim was not given by name or folder. Pass it, as in --victim model.py:model")
    if calibrated and not manifest["fpr"]:
        raise LoadError(f"This guard is not calibrated. Run: drr calibrate {folder} DATA")
    return load(folder, open_victim(victim) if victim else None)


def intakes_of(guard: Guard) -> list[Intake]:
    return [judge_of(guard).modality.intake]


def open_data(source: str, options: ReadOptions) -> Table:
    """The table, with its rows counted beforehand if that is quick and a progress bar will show it."""
    table = open_table(source, options)
    can_reread = source != "-" and table.files and all(file.is_file() for file in table.files)
    is_small = can_reread and sum(file.stat().st_size for file in table.files) < _MOST_BYTES_COUNTED
    if table.total is None and is_small and shows_progress():
        table.total = sum(1 for _ in open_table(source, options).rows)
    return table


def require_apart(out: Path, tables: Iterable[Table]) -> None:
    """Refuse to write over an input, under any of its names."""
    if out.exists() and any(file.exists() and out.samefile(file) for table in tables for file in table.files):
        raise InputError(f"{out} is an input. Choose another --out.")


def require_one_stdin(*sources: str | None) -> None:
    if sources.count("-") > 1:
        raise InputError("Standard input can be read only once.")


def chosen_column(table: Table, options: ReadOptions) -> tuple[Table, Column]:
    """The table with a row for each input. The choice is always said, so that a wrong one cannot go unseen."""
    column = Column.find(table, options)
    say(f"Reading the column {column.name!r} of {table.name}.")
    return column.spread(table, options.role), column
