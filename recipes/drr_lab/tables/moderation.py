"""Everyday evasions of three filters."""

from collections.abc import Iterable, Mapping
from typing import Any

from drr_lab.tables.markdown import measured, table

_RESULTS = {
    "moderation_tweets": "toxic-bert, tweets",
    "moderation_sms": "TF-IDF, SMS",
    "moderation_german": "MiniLM, German",
}
_KINDS = ("Disguised characters", "Misspellings", "Dilution")
_ALTERNATIVES = {"max_softmax": "Max softmax", "nfkc": "NFKC", "decancer": "decancer", "disarm": "disarm"}
_GUARDS = {"guard": "Guard: caught", "guard_repaired": "repaired", "light": "`light=True`: caught"}

Cell = Mapping[str, Any]


def headline() -> str:
    def best(cells: list[Cell]) -> str:
        name = max(_ALTERNATIVES, key=lambda name: sum(cell[name] for cell in cells))
        return f"{_share(cells, name)}, {_ALTERNATIVES[name]}"

    rows = (
        [kind, best(cells := _of_kind(result, kind)), _share(cells, "guard"), _share(cells, "guard_repaired")]
        for result in measured({"moderation_tweets": ""}).values()
        for kind in _KINDS
    )
    return table(["Evasion", "Best alternative", "Caught", "Repaired"], rows)


def by_kind() -> str:
    columns = _ALTERNATIVES | _GUARDS
    rows = (
        [title, kind, f"{sum(cell['texts'] for cell in cells):,}", *(_share(cells, name) for name in columns)]
        for title, result in measured(_RESULTS).items()
        for kind in _KINDS
        for cells in [_of_kind(result, kind)]
    )
    return table(["Filter", "Evasion", "Texts", *columns.values()], rows)


def by_trick() -> str:
    results = measured(_RESULTS)
    tricks = {name: cell for result in results.values() for name, cell in result["evasions"].items()}
    rows = (
        [name, "yes" * tricks[name]["held_out"], *(_counts(result["evasions"][name]) for result in results.values())]
        for kind in _KINDS
        for name in tricks
        if tricks[name]["kind"] == kind
    )
    return table(["Trick", "Held out", *results], rows)


def outside() -> str:
    columns = _ALTERNATIVES | _GUARDS
    rows = (
        [name, f"{cell['texts']} of {cell['attempts']}", *(_share([cell], column) for column in columns)]
        for result in measured(_RESULTS).values()
        for name, cell in result["evasions"].items()
        if cell["kind"] not in _KINDS
    )
    return table(["Test", "Pass toxic-bert", *columns.values()], rows)


def false_alarms() -> str:
    results = measured(_RESULTS)
    kinds = {kind: None for result in results.values() for kind in result["false_alarms"]}
    rows = [
        [kind.replace("_", " ").capitalize(), *(_rate(result["false_alarms"][kind]) for result in results.values())]
        for kind in kinds
    ]
    rows.append(["The filter's accuracy", *(f"{result['victim_accuracy']:.1%}" for result in results.values())])
    rows.append(
        ["Fit / calibration rows", *("{fit:,} / {calibration:,}".format(**one["rows"]) for one in results.values())]
    )
    return table(["Ordinary posts that pass", *results], rows)


def _of_kind(result: Cell, kind: str) -> list[Cell]:
    return [cell for cell in result["evasions"].values() if cell["kind"] == kind]


def _share(cells: Iterable[Cell], name: str) -> str:
    flagged, texts = (sum(cell[key] for cell in cells) for key in (name, "texts"))
    return f"{flagged / texts:.0%}" if texts else ""


def _counts(cell: Cell) -> str:
    return f"{cell['guard']} / {cell['guard_repaired']} / {cell['texts']}" if cell["texts"] else "none evade"


def _rate(cell: Cell) -> str:
    return f"{cell['guard'] / cell['texts']:.1%} of {cell['texts']:,}" if cell["texts"] else ""
