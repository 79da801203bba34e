"""Attempts that are kept in the repository: word edits under a hash of the sentence, so that no data set's text is."""

import json
import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from pathlib import Path

from drr.core.files import replacing
from drr.text.attacks import Attempt
from drr_lab.text.attempts import Row
from drr_lab.text.memory import key_of

FOLDER = Path(__file__).with_name("attacks")


def write(path: Path, attempts: Iterable[Attempt]) -> None:
    lines = (
        json.dumps([key_of(one.original), one.outcome, one.queries, _edits(one) if one.outcome == "succeeded" else []])
        for one in attempts
    )
    with replacing(path) as draft:
        draft.write_text("".join(f"{line}\n" for line in lines))


def read(path: Path, rows: Iterable[Row]) -> dict[Row, Attempt]:
    """Those for these rows. A failed attempt comes back with its text unchanged."""
    kept = {key: rest for key, *rest in map(json.loads, path.read_bytes().splitlines())} if path.exists() else {}
    attempts = {}
    for text, label in rows:
        if found := kept.get(key_of(text)):
            (outcome, queries, edits), pieces = found, _pieces(text)
            for start, end, new in reversed(edits):
                pieces[start:end] = [new]
            attempts[text, label] = Attempt(text, "".join(pieces), label, outcome, queries)
    return attempts


def _edits(attempt: Attempt) -> list[tuple[int, int, str]]:
    before, after = _pieces(attempt.original), _pieces(attempt.perturbed)
    steps = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [(start, end, "".join(after[first:last])) for kind, start, end, first, last in steps if kind != "equal"]


def _pieces(text: str) -> list[str]:
    return re.findall(r"\w+|\W", text)
