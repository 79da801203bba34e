"""Excel and OpenDocument workbooks, whose sheets are read as if each had been saved as CSV."""

import csv
import io
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook

from drr.errors import InputError


def sheets_as_lines(file: IO[bytes], name: str) -> dict[str, list[str]]:
    """Those that hold anything."""
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {title: book.get_sheet_by_name(title).to_python() for title in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{name} is not a workbook that can be read: {error}") from error
    return {title: _lines(rows) for title, rows in sheets.items() if rows}


def _lines(rows: list[list[Any]]) -> list[str]:
    writer = csv.writer(text := io.StringIO(newline=""), quoting=csv.QUOTE_ALL)
    for row in rows:
        # A workbook holds 7 as 7.0.
        cells = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        writer.writerow(cells if any(cell != "" for cell in cells) else [])
    text.seek(0)
    return list(text)
