import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from drr.cli.opening import chosen_column, intakes_of, open_data, open_guard, open_victim, require_apart
from drr.cli.options import ColumnName, Data, Encoding, Folder, Format, Role, Victim
from drr.cli.terminal import Exit, progress_bars, say
from drr.data import ReadOptions, Table
from drr.data.columns import Column
from drr.data.formats import arrow_rows, format_of
from drr.data.scanning import kept_schema, scan_rows, verdict_schema
from drr.data.table import Row
from drr.data.writers import require_writable, write_rows
from drr.errors import InputError
from drr.guard import judge_of

_RAY = "On a Ray cluster"


def scan(
    folder: Folder,
    data: Data,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="A .jsonl, .csv or .parquet file. By default, print JSON Lines."
        ),
    ] = None,
    fail_on_flag: Annotated[bool, typer.Option("--fail-on-flag", help="Exit with 4 if any input is flagged.")] = False,
    victim: Victim = None,
    column: ColumnName = None,
    role: Role = None,
    encoding: Encoding = "utf-8",
    form: Format = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Scan Parquet files on this cluster, such as auto.", rich_help_panel=_RAY),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="By default, as many as fit.", rich_help_panel=_RAY)
    ] = None,
    gpus: Annotated[float, typer.Option(min=0, metavar="N", help="For each worker.", rich_help_panel=_RAY)] = 0,
) -> None:
    """Check every row, and write it with its verdict, its label and the repaired label, or an error."""
    if ray is None and (workers or gpus):
        raise typer.BadParameter("--workers and --gpus need --ray.")
    out = None if out == Path("-") else out
    if out:
        require_writable(out)
    guard = open_guard(folder, victim)  # With Ray too, so that a mistake gets its message and not a worker's traceback.
    options = ReadOptions(column, encoding, form, role, intakes_of(guard))
    table = open_data(data, options)
    if out:
        require_apart(out, [table])
    batches: Iterator[list[Row]] = iter(())
    if table.preview or table.columns:  # With no row there may be no column either, and nothing to check.
        whole, (table, found) = table, chosen_column(table, options)
        if ray is None:
            batches = scan_rows(judge_of(guard), table.rows, found)
        elif table is whole and table.files and all(format_of(file) == "parquet" for file in table.files):
            batches = _scan_on_ray(ray, folder, table, victim, found, workers, gpus)
        else:
            raise InputError("--ray scans a Parquet file or a folder of them, with one input in each row.")

    tally = _Tally()
    own = None if table.schema is None else kept_schema(table.schema)
    with _exiting_on_sigterm():
        write_rows(
            out,
            tally.count(batches, table.total, show=bool(out) or not sys.stdout.isatty()),
            own,
            verdict_schema(judge_of(guard)),
        )
    checked = tally.rows - tally.errors
    say(f"Flagged {tally.flagged:,} of {checked:,} checked rows ({tally.flagged / max(checked, 1):.1%}).")
    if tally.errors:
        say(f"{tally.errors:,} could not be checked: see the column 'error'. {tally.first_error}", "yellow")
    if fail_on_flag and tally.flagged:
        raise typer.Exit(Exit.FLAGGED)
    if tally.errors:
        raise typer.Exit(Exit.UNCHECKED_ROWS)


@dataclass
class _Tally:
    rows: int = 0
    flagged: int = 0
    errors: int = 0
    first_error: str = ""

    def count(self, batches: Iterable[list[Row]], total: int | None, show: bool) -> Iterator[list[Row]]:
        with progress_bars() as bars:
            task = bars.add_task("Scanning", total=total, visible=show)
            for batch in batches:
                for row in batch:
                    self.rows += 1
                    self.flagged += bool(row["adversarial"])
                    if row["error"]:
                        self.errors += 1
                        self.first_error = self.first_error or f"The first is row {self.rows}: {row['error']}"
                bars.update(task, completed=self.rows, description=f"Scanning, {self.flagged:,} flagged")
                yield batch


def _scan_on_ray(
    address: str, folder: Path, table: Table, victim: str | None, found: Column, workers: int | None, gpus: float
) -> Iterator[list[Row]]:
    from drr import distributed

    if victim and Path(victim.rpartition(":")[0] or victim).exists():
        victim = str(Path(victim).absolute())
    checked = distributed.check_dataset(
        distributed.read_in_order(address, table),
        folder,
        column=found.name,
        victim=partial(open_victim, victim) if victim else None,
        workers=workers,
        gpus=gpus,
        image_folder=table.folder,
    )
    return (list(arrow_rows([batch], table.name)) for batch in checked.iter_batches(batch_format="pyarrow"))


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """So that a polite kill removes the unfinished file."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
