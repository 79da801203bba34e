"""The text rows of the speed benchmark."""

import itertools
import os
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

import drr
from drr.core.streams import chunks
from drr.monitoring.fingerprints import FINGERPRINT
from drr.text import TextGuard
from drr.text.attacks import attack
from drr.text.victims import TransformersVictim
from drr_lab.moderation import filters
from drr_lab.reporting import hardware
from drr_lab.text import data
from drr_lab.text.bench import READY_MADE_VICTIM, Bench
from drr_rivals.timing import Way, compare, process, seconds

# What a guard asks depends on what is usual in its traffic, so each is fitted on the kind that it is timed on.
FIT_ROWS, CALIBRATION_ROWS = 400, 40
_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
_BARE_SCAN = """
import sys, torch, transformers
texts, name = open(sys.argv[1]).read().splitlines(), sys.argv[2]
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
model = transformers.AutoModelForSequenceClassification.from_pretrained(name).requires_grad_(False)
for start in range(0, len(texts), 16):
    model(**tokenizer(texts[start : start + 16], padding=True, return_tensors="pt"))
"""


def reviews(folder: Path | None) -> dict[str, Any]:
    """DistilBERT on SST-2, through every interface."""
    from transformers import pipeline

    bench = Bench.open("sst2", _source(folder, "sst2"), READY_MADE_VICTIM)
    guard, texts = _fitted(READY_MADE_VICTIM, bench.data.train.texts), bench.data.test.texts
    classifier = pipeline("text-classification", bench.victim.model, tokenizer=bench.victim.tokenizer)
    attacked = [each.perturbed for each in bench.attempts("pwws", "test") if each.outcome == "succeeded"]
    bare, monitor = _bare(bench.victim), _full_monitor(guard)
    checks: dict[str, Way] = {"guard": guard.check, "monitored": monitor.check, "victim_in_guard": bench.victim}
    return {
        "batches": compare(bare, checks | {"without_onednn": partial(_as_on_intel, guard)}, _batches(texts, 32, 4)),
        "one": compare(bare, checks, _batches(texts[200:], 1, 30)),
        "attacked": compare(bare, {"guard": guard.check}, _batches(attacked, 32, 2)),
        "explain": compare(bare, {"guard": guard.explain}, _batches(texts[300:], 4, 3)),
        "pipeline": compare([classifier], {"guard": drr.guarded(classifier, guard)}, _batches(texts[400:], 16, 3)),
        "scan": _scans(guard, texts[500:700]),
    }


def avx2(folder: Path | None) -> dict[str, Any]:
    """DistilBERT on SST-2 again, in a new process whose kernels are held to AVX2."""
    with patch.dict(os.environ, _AVX2), ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_distilbert_on, "sst2", folder).result()


def news(folder: Path | None) -> dict[str, Any]:
    """The same DistilBERT, on longer texts."""
    return _distilbert_on("ag_news", folder)


def tweets(folder: Path | None) -> dict[str, Any]:
    victim, rows = TransformersVictim.from_pretrained("unitary/toxic-bert"), filters.tweets(folder).data
    guard = _fitted(victim, rows.train.texts, "toxic")
    words = " ".join(text for text, label in rows.test if not label).split()
    documents = [[" ".join(part)] for part in itertools.islice(chunks(words, 400), 4)]
    return {
        "batches": compare(_bare(victim), {"guard": guard.check}, _batches(rows.test.texts, 32, 3)),
        "documents": compare(_bare(victim), {"guard": guard.check}, documents),
    }


def light(folder: Path | None) -> dict[str, Any]:
    spam = filters.sms(folder)
    guard = TextGuard(spam.victim, harmful=spam.harmful, light=True).fit(spam.data.train.texts)
    guard.calibrate(spam.data.calibration.texts)
    texts, bare, checks = spam.data.test.texts, [spam.victim.predict_proba], {"guard": guard.check}
    return {
        "batches": compare(bare, checks, _batches(texts, 256, 3)),
        "one": compare(bare, checks, _batches(texts[1024:], 1, 200)),
    }


