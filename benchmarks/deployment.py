"""What the serving and streaming benchmarks share: a saved default guard, texts for it, and the result file."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import torch

import drr
from drr_lab import reporting

VICTIM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SAMPLE = Path(drr.__file__).parent / "text" / "sample" / "reviews.jsonl"
SENTENCES = [json.loads(line)["text"] for line in SAMPLE.read_text(encoding="utf-8").splitlines()]


def parser(name: str, description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--victim", default=VICTIM, help="a hub name or folder (default: DistilBERT SST-2)")
    options.add_argument("--guard", type=Path, help="a saved text guard, in place of a default one fitted here")
    options.add_argument("--out", type=Path, default=Path("results") / f"{name}.json")
    return options


def saved_guard(options: argparse.Namespace, scratch: Path) -> Path:
    if options.guard:
        return options.guard
    from drr.text import TextGuard

    # Few rows are enough, since a guard's speed does not depend on them.
    TextGuard(options.victim).fit(SENTENCES[:120]).calibrate(SENTENCES[120:180]).save(scratch / "guard")
    return scratch / "guard"


def write_result(path: Path, guard: Path, figures: dict[str, Any]) -> None:
    manifest = json.loads((guard / "guard.json").read_bytes())
    victim = Path(manifest["victim"])
    setting = {
        "victim": victim.name if victim.is_absolute() else manifest["victim"],
        "signals": list(manifest["weights"]),
        "texts": "the 900 model-written review sentences, repeated",
        "mean_words": round(sum(len(text.split()) for text in SENTENCES) / len(SENTENCES), 1),
        "hardware": reporting.hardware("cuda" if torch.cuda.is_available() else "cpu"),
        "cores": os.cpu_count(),
    }
    reporting.write_json(path, setting | figures)
    print(json.dumps(figures, indent=1))
