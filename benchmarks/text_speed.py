"""The text rows of the speed benchmark."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from drr.core.streams import chunks
from drr.guard import judge_of
from drr.text import TextGuard
from drr.text.attacks import attack
from drr.text.victims import TransformersVictim
from drr_lab.text import data
from drr_lab.text.bench import READY_MADE_VICTIM
from drr_lab.text.guards import PAPER_DRR
from drr_rivals.text import MaskAndRefill
from drr_rivals.timing import Way, compare, peak_megabytes, seconds


class CountingVictim(TransformersVictim):
    queries = 0

    def __call__(self, texts: Sequence[Any]) -> torch.Tensor:
        self.queries += len(texts)
        return super().__call__(texts)


def guard(sst2: str | None, ag_news: str | None) -> dict[str, Any]:
    reviews, news = data.load("sst2", sst2), data.load("ag_news", ag_news)
    plain = TransformersVictim.from_pretrained(READY_MADE_VICTIM)
    victim = CountingVictim(plain.model, plain.tokenizer)
    bare: list[Way] = [plain, partial(_sorted_passes, plain, 16)]
    plain(news.test.texts[:64])
    report: dict[str, Any] = {"victim": READY_MADE_VICTIM, "bare_peak_mb": peak_megabytes()}

    default = TextGuard(victim).fit(reviews.train.texts[:20])  # Loads the guard's models, which is not timed.
    report["fit_5000_seconds"] = round(seconds(lambda: default.fit(reviews.train.texts[:5000])), 1)
    default.calibrate(reviews.calibration.texts[:40])
    victim.queries = checked = 0
    for name, rows in (("sst2", reviews.test), ("ag_news", news.test)):
        for size, count in ((64, 4), (1, 61)):
            batches = list(chunks(rows.texts[: size * count], size))
            report[f"{name}_{size}"] = compare(bare, {"guard": default.check}, batches)
            checked += size * count
    report |= {"queries_per_input": victim.queries / checked, "guard_peak_mb": peak_megabytes()}

    papers = TextGuard(plain, [PAPER_DRR]).fit(reviews.train.texts[:40]).calibrate(reviews.calibration.texts[:40])
    mlmd = MaskAndRefill(plain.device)
    rivals: dict[str, Way] = {
        "guard": default.check,
        "drr": papers.check,
        "mlmd": lambda texts: mlmd.score(3, False, judge_of(default).detector.batch(texts)),
    }
    return report | {"rivals": compare(bare, rivals, list(chunks(reviews.test.texts[:18], 6)))}


def pwws(sst2: str | None) -> dict[str, Any]:
    from drr.text.attacks import library, table

    victim, rows = TransformersVictim.from_pretrained(READY_MADE_VICTIM), data.load("sst2", sst2).test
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


@torch.inference_mode()
def _sorted_passes(victim: TransformersVictim, size: int, texts: list[str]) -> None:
    for group in chunks(sorted(texts, key=len), size):
        victim.model(**victim.tokenizer(group, padding=True, truncation=True, return_tensors="pt").to(victim.device))
