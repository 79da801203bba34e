"""A data set, a victim and the attacks on it: what every text experiment starts from."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rich.progress import MofNCompleteColumn, Progress

from drr.text.attacks import Attempt, attack
from drr.text.victims import TransformersVictim
from lab.sources import cache_folder
from lab.text import attempts, data, victims
from lab.text.data import Data, Rows

READY_MADE_VICTIM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PAPER_ARCHITECTURES = {"sst2": "google-bert/bert-base-uncased", "ag_news": "albert/albert-base-v2"}
SAMPLE_ATTACKS = data.SAMPLE / "pwws.jsonl"
QUERY_BUDGET = 2000
ATTACKS: dict[str, dict[str, Any]] = {
    "pwws": {"name": "pwws"},
    "genetic": {"name": "genetic"},
    "genetic_stock": {"name": "genetic"},
    "pwws_confident": {"name": "pwws", "confidence": 0.995},
    "deepwordbug": {"name": "deepwordbug"},
    "homoglyph": {"name": "homoglyph"},
    "masked_lm": {"name": "masked_lm"},
}


@dataclass
class Bench:
    name: str
    data: Data
    victim_name: str
    victim: TransformersVictim
    neighbors: Path | None = None
    """The stand-in for the Genetic attack's word vectors. Needed only to make attacks that are not yet cached."""

    @classmethod
    def open(
        cls, name: str, source: str | None = None, victim: str | None = None, neighbors: Path | None = None
    ) -> "Bench":
        """Arguments as for `data.load`. Without a `victim`, the paper's architecture is fine-tuned, once."""
        rows = data.load(name, source)
        if victim is not None:
            return cls(name, rows, Path(victim).name, TransformersVictim.from_pretrained(victim), neighbors)
        base = PAPER_ARCHITECTURES[name]
        folder = cache_folder("text", name) / f"victim-{zlib.crc32(''.join(rows.train.texts).encode()):08x}"
        if not folder.exists():
            victims.fine_tune(base, rows.train, folder)
        return cls(name, rows, f"{Path(base).name}, fine-tuned", TransformersVictim.from_pretrained(folder), neighbors)

    def rows(self, split: str) -> Rows:
        return {"dev": self.data.dev, "test": self.data.test}[split]

    def attempts(self, attack_name: str, split: str, successes: int) -> list[Attempt]:
        """The attempts on the split's rows, in order, up to that many successes. Those not yet cached are made."""
        path = self.cache_file(attack_name, split)
        stored = attempts.read(path)
        if (self.name, self.victim.name, attack_name) == ("sample", READY_MADE_VICTIM, "pwws"):
            stored |= attempts.read(SAMPLE_ATTACKS)
        known = self._verified(stored, ATTACKS[attack_name].get("confidence", 0.0))
        fresh = self.attack(attack_name, (row for row in dict.fromkeys(self.rows(split)) if row not in known))
        made: list[Attempt] = []
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn()) as progress:
            task = progress.add_task(f"Successful {attack_name} attacks", total=successes)
            for row in self.rows(split):
                if row not in known:
                    known[row] = next(fresh)
                    attempts.append(path, known[row])
                made.append(known[row])
                progress.advance(task, known[row].outcome == "succeeded")
                if progress.finished:
                    break
        return made

    def attack(self, attack_name: str, rows: Iterable[tuple[str, int]]) -> Iterator[Attempt]:
        options = dict(ATTACKS[attack_name])
        if attack_name == "genetic":
            if self.neighbors is None:
                raise SystemExit(
                    "The Genetic attack needs --neighbors FILE, gzipped JSON that maps each word to its nearest "
                    "counter-fitted neighbours. Or use --profile paper, which downloads the vectors."
                )
            options["neighbors"] = self.neighbors
        yield from attack(self.victim, rows, query_budget=QUERY_BUDGET, at_once=self.at_once, **options)

    @property
    def at_once(self) -> int:
        return 32 if self.victim.device.type == "cuda" else 1

    def cache_file(self, attack_name: str, split: str) -> Path:
        return self._folder / f"{attack_name}-{split}.jsonl"

    @cached_property
    def _folder(self) -> Path:
        """Named after the victim's last weights, so that one victim's attacks are never taken for another's."""
        head = b"".join(
            weights.detach().cpu().numpy().tobytes() for weights in list(self.victim.model.parameters())[-2:]
        )
        return cache_folder("text", self.name, f"attacks-{self.victim.model.config.model_type}-{zlib.crc32(head):08x}")

    def _verified(self, stored: Mapping[tuple[str, int], Attempt], confidence: float) -> dict[tuple[str, int], Attempt]:
        """An attack that stopped at the decision boundary may not cross it under another machine's rounding."""
        known = dict(stored)
        if claimed := [row for row, attempt in stored.items() if attempt.outcome == "succeeded"]:
            certainties, labels = self.victim([stored[row].perturbed for row in claimed]).cpu().softmax(1).max(1)
            for row, certainty, label in zip(claimed, certainties, labels, strict=True):
                if label == stored[row].label or certainty < confidence:
                    known[row] = replace(stored[row], outcome="failed")
        return known
