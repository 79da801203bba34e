"""Measuring a saved guard: on the user's attacks, or on the built-in ones."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import drr
from drr.cli.opening import chosen_column, intakes_of, open_data, open_guard, require_apart, require_one_stdin
from drr.cli.options import (
    DATA_HELP,
    ColumnName,
    Encoding,
    Examples,
    Folder,
    Format,
    MaxRows,
    Reports,
    Role,
    Victim,
)
from drr.cli.samples import Sample
from drr.cli.terminal import printable, progress_bars, say
from drr.data import ReadOptions, Table
from drr.data.attack_logs import AttackLog, is_attack_log, parse_attack_log
from drr.errors import InputError

_NEW_INPUTS = f"Unattacked inputs new to the guard. {DATA_HELP}"


def audit(
    folder: Folder,
    data: Annotated[str, typer.Argument(metavar="DATA", help=_NEW_INPUTS)],
    out: Reports = None,
    attempts: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Inputs to try each attack on. By default, a minute's worth.")
    ] = None,
    examples: Examples = 2,
    victim: Victim = None,
    column: ColumnName = None,
    role: Role = None,
    encoding: Encoding = "utf-8",
    form: Format = None,
    max_rows: MaxRows = None,
) -> None:
    """Attack the victim with built-in attacks, and report how often it is fooled and the guard catches that."""
    guard = open_guard(folder, victim)
    sample = Sample.open(data, ReadOptions(column, encoding, form, role, intakes_of(guard)), max_rows)
    _require_reports(out or [], [sample.table])
    with progress_bars() as bars:
        bars.add_task("Auditing", total=None)
        inputs = sample.inputs(guard, bars, "Reading")
        found = guard.audit(inputs, attempts=attempts, examples=examples * _wants_page(out or []))
    _report(found, sample.notes, out or [])


def evaluate(
    folder: Folder,
    attacks: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA", help="A TextAttack CSV log, or attacked inputs. Repeat it for each attack."),
    ] = None,
    benign: Annotated[
        str | None,
        typer.Option(metavar="DATA", help=f"{_NEW_INPUTS} By default, the original texts of the TextAttack logs."),
    ] = None,
    true_label: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="The attacked inputs' true class. Only those that fool the victim count."),
    ] = None,
    out: Reports = None,
    examples: Examples = 4,
    victim: Victim = None,
    column: ColumnName = None,
    role: Role = None,
    encoding: Encoding = "utf-8",
    form: Format = None,
    max_rows: MaxRows = None,
) -> None:
    """Measure a guard's false alarms and, on your own attacks, what it catches."""
    require_one_stdin(benign, *attacks or [])
    guard = open_guard(folder, victim)
    options = ReadOptions(column, encoding, form, role, intakes_of(guard))
    tables = {name: open_data(source, options) for name, source in _named(attacks or []).items()}
    benign_table = open_data(benign, options) if benign else None
    _require_reports(out or [], list(filter(None, [*tables.values(), benign_table])))
    logs = {name: parse_attack_log(table) for name, table in tables.items() if is_attack_log(table)}
    if benign is None and not logs:
        raise typer.BadParameter("Pass --benign. Only a TextAttack log brings its own unattacked inputs.")

    samples: list[Sample] = []
    with progress_bars() as bars:

        def inputs(table: Table, label: str) -> Any:
            samples.append(Sample(*chosen_column(table, options), max_rows))
            return samples[-1].inputs(guard, bars, label)

        bars.add_task("Evaluating", total=None)
        negatives = inputs(benign_table, "Unattacked inputs") if benign_table else _originals(logs)
        positives = {name: logs.get(name) or inputs(table, name) for name, table in tables.items()}
        labels = {name: true_label for name in tables if name not in logs}
        found = drr.evaluate(guard, negatives, positives, labels=labels, examples=examples * _wants_page(out or []))

    notes = [note for sample in samples for note in sample.notes]
    _report(found, notes + ["The unattacked inputs are the original texts of the logs."] * (benign is None), out or [])


def _require_reports(paths: list[Path], tables: list[Table]) -> None:
    for path in paths:
        if path.suffix.lower() not in (".html", ".htm", ".json"):
            raise InputError(f"Cannot write to {path}: name a file that ends in .html or .json.")
        require_apart(path, tables)


def _wants_page(paths: list[Path]) -> bool:
    return any(path.suffix.lower() != ".json" for path in paths)


def _report(found: drr.Evaluation, notes: Iterable[str], paths: list[Path]) -> None:
    found = dataclasses.replace(found, notes=[*found.notes, *notes])
    print(printable(str(found)))
    for path in paths:
        found.save(path)
        say(f"Wrote {path}")


def _named(sources: list[str]) -> dict[str, str]:
    """Short names, unless two would be the same."""
    short = {Path(source).stem or source: source for source in sources}
    return short if len(short) == len(sources) else {source: source for source in sources}


def _originals(logs: dict[str, AttackLog]) -> list[Any]:
    # Several attacks are often run on the same rows.
    return list(dict.fromkeys(text for log in logs.values() for text in log.originals))