def audit(folder: Path | None) -> dict[str, Any]:
    rows = data.load("sst2", _source(folder, "sst2"))
    guard = _fitted(READY_MADE_VICTIM, rows.train.texts)
    return {"texts": len(rows.test), "seconds": round(seconds(lambda: guard.audit(rows.test.texts)))}


def pwws(folder: Path | None) -> dict[str, Any]:
    from drr.text.attacks import library, table

    victim, rows = (
        TransformersVictim.from_pretrained(READY_MADE_VICTIM),
        data.load("sst2", _source(folder, "sst2")).test,
    )
    short = [(text, label) for text, label in rows if len(text.split()) <= 12][:3]  # The stock wrapper takes long.
    stock = table.build(
        "pwws", library.textattack.models.wrappers.HuggingFaceModelWrapper(victim.model, victim.tokenizer)
    )
    ours: list[str] = []
    theirs: list[str] = []
    list(attack(victim, [("a fine film", 1)], "pwws"))  # Loads WordNet, which is not timed.
    fast = seconds(lambda: ours.extend(attempt.perturbed for attempt in attack(victim, short, "pwws")))
    slow = seconds(lambda: theirs.extend(stock.attack(*row).perturbed_text() for row in short))
    return {"sentences": len(short), "most_words": 12, "times_faster": round(slow / fast, 1), "same": ours == theirs}


def _source(folder: Path | None, name: str) -> str | None:
    return str(folder / name) if folder else None


def _fitted(victim: Any, texts: list[str], harmful: str | None = None) -> TextGuard:
    guard = TextGuard(victim, harmful=harmful).fit(texts[:FIT_ROWS])
    return guard.calibrate(texts[FIT_ROWS : FIT_ROWS + CALIBRATION_ROWS])


def _distilbert_on(name: str, folder: Path | None) -> dict[str, Any]:
    victim, rows = TransformersVictim.from_pretrained(READY_MADE_VICTIM), data.load(name, _source(folder, name))
    checks = {"guard": _fitted(victim, rows.train.texts).check}
    return {
        "hardware": hardware(victim.device),
        "batches": compare(_bare(victim), checks, _batches(rows.test.texts, 32, 3)),
        "one": compare(_bare(victim), checks, _batches(rows.test.texts[200:], 1, 20)),
    }


def _batches(texts: Sequence[str], size: int, count: int) -> list[list[str]]:
    """And one to warm up on."""
    return list(chunks(texts[: size * (count + 1)], size))


def _bare(victim: TransformersVictim) -> list[Way]:
    return [partial(_sorted_passes, victim, size) for size in (4, 16)]


def _as_on_intel(guard: TextGuard, texts: list[str]) -> None:
    with patch("drr.models.onednn._is_amd", lambda: False):
        guard.check(texts)


def _full_monitor(guard: TextGuard) -> drr.Monitor:
    """Its search takes longest once its memory is full."""
    monitor = drr.Monitor(guard)
    noise = np.random.default_rng(0).bytes(monitor._ledger.capacity * FINGERPRINT.itemsize)
    (prints := np.frombuffer(noise, FINGERPRINT).copy())["time"] = time.time()
    monitor._ledger.add(prints)
    return monitor


def _scans(guard: TextGuard, texts: list[str]) -> dict[str, Any]:
    """Whole processes: `drr scan`, and a script that loads the victim and asks it."""
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        guard.save(saved := Path(scratch, "guard"))
        for name, some in (("one", texts[:1]), ("many", texts)):
            (file := Path(scratch, "texts.txt")).write_text("\n".join(some), encoding="utf-8")
            commands = {
                "bare": ["-c", _BARE_SCAN, file, READY_MADE_VICTIM],
                "guard": ["-m", "drr", "scan", saved, file],
            }
            figures[name] = {"rows": len(some)} | {side: _process(words) for side, words in commands.items()}
    return figures


def _process(arguments: Any) -> dict[str, float]:
    taken, peak = process(arguments)
    return {"seconds": round(taken, 1), "peak_mb": round(peak)}


@torch.inference_mode()
def _sorted_passes(victim: TransformersVictim, size: int, texts: list[str]) -> None:
    for group in chunks(sorted(texts, key=len), size):
        victim.model(**victim.tokenizer(group, padding=True, truncation=True, return_tensors="pt").to(victim.device))
