"""Attempts on disk: a JSON object per line, appended as each one ends, so that a run can stop at any time."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from drr.text.attacks import Attempt


def read(path: Path) -> dict[tuple[str, int], Attempt]:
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
