"""Texts as they arrive in tables and requests."""

import re
from pathlib import Path
from typing import Any

from drr.core.intake import Intake
from drr.errors import InputError
from drr.text.pairs import as_pair

# Numbers, dates, times and truth values, as people and spreadsheets write them, and the names of files.
_NO_TEXT = re.compile(r"[\d\s.,:/+%TZeE$€£-]*\d[\d\s.,:/+%TZ$€£-]*|true|false|\S+\.[a-z]{3,4}", re.IGNORECASE)


class TextIntake(Intake):
    noun = "text"
    column_names = (
        "text",
        "sentence",
        "review",
        "content",
        "comment",
        "message",
        "body",
        "tweet",
        "document",
        "prompt",
    )

    def could_hold(self, cell: Any) -> bool:
        return isinstance(cell, str) and (len(cell) > 200 or not _NO_TEXT.fullmatch(cell.strip()))

    def from_cell(self, cell: Any, folder: Path) -> Any:
        return cell

    def from_request(self, value: Any) -> Any:
        if isinstance(value, str) or (value := as_pair(value)):
            return value
        raise InputError("is not a string.")

    def size(self, value: Any) -> float:
        return len(value) if isinstance(value, str) else sum(map(len, value))
