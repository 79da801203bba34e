"""Classes that a saved guard names in JSON.

Loading only looks names up among classes that are already defined, so a file cannot make us import or run anything.
"""

import dataclasses
from typing import Any, Self, TypeVar

from drr.errors import LoadError

Kind = TypeVar("Kind", bound="Part")

_KINDS: dict[str, type["Part"]] = {}


class Part:
    """A piece of a guard. Its dataclass fields are its settings: JSON values, other parts, or tuples of these."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _KINDS[kind_of(cls)] = cls

    def settings(self) -> dict[str, Any]:
        """Keyword arguments that build this part again."""
        if dataclasses.is_dataclass(self):
            return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.init}
        return {}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        """Build the part from a file, which need not be trustworthy."""
        return cls(**settings)


def kind_of(cls: type) -> str:
    # The module is left out, so that moving a class does not orphan saved guards.
    return f"drr.{cls.__name__}" if cls.__module__.startswith("drr.") else cls.__name__


def find(kind: str, base: type[Kind]) -> type[Kind]:
    cls = _KINDS.get(kind)
    if cls is None or not issubclass(cls, base):
        raise LoadError(f"This guard uses {kind!r}, which is not defined. Import that class before calling drr.load.")
    return cls


def describe(value: Any) -> Any:
    if isinstance(value, Part):
        return {"kind": kind_of(type(value)), "settings": describe(value.settings())}
    if isinstance(value, dict):
        return {key: describe(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [describe(entry) for entry in value]
    return value


def rebuild(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"kind", "settings"}:
        return find(value["kind"], Part).from_settings(rebuild(value["settings"]))
    if isinstance(value, dict):
        return {key: rebuild(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return tuple(rebuild(entry) for entry in value)
    return value
