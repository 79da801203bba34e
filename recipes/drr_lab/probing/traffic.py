"""How much real traffic is taken for probing when it all comes from one caller, which is the hardest case."""

from pathlib import Path
from typing import Any

from drr import Guard, Monitor
from drr.signals import Margin
from drr.text import TextGuard
from drr.vision import ImageGuard
from drr_lab.sources import load_splits
from drr_lab.text.data import HUB_NAMES
from drr_lab.vision.bench import Bench

MOST_TEXTS, MOST_IMAGES = 15_000, 5000
TEXTS = {
    "offensive": ("cardiffnlp/tweet_eval", "offensive"),
    "ag_news": (HUB_NAMES["ag_news"],),
    "sms_spam": ("ucirvine/sms_spam",),
}


def measure(folder: Path | None) -> dict[str, Any]:
    cells = {}
    for name, hub in TEXTS.items():
        splits = load_splits(str(folder / name)) if folder else load_splits(*hub)
        column = "text" if "text" in splits["train"].column_names else "sms"
        texts = [text for split in sorted(splits) for text in splits[split][column]][:MOST_TEXTS]
        guard = TextGuard(lambda some: [[len(text) % 7, 3.5] for text in some], [Margin()])
        cells[name] = _share(guard, texts)
    for name in ("mnist", "svhn", "cifar10"):
        bench = Bench(name, source=str(folder / name) if folder else None)
        cells[name] = _share(ImageGuard(bench.victim, [Margin()]), bench.rows("test")[0][:MOST_IMAGES])
    return cells


def _share(guard: Guard, inputs: Any) -> dict[str, Any]:
    """Fingerprints do not depend on the guard, so any will do."""
    guard.fit(inputs[:100]).calibrate(inputs[100:500])
    monitors = {"probing": Monitor(guard), "one_copy": Monitor(guard, copies=1)}
    return {"inputs": len(inputs)} | {name: int(each.watch(inputs).sum()) for name, each in monitors.items()}
