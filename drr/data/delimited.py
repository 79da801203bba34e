"""CSV and TSV as spreadsheets and scripts write them. Every cell stays the text that it is."""

import csv
from collections import deque
from collections.abc import Collection, Iterator
from itertools import chain, islice

from drr.data.table import BrokenRow, Row, plain

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_MOST_LINES_ABOVE_HEADER = 20
# Also how far an unclosed quote is followed before its line is given up.
_MOST_CELL_CHARACTERS = 16_000_000


def read_delimited(lines: Iterator[str], usual: str, known: Collection[str]) -> tuple[list[str], Iterator[Row]]:
    """The column names and the rows. The header decides the delimiter, `usual` in case of doubt."""
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_CELL_CHARACTERS))
    opening = list(islice(lines, _MOST_LINES_ABOVE_HEADER))
    start, delimiter = _find_header(opening, usual + _DELIMITERS, known)
    # A space after each delimiter of the header is the writer's habit, and no part of the cells below.
    spaced = any(0 < line.count(f"{delimiter} ") == line.count(delimiter) for line in opening[start : start + 1])
    records = _Records(chain(opening[start:], lines), delimiter, spaced, start)
    names = _distinct(records.read(width=0) or [])
    return names, _rows(records, names, tabs=usual == "\t" or delimiter == "\t")


def _find_header(lines: list[str], delimiters: str, known: Collection[str]) -> tuple[int, str]:
    """The first line that names a known column, if only titles stand above it. Otherwise the first with content."""
    # A header of one column shows no delimiter, so the commas below it belong to the texts.
    candidates = [
        (number, max(_NO_DELIMITER + delimiters, key=lambda delimiter: len(_cells(line, delimiter))))
        for number, line in enumerate(lines)
        if line.strip(_DELIMITERS + ' "\r\n') and not line.startswith("sep=")
    ]
    for number, delimiter in candidates:
        if any(plain(cell) in known for cell in _cells(lines[number], delimiter)):
            above = [line for line in lines[:number] if not line.startswith(("#", "sep="))]
            # In one column every row looks like a title, so a blank line must set it apart.
            is_apart = delimiter != _NO_DELIMITER or not above or not above[-1].strip()
            if is_apart and all(len(_filled(line, delimiter)) <= 1 for line in above):
                return number, delimiter
    return candidates[0] if candidates else (len(lines), delimiters[0])


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter))


def _filled(line: str, delimiter: str) -> list[str]:
    return [cell for cell in _cells(line, delimiter) if cell.strip()]


def _distinct(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for cell in header:
        name, repeats = cell.strip(), 0
        while name in names:
            repeats += 1
            name = f"{cell.strip()}.{repeats}"
        names[name] = None
    return list(names)


class _Records:
    """`csv.reader`, except that a stray quote spoils one line and does not swallow those below."""

    def __init__(self, lines: Iterator[str], delimiter: str, spaced: bool, line: int) -> None:
        self.delimiter = delimiter
        self.line = line
        """The number of the latest record's first line."""
        self.misquoted = False
        """Whether the latest record was split without regard to quotes."""
        self._lines, self._spaced = lines, spaced
        self._taken: list[str] = [""]
        self._returned: deque[str] = deque()

    @property
    def last_line(self) -> int:
        return self.line + len(self._taken) - 1

    def __iter__(self) -> "_Records":
        return self

    def __next__(self) -> str:
        self._taken.append(self._returned.popleft() if self._returned else next(self._lines))
        return self._taken[-1]

    def read(self, width: int) -> list[str] | None:
        self.line += len(self._taken)
        self._taken, self.misquoted = [], False
        try:
            cells = next(csv.reader(self, delimiter=self.delimiter, skipinitialspace=self._spaced, strict=True), None)
            if not self._are_whole_rows(width):
                return cells
        except csv.Error:
            pass
        self._returned.extendleft(reversed(self._taken[1:]))
        self._taken, self.misquoted = self._taken[:1], True
        return self._taken[0].rstrip("\r\n").split(self.delimiter)

    def _are_whole_rows(self, width: int) -> bool:
        """Many TSV files know no quoting, so two stray quotes may enclose what are rows of their own."""
        is_tabbed = self.delimiter == "\t" and width > 1 and len(self._taken) > 1
        return is_tabbed and all(line.count("\t") == width - 1 for line in self._taken)


def _rows(records: _Records, names: list[str], tabs: bool) -> Iterator[Row]:
    width = len(names)
    while (cells := records.read(width)) is not None:
        # A lone "" is how a missing value is written in a table of one column.
        if not any(cell.strip() for cell in cells) and not (width == 1 and cells == [""]):
            continue
        row: Row = dict.fromkeys(names) | dict(zip(names, cells, strict=False))
        if any(cell.strip() for cell in cells[width:]):
            row[names[-1]] = records.delimiter.join(cells[width - 1 :])
            problem = f"has {len(cells)} cells, but the header has {width}. Is a {records.delimiter!r} unquoted?"
            yield BrokenRow(row, f"Line {records.line} {problem}")
        elif records.misquoted and not tabs:
            yield BrokenRow(row, f"Line {records.line} has a quote that is not closed or not doubled.")
        elif tabs and width == 1 and records.last_line > records.line:
            yield BrokenRow(
                row,
                f"Line {records.line} opens a quote that closes on line {records.last_line}, so these may be one text "
                "or several. Pass --format csv for one, or --format txt for a text per line.",
            )
        else:
            yield row
