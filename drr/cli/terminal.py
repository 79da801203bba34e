"""Messages and progress go to standard error, so that standard output can be piped."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

Item = TypeVar("Item")

_console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class Exit(IntEnum):
    FAILED = 1
    UNCHECKED_ROWS = 3
    FLAGGED = 4
    PIPE_CLOSED = 141


def printable(text: str) -> str:
    """With control characters spelled out, so that a file's content cannot steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def say(message: str, style: str | None = None) -> None:
    _console.print(printable(message), style=style)


def progress_bars() -> Progress:
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    return Progress(*columns, console=_console, transient=True, redirect_stdout=False, disable=not _console.is_terminal)


def tracked(bars: Progress, items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
    task = bars.add_task(printable(label), total=total)
    for item in items:
        yield item
        bars.advance(task)
    bars.remove_task(task)
