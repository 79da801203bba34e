"""TextAttack's CSV logs, as `--log-to-csv` writes them."""

import re
from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher
from os import PathLike

from drr.data.sources import open_table
from drr.data.table import BrokenRow, ReadOptions, Table, plain
from drr.errors import InputError

_COLUMNS = ("original_text", "perturbed_text", "result_type")
_MARKED = re.compile(r"\[\[([^\[\]\s]+)\]\]")
_COLOURED = re.compile(r"<font color = \w+>([^<]+)</font>")
_KEY = r"(?:\[\[|<b>)*[A-Z]\w*(?:\]\]|</b>)*: "
_PAIR = re.compile(rf"{_KEY}(.*)<SPLIT>{_KEY}(.*)", re.DOTALL)

Text = str | tuple[str, str]


@dataclass(frozen=True)
class AttackLog:
    texts: list[Text]
    """The attacks that succeeded, without TextAttack's marks."""
    true_labels: list[int | None]
    """For each of `texts`, if the log has it."""
    originals: list[Text]
    """The unattacked text of every row, those that the victim got wrong included."""
    outcomes: dict[str, int]
    """How many rows are successful, failed, skipped or maximized."""


def read_attack_log(path: str | PathLike[str], encoding: str = "utf-8") -> AttackLog:
    """Read a TextAttack CSV log. `drr.evaluate` takes the result as one attack."""
    return parse_attack_log(open_table(path, ReadOptions("perturbed_text", encoding)))


def is_attack_log(table: Table) -> bool:
    return "perturbed_text" in map(plain, table.columns)


def parse_attack_log(table: Table) -> AttackLog:
    if missing := [name for name in _COLUMNS if name not in map(plain, table.columns)]:
        raise InputError(f"{table.name} is not a TextAttack log: it has no column {missing[0]!r}.")
    texts, true_labels, originals = [], [], []
    outcomes: Counter[str] = Counter()
    for number, cells in enumerate(table.rows, 1):
        if isinstance(cells, BrokenRow):
            raise InputError(f"{table.name}: {cells.reason}")
        row = {plain(name): "" if cell is None else str(cell) for name, cell in cells.items()}
        outcome = plain(row.get("result_type", ""))
        if outcome not in ("successful", "failed", "skipped", "maximized"):
            raise InputError(f"Row {number} of {table.name} has the unknown result_type {outcome!r}.")
        outcomes[outcome] += 1
        original, perturbed = _texts(row["original_text"], row["perturbed_text"])
        originals.append(original)
        truth, answer = (_label(row.get(name, "")) for name in ("ground_truth_output", "perturbed_output"))
        # A maximizing attack never reports success: it succeeded if the label is wrong.
        if outcome == "successful" or (outcome == "maximized" and answer != truth):
            texts.append(perturbed)
            true_labels.append(truth)
    return AttackLog(texts, true_labels, originals, dict(outcomes))


def _label(cell: str) -> int | None:
    """The log writes class 1 as 1.0 in some versions, and a spreadsheet may turn that into 1,0."""
    match = re.fullmatch(r"\s*(\d+)([.,]0*)?\s*", cell)
    return int(match[1]) if match else None


def _texts(original: str, perturbed: str) -> tuple[Text, Text]:
    """The log writes a pair as "Premise: ...<SPLIT>Hypothesis: ..."."""
    if (before := _PAIR.fullmatch(original)) and (after := _PAIR.fullmatch(perturbed)):
        first, second = _unmarked(before[1], after[1]), _unmarked(before[2], after[2])
        return (first[0], second[0]), (first[1], second[1])
    return _unmarked(original, perturbed)


def _unmarked(original: str, perturbed: str) -> tuple[str, str]:
    """Marks enclose only changed words, so the brackets that both texts share are their own and stay."""
    before, after = (
        re.split(r"(\s+)", _COLOURED.sub(r"\1", text).replace("<SPLIT>", "\n")) for text in (original, perturbed)
    )
    if len(before) == len(after):
        changes = [(n, n + 1, n, n + 1) for n in range(len(before)) if before[n] != after[n]]
    else:
        steps = SequenceMatcher(str.isspace, before, after, autojunk=False).get_opcodes()
        changes = [step[1:] for step in steps if step[0] != "equal"]
    for start, end, new_start, new_end in changes:
        before[start:end] = map(_without_marks, before[start:end])
        after[new_start:new_end] = map(_without_marks, after[new_start:new_end])
    return "".join(before), "".join(after)


def _without_marks(word: str) -> str:
    return _MARKED.sub(r"\1", word)
