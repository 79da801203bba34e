"""What can go wrong, by whose turn it is to act."""

from collections.abc import Iterator
from contextlib import contextmanager


class DRRError(Exception):
    """Base of every error that this library raises on purpose."""


class InputError(DRRError, ValueError, TypeError):
    """An input cannot be checked. `position` is its index in the call, when one input is to blame."""

    def __init__(self, reason: str, position: int | None = None) -> None:
        super().__init__(reason if position is None else f"The input at position {position} {reason}")
        self.reason = reason
        self.position = position

    def __reduce__(self) -> tuple[type, tuple[str, int | None]]:
        return type(self), (self.reason, self.position)


class VictimError(DRRError, ValueError):
    """The victim cannot be used, or its answer is not a table of class scores."""


class OneClassError(InputError, VictimError):
    """The victim gives every input one answer. The data or the victim may be to blame."""


class NotReadyError(DRRError, RuntimeError):
    """`fit`, `calibrate` and `check` were called out of order."""


class CalibrationError(DRRError, ValueError):
    """These inputs cannot guarantee the false-alarm rate that was asked for."""


class LoadError(DRRError, ValueError):
    """A saved guard cannot be opened as it was saved."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"{error.name} is missing. It comes with the '{extra}' extra: install 'drr-guard[{extra}]'."
        raise ModuleNotFoundError(advice, name=error.name) from error
