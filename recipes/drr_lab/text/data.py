"""The data sets, and which rows serve which purpose."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import drr.text
from drr_lab.sources import load_splits

HUB_NAMES = {"sst2": "SetFit/sst2", "ag_news": "fancyzhx/ag_news"}
SAMPLE = Path(drr.text.__file__).parent / "sample"
MOST_TRAINING_ROWS = 20_000


@dataclass(frozen=True)
class Rows:
    texts: list[str]
    labels: list[int]

    @classmethod
    def shuffled(cls, records: Iterable[Mapping[str, Any]]) -> "Rows":
        texts, labels = zip(*((record["text"], record["label"]) for record in records), strict=True)
        order = np.random.default_rng(0).permutation(len(texts))
        return cls([texts[row] for row in order], [labels[row] for row in order])

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[tuple[str, int]]:
        return zip(self.texts, self.labels, strict=True)

    def __getitem__(self, part: slice) -> "Rows":
        return Rows(self.texts[part], self.labels[part])


@dataclass(frozen=True)
class Data:
    """Disjoint rows. The victim and `fit` learn from `train`; defaults are chosen on `dev`."""

    train: Rows
    calibration: Rows
    dev: Rows
    test: Rows


def load(name: str, source: str | None = None) -> Data:
    """`name` is sst2, ag_news or sample. `source` is a folder or hub name, with `text` and `label` columns."""
    if name == "sample":
        rows = Rows.shuffled(map(json.loads, (SAMPLE / "reviews.jsonl").read_bytes().splitlines()))
        return Data(train=rows[:400], calibration=rows[400:650], dev=rows[:0], test=rows[650:])
    source = source or HUB_NAMES[name]
    splits = load_splits(source)
    _require(splits, source, ["train", "validation", "test"] if name == "sst2" else ["train", "test"])
    train, test = Rows.shuffled(splits["train"])[:MOST_TRAINING_ROWS], Rows.shuffled(splits["test"])
    if name == "sst2":
        data = Data(train, Rows.shuffled(splits["validation"]), test[:600], test[600:])
    else:
        data = Data(train, test[:1000], test[1000:2000], test[2000:3000])
    if not data.test:
        raise SystemExit(f"The test split of {source!r} has {len(test)} rows, and all are needed for other purposes.")
    return data


def _require(splits: Any, source: str, names: Sequence[str]) -> None:
    for name in names:
        if name not in splits or not {"text", "label"} <= set(splits[name].column_names):
            raise SystemExit(f"{source!r} needs a {name!r} split with the columns 'text' and 'label'.")
        if not all(isinstance(label, int) and label >= 0 for label in splits[name].unique("label")):
            raise SystemExit(f"The labels in the {name!r} split of {source!r} must be class indices, from 0 up.")
