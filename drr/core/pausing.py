"""Points between forward passes at which long work can give way to other work, or be dropped."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_on_pause: ContextVar[Callable[[], None] | None] = ContextVar("on_pause", default=None)


def pause() -> None:
    if (callback := _on_pause.get()) is not None:
        callback()


@contextmanager
def at_each_pause(callback: Callable[[], None]) -> Iterator[None]:
    """`callback` runs in the working thread. It may use the same guard, or raise to end the work."""
    token = _on_pause.set(callback)
    try:
        yield
    finally:
        _on_pause.reset(token)
