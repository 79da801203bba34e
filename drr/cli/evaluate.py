import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

from drr import evaluation
from drr.cli.opening import Sample, open_data, open_guard, require_apart, require_one_stdin
from drr.cli.options import DATA_HELP, ColumnName, Encoding, Folder, Format, MaxRows, Victim
from drr.cli.terminal import printable, progress_bars, say
from drr.data import ReadOptions, Table
from drr.data.attack_logs import AttackLog, is_attack_log, parse_attack_log
from drr.data.columns import Column
from drr.errors import InputError


def evaluate(
    folder: Folder,
    attacks: Annotated[
        list[str],
        typer.Option(
            metavar="DATA", help="A TextAttack CSV log, or inputs that fool the victim. Repeat it for each attack."
        ),
    ],
    benign: Annotated[
        str | None,
        typer.Option(
            metavar="DATA",
            help=f"Benign inputs new to the guard. {DATA_HELP} By default, the original texts of the TextAttack logs.",
        ),
    ] = None,
    out: Annotated[
        list[Path] | None,
        typer.Option("--out", "-o", metavar="FILE", help="An .html report or a .json summary. Repeat it for both."),
    ] = None,
    examples: Annotated[int, typer.Option(min=0, metavar="N", help="How many of each kind the report explains.")] = 4,
    victim: Victim = None,
    column: ColumnName = None,
    encoding: Encoding = "utf-8",
    form: Format = None,
    max_rows: MaxRows = None,
) -> None:
    """Measure a guard on your own attacks, and write a report."""
    require_one_stdin(benign, *attacks)
    options = ReadOptions(column, encoding, form)
    tables = {name: open_data(source, options) for name, source in _named(attacks).items()}
    benign_table = open_data(benign, options) if benign else None
    for path in out or []:
        if path.suffix.lower() not in (".html", ".htm", ".json"):
            raise InputError(f"Cannot write to {path}: name a file that ends in .html or .json.")
        require_apart(path, filter(None, [*tables.values(), benign_table]))
    logs = {name: parse_attack_log(table) for name, table in tables.items() if is_attack_log(table)}
    if benign is None and not logs:
        raise typer.BadParameter("Pass --benign. Only a TextAttack log brings its own benign inputs.")

    guard = open_guard(folder, victim)
    samples: list[Sample] = []
    with progress_bars() as bars:

        def inputs(table: Table, label: str) -> Any:
            samples.append(Sample(table, Column.find(table, column, guard.modality.noun), max_rows))
            return samples[-1].inputs(guard, bars, label)

        bars.add_task("Evaluating", total=None)
        negatives = inputs(benign_table, "Benign inputs") if benign_table else _originals(logs)
        positives = {name: logs.get(name) or inputs(table, name) for name, table in tables.items()}
        wants_report = any(path.suffix.lower() != ".json" for path in out or [])
        found = evaluation.evaluate(guard, negatives, positives, examples=examples if wants_report else 0)

    notes = [note for sample in samples for note in sample.notes]
    if benign is None:
        notes.append("The benign inputs are the original texts of the attack logs.")
    found = dataclasses.replace(found, notes=[*found.notes, *notes])
    print(printable(str(found)))
    for path in out or []:
        found.save(path)
        say(f"Wrote {path}")


def _named(sources: list[str]) -> dict[str, str]:
    """Short names, unless two would be the same."""
    short = {Path(source).stem or source: source for source in sources}
    return short if len(short) == len(sources) else {source: source for source in sources}


def _originals(logs: dict[str, AttackLog]) -> list[str]:
    # Several attacks are often run on the same rows.
    return list(dict.fromkeys(text for log in logs.values() for text in log.originals))
