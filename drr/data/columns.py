"""Finding the column to check, and the input in each of its cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drr.data.table import BrokenRow, Row, Table
from drr.errors import InputError

TEXT_NAMES = frozenset({"text", "sentence", "review", "content", "comment", "message", "body", "tweet", "document"})
IMAGE_NAMES = frozenset({"image", "img", "path", "file", "file_name", "filename", "image_path"})

_IMAGE_FILE = re.compile(r"(?!https?:).*\.(png|jpe?g|jfif|webp|bmp|gif|tiff?|p[bgp]m|avif|heic)", re.IGNORECASE)
_TWO_WORDS = re.compile(r"[^\W\d]{2}\W* \W*[^\W\d]{2}")


@dataclass(frozen=True)
class Column:
    """The column to check."""

    name: str
    noun: str
    """Whether it holds a "text" or an "image"."""
    folder: Path = Path()

    @classmethod
    def find(cls, table: Table, wanted: str | None = None, noun: str | None = None) -> "Column":
        """The column named `wanted`, or the obvious one. Without `noun`, its cells say what it holds."""
        names = table.columns
        if not names:
            reason = getattr(table.preview[0], "reason", "") if table.preview else ""
            raise InputError(f"{table.name} has no rows to read. {reason}".strip())
        images = [name for name in names if _holds_images(table, name)]
        if wanted is not None:
            found = [wanted] if wanted in names else [name for name in names if plain(name) == plain(wanted)]
            problem = f"{table.name} has no single column named {wanted!r}."
        else:
            found = _text_columns(table, [name for name in names if name not in images]) if noun != "image" else []
            if noun == "image" or (noun is None and images):
                found += images or [name for name in names if plain(name) in IMAGE_NAMES]
            problem = f"It is not obvious which column of {table.name} holds the {noun or 'input'}s."
        if len(found) != 1:
            listed = ", ".join(repr(name[:60]) for name in names[:30])
            raise InputError(
                f"{problem} Its columns are {listed}. Choose one with --column. If those are no names, add a header "
                "row, or pass --format txt to read each line as a text."
            )
        if noun == "text" and found[0] in images and wanted is None:
            raise InputError(f"{table.name} holds images, but this guard checks texts.")
        return cls(found[0], noun or ("image" if found[0] in images else "text"), table.folder)

    def value(self, row: Row) -> Any:
        """What to give the guard, or an `InputError` if the row has nothing to give."""
        if isinstance(row, BrokenRow):
            return InputError(row.reason)
        cell = row.get(self.name)
        if self.noun == "image" and isinstance(cell, dict):  # How `datasets` stores an image.
            cell = cell.get("bytes") or cell.get("path")
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            return InputError(f"The cell {self.name!r} is empty.")
        if self.noun == "image" and isinstance(cell, str):
            return self.folder / cell
        if self.noun == "image" and not isinstance(cell, bytes):
            return InputError(f"The cell {self.name!r} holds neither an image nor its path.")
        return cell


def plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def _holds_images(table: Table, name: str) -> bool:
    cells = [row[name] for row in table.preview if row.get(name)]
    return 2 * sum(map(_is_image, cells)) > len(cells)


def _is_image(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(_IMAGE_FILE.fullmatch(cell))
    return isinstance(cell, bytes) or (isinstance(cell, dict) and "bytes" in cell)


def _text_columns(table: Table, names: Sequence[str]) -> list[str]:
    # The reader renames a repeated name as pandas does, and "text.1" has as good a claim as "text".
    known = [name for name in names if re.sub(r"\.\d+$", "", plain(name)) in TEXT_NAMES]
    if known:
        return [name for name in known if plain(name).startswith("text")] or known
    # Such names suggest that the first row is data, which would go unchecked.
    if not all(re.fullmatch(r"[^\W\d][\w.]*|", name.strip()) for name in names):
        return []
    return [name for name in names if any(_is_prose(row.get(name)) for row in table.preview)]


def _is_prose(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_TWO_WORDS.search(cell))
