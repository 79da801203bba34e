"""Attempts on disk: a JSON object per line, appended as each one ends, so that a run can stop at any time."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from drr.text.attacks import Attempt

Row = tuple[str, int]


def read(path: Path) -> dict[Row, Attempt]:
    """By original text and label."""
    attempts = {}
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(json.JSONDecodeError):  # A line that a crash cut short: that text is attacked again.
            attempt = Attempt(**json.loads(line))
            attempts[attempt.original, attempt.label] = attempt
    return attempts


def append(path: Path, attempt: Attempt) -> None:
    """One write, so several processes can share a file. The newline comes first, to end any line left unfinished."""
    with path.open("a") as file:
        file.write("\n" + json.dumps(asdict(attempt)))


def resume(
    path: Path, known: Mapping[Row, Attempt], rows: Iterable[Row], attack: Callable[[list[Row]], Iterator[Attempt]]
) -> Iterator[Attempt]:
    """The attempt on each row, in order. One that is not known is made when it is reached, and appended to `path`."""
    rows, made = list(rows), dict(known)
    fresh = None
    for row in rows:
        if row not in made:
            fresh = fresh or attack([each for each in dict.fromkeys(rows) if each not in made])
            made[row] = next(fresh)
            append(path, made[row])
        yield made[row]
