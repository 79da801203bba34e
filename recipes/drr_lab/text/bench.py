"""A data set, a victim and the attacks on it: what every text experiment starts from."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from rich.progress import MofNCompleteColumn, Progress

from drr.errors import needs_extra
from drr.text.attacks import Attempt, attack
from drr.text.corpora import require_corpus
from drr.text.modality import FIT_ROWS
from drr.text.victims import TransformersVictim
from drr_lab.reporting import hardware
from drr_lab.sources import cache_folder
from drr_lab.text import attempts, data, stored, victims
from drr_lab.text.attempts import Row
from drr_lab.text.data import Data, Rows
from drr_lab.text.forward import Draft, fuse_activations, packed
from drr_lab.text.memory import RememberingVictim

Key = TypeVar("Key")

READY_MADE_VICTIM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SAMPLE_ATTACKS = data.SAMPLE / "pwws.jsonl"
QUERY_BUDGET = 2000
USUAL_SUCCESSES = {"pwws": 200, "genetic": 100, "genetic_stock": 100}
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
    afresh: bool = False
    """Whether to pass over the attacks that the repository holds."""
    bfloat16: bool = False
    """Whether new attacks search through a bfloat16 copy of the victim."""

    @classmethod
    def open(
        cls, name: str, source: str | None = None, victim: str | None = None, neighbors: Path | None = None
    ) -> "Bench":
        """Arguments as for `data.load`. The paper's victim is None. The "small" one is fine-tuned, once."""
        rows = data.load(name, source)
        if victim is None:
            adapted = TransformersVictim.from_pretrained(victims.ADAPTERS / name)
            merged = TransformersVictim(adapted.model.merge_and_unload(), adapted.tokenizer)
            fuse_activations(merged.model)
            return cls(name, rows, f"{Path(victims.PAPER_VICTIMS[name].base).name} with our adapter", merged, neighbors)
        if victim != "small":
            return cls(name, rows, Path(victim).name, TransformersVictim.from_pretrained(victim), neighbors)
        training = victims.SMALL_VICTIM
        folder = cache_folder("text", name) / f"victim-{zlib.crc32(repr((training, rows.train)).encode()):08x}"
        if not folder.exists():
            # Better to learn what the attacks lack now than after the training.
            with needs_extra("recipes"):
                import_module("drr.text.attacks.library")
            require_corpus("wordnet")
            victims.fine_tune(training, rows.train, folder)
        title = f"{Path(training.base).name}, fine-tuned on {len(rows.train):,} rows"
        return cls(name, rows, title, TransformersVictim.from_pretrained(folder), neighbors)

    @cached_property
    def quick_victim(self) -> TransformersVictim:
        """For everything but timing."""
        return packed(self.victim)

    @property
    def fit_texts(self) -> list[str]:
        return self.data.train.texts[:FIT_ROWS]

    def rows(self, split: str) -> Rows:
        return {"dev": self.data.dev, "test": self.data.test}[split]

    def describe(self, split: str) -> dict[str, Any]:
        """What a result file says about where its figures come from."""
        counts = {
            "fit": len(self.fit_texts),
            "calibration": len(self.data.calibration),
            "benign": len(self.rows(split)),
        }
        return {
            "data": self.name,
            "split": split,
            "rows": counts,
            "victim": self.victim_name,
            "hardware": hardware(self.victim.device),
        }

    def attempts(self, attack_name: str, split: str, successes: int | None = None) -> list[Attempt]:
        """The attempts on the split's rows, in order, up to that many successes. Those not yet cached are made.

        Without a number, they are the attempts that the repository holds, or else enough for the usual number.
        """
        path = self.cache_file(attack_name, split)
        earlier = {} if self.afresh else stored.read(self.stored_file(attack_name, split), self.rows(split))
        confidence = ATTACKS[attack_name].get("confidence", 0.0)
        if earlier and successes is None:
            return list(self._verified(earlier, confidence).values())
        successes = successes or USUAL_SUCCESSES.get(attack_name, 150)
        earlier |= attempts.read(path)
        if (self.name, self.victim.name, attack_name) == ("sample", READY_MADE_VICTIM, "pwws"):
            earlier |= attempts.read(SAMPLE_ATTACKS)
        known = self._verified(earlier, confidence)
        made = []
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn()) as progress:
            task = progress.add_task(f"Successful {attack_name} attacks", total=successes)
            for attempt in attempts.resume(path, known, self.rows(split), partial(self.attack, attack_name)):
                made.append(attempt)
                progress.advance(task, attempt.outcome == "succeeded")
                if progress.finished:
                    break
        return list(self._verified(dict(enumerate(made)), confidence).values()) if self.bfloat16 else made

    def adversarial(self, attack_name: str, split: str, successes: int | None = None) -> list[str]:
        """The texts that fooled the victim."""
        return [each.perturbed for each in self.attempts(attack_name, split, successes) if each.outcome == "succeeded"]

    def attack(self, attack_name: str, rows: Iterable[Row]) -> Iterator[Attempt]:
        options = dict(ATTACKS[attack_name])
        if attack_name == "genetic":
            if not (self.neighbors and self.neighbors.is_file()):
                raise SystemExit(
                    "New Genetic attacks need --neighbors FILE: gzipped JSON that maps each word to its nearest "
                    "counter-fitted neighbours. Or pass --attacks pwws genetic_stock, which downloads the vectors."
                )
            options["neighbors"] = self.neighbors
        # Genetic asks about three texts at a time, too few even for a CPU.
        at_once = max(self.at_once, 4 if options["name"] == "genetic" else 1)
        return attack(self._attacked_victim, rows, query_budget=QUERY_BUDGET, at_once=at_once, **options)

    @cached_property
    def _attacked_victim(self) -> TransformersVictim:
        """Attacks on one text share many questions."""
        return RememberingVictim(Draft(self.victim, self.quick_victim) if self.bfloat16 else self.quick_victim)

    @property
    def at_once(self) -> int:
        return 32 if self.victim.device.type == "cuda" else 1

    def cache_file(self, attack_name: str, split: str) -> Path:
        return self._folder / f"{attack_name}-{split}.jsonl"

    def stored_file(self, attack_name: str, split: str) -> Path:
        return (
            stored.FOLDER / f"{self.name}-{self._folder.name.removeprefix('attacks-')}" / f"{attack_name}-{split}.jsonl"
        )

    @cached_property
    def _folder(self) -> Path:
        """Named after the victim's last weights, so that one victim's attacks are never taken for another's."""
        head = b"".join(
            weights.detach().cpu().numpy().tobytes() for weights in list(self.victim.model.parameters())[-2:]
        )
        return cache_folder("text", self.name, f"attacks-{self.victim.model.config.model_type}-{zlib.crc32(head):08x}")

    def _verified(self, earlier: Mapping[Key, Attempt], confidence: float) -> dict[Key, Attempt]:
        """An attack that stopped at the decision boundary may not cross it under another machine's rounding."""
        known = dict(earlier)
        if claimed := [row for row, attempt in earlier.items() if attempt.outcome == "succeeded"]:
            answers = self.quick_victim([earlier[row].perturbed for row in claimed])
            certainties, labels = answers.cpu().softmax(1).max(1)
            for row, certainty, label in zip(claimed, certainties, labels, strict=True):
                if label == earlier[row].label or certainty < confidence:
                    known[row] = replace(earlier[row], outcome="failed")
        return known
