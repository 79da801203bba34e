"""How one kind of input arrives from outside Python: in a table's cell, a request or an argument."""

import json
from pathlib import Path
from typing import Any

from drr.errors import InputError


class Intake:
    """Serves any input that JSON can hold, such as a row of numbers. Each method raises `InputError` for a bad value.

    What they return is given to the modality's `read`, as one entry of a list.
    """

    noun = "input"
    """What one input is called in messages."""

    column_names: tuple[str, ...] = ("input", "inputs", "features")
    """A column of the first name is checked without being asked for, and failing that the only one of another."""

    file_suffixes: frozenset[str] = frozenset()
    """If each input is a file of its own."""

    media_type: str | None = None
    """If one input may be a whole request's body: how its content type starts."""

    unit = "characters"
    """What `size` counts. The server has a limit of this name."""

    def could_hold(self, cell: Any) -> bool:
        """Whether a column with this cell may be the one to check."""
        return isinstance(cell, list) or (isinstance(cell, str) and cell.lstrip().startswith("["))

    def from_cell(self, cell: Any, folder: Path) -> Any:
        """Relative paths start at `folder`."""
        try:
            return json.loads(cell) if isinstance(cell, str) else cell
        except ValueError as error:
            raise InputError(f"is not JSON: {error}") from error

    def from_request(self, value: Any) -> Any:
        """`value` is from a stranger: a JSON value, or the body's bytes."""
        return value

    def size(self, value: Any) -> float:
        """Of what `from_request` returned, before any costly work."""
        return len(json.dumps(value))
