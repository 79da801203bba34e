"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DATA_HELP = "A file, a folder, a hub data set as OWNER/NAME:SPLIT, or - for standard input."
VICTIM_HELP = "A hub name, a folder, or FILE.py:NAME for a model or function of your own."
_READING = "Reading data"

Folder = Annotated[Path, typer.Argument(metavar="FOLDER", help="A saved guard.")]
Data = Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)]
Victim = Annotated[
    str | None, typer.Option(metavar="NAME", help=f"If the guard cannot find its victim by name. {VICTIM_HELP}")
]
ColumnName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column to check, if not obvious.", rich_help_panel=_READING)
]
Encoding = Annotated[
    str, typer.Option(metavar="NAME", help="Of text files, such as cp1252 or utf-16.", rich_help_panel=_READING)
]
Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="txt, csv, tsv, jsonl, json, parquet or arrow, if the file's name does not say.",
        rich_help_panel=_READING,
    ),
]
MaxRows = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Use a random sample of this many rows of each source.", rich_help_panel=_READING
    ),
]
