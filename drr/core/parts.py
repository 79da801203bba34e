"""Classes that a saved guard names in JSON.

Loading only looks names up among classes that are already defined, so a file cannot make us import or run anything.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar

from drr.errors import LoadError

Kind = TypeVar("Kind", bound="Named")

_KINDS: dict[str, type["Named"]] = {}


def kind_of(cls: type) -> str:
    # The module is left out, so that moving a class does not orphan saved guards.
    return f"drr.{cls.__name__}" if cls.__module__.startswith("drr.") else cls.__name__


class Named:
    """Can be found by its name."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _KINDS[kind_of(cls)] = cls


class Part(Named):
    """A piece of a guard. Its dataclass fields are its settings: JSON values, other parts, or tuples of these."""

    model_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that name a pretrained model. Saving pins their revisions, or bundles their files."""

    def settings(self) -> dict[str, Any]:
        """Keyword arguments that build this part again."""
        if dataclasses.is_dataclass(self):
            return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.init}
        return {}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        """Build the part from a file, which need not be trustworthy."""
        return cls(**settings)


def find(kind: str, base: type[Kind]) -> type[Kind]:
    cls = _KINDS.get(kind)
    if cls is None or not issubclass(cls, base):
        raise LoadError(f"This guard uses {kind!r}, which is not defined. Import that class before calling drr.load.")
    return cls


def describe(value: Any, rename: Callable[[str], str] = str) -> Any:
    """As JSON values. `rename` is applied to each model's name, here and in `rebuild`."""
    if isinstance(value, Part):
        settings = _renamed(type(value), value.settings(), rename)
        return {"kind": kind_of(type(value)), "settings": describe(settings, rename)}
    if isinstance(value, dict):
        return {key: describe(entry, rename) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [describe(entry, rename) for entry in value]
    return value


def rebuild(value: Any, rename: Callable[[str], str] = str) -> Any:
    if isinstance(value, dict) and value.keys() == {"kind", "settings"}:
        cls = find(value["kind"], Part)
        return cls.from_settings(_renamed(cls, rebuild(value["settings"], rename), rename))
    if isinstance(value, dict):
        return {key: rebuild(entry, rename) for key, entry in value.items()}
    if isinstance(value, list):
        return tuple(rebuild(entry, rename) for entry in value)
    return value


def _renamed(cls: type[Part], settings: dict[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    return settings | {key: rename(settings[key]) for key in cls.model_settings if key in settings}
