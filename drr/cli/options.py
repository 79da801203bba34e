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
    str | None,
    typer.Option(
        metavar="NAME",
        help="The column to check, if not obvious. A nested one is data.text, and a pair is premise,hypothesis.",
        rich_help_panel=_READING,
    ),
]
Role = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="In a conversation, check only this speaker's turns.", rich_help_panel=_READING),
]
Reports = Annotated[
    list[Path] | None,
    typer.Option("--out", "-o", metavar="FILE", help="An .html report or a .json summary. Repeat it for both."),
]
Examples = Annotated[int, typer.Option(min=0, metavar="N", help="How many of each kind the report explains.")]
Encoding = Annotated[
    str, typer.Option(metavar="NAME", help="Of text files, such as cp1252 or utf-16.", rich_help_panel=_READING)
]
Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="txt, csv, tsv, jsonl, json, parquet, arrow or xlsx, if the file's name does not say.",
        rich_help_panel=_READING,
    ),
]
MaxRows = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Use a random sample of this many rows of each source.", rich_help_panel=_READING
    ),
]
