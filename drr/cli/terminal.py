"""Messages and progress go to standard error, so that standard output can be piped."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.text import Text

from drr.explanation import visible

Item = TypeVar("Item")

_console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class Exit(IntEnum):
    FAILED = 1
    UNCHECKED_ROWS = 3
    FLAGGED = 4
    PIPE_CLOSED = 141


def printable(text: str) -> str:
    """With control characters spelled out, so that a file's content cannot steer the terminal."""
    return "\n".join(map(visible, text.split("\n")))


def say(message: str, style: str | None = None) -> None:
    _console.print(printable(message), style=style)


class _RowsColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        whole = f" of {task.total:,.0f}" if task.total else ""
        return Text(f"{task.completed:,.0f}{whole} rows" if task.completed else "")


def shows_progress() -> bool:
    return _console.is_terminal


def progress_bars() -> Progress:
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), _RowsColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    return Progress(*columns, console=_console, transient=True, redirect_stdout=False, disable=not shows_progress())


def tracked(bars: Progress, items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
    task = bars.add_task(printable(label), total=total)
    for item in items:
        yield item
        bars.advance(task)
    bars.remove_task(task)
