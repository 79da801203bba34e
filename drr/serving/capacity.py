"""Refusing work that there is no room for, so that overload costs neither memory nor time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastapi import HTTPException


class Capacity:
    """An amount, such as bytes, that the requests in progress share. For the event loop's thread only."""

    def __init__(self, limit: int) -> None:
        self.used = 0
        self._limit = limit

    @contextmanager
    def share(self) -> Iterator[Callable[[int], None]]:
        """Yield a function that takes some more, all of which is given back on leaving."""
        own = 0

        def take(amount: int) -> None:
            nonlocal own
            # A request that is alone always fits, or it could never be served.
            if self.used > own and self.used + amount > self._limit:
                raise unavailable("The server is overloaded.")
            self.used += amount
            own += amount

        try:
            yield take
        finally:
            self.used -= own


def unavailable(reason: str) -> HTTPException:
    return HTTPException(503, f"{reason} Try again later.", {"Retry-After": "1"})
