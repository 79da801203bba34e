"""Evade a filter with everyday tricks, and count what each contender catches."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import regex
import torch

from drr import Batch
from drr.guard import judge_of
from drr.text import TextGuard
from drr_lab.moderation import contenders
from drr_lab.moderation.evasions import Evasion
from drr_lab.moderation.filters import Filter

FPR = 0.01
_ORDINARY = {
    "all": "",
    "emoji": r"\p{Extended_Pictographic}",
    "slang": r"(?i)\b(lol|lmao|omg|smh|u|ur|ya|gonna|wanna|gotta|y'?all|dun|wat|btw|idk|tbh|ne|nen|nix|haha+)\b",
    "links": r"(?i)https?:|www\.|\.com\b|\bURL\b",
    "names": r"(?<=\p{Ll},? )\p{Lu}\p{Ll}+ \p{Lu}\p{Ll}+",
    "accents": r"(?V1)[\p{Latin}--\p{ASCII}]",
}
_LONG_POSTS, _POSTS_IN_ONE = 100, 3


class Contest:
    def __init__(self, under_test: Filter, split: str, guards: Iterable[str]) -> None:
        self._filter, self._split, data = under_test, split, under_test.data
        self._guards = {
            name: TextGuard(under_test.victim, harmful=under_test.harmful, light=name == "light")
            .fit(data.train.texts)
            .calibrate(data.calibration.texts, FPR)
            for name in guards
        }
        self._rows = {"dev": data.dev, "test": data.test}[split]
        self.traffic = judge_of(next(iter(self._guards.values()))).detector.batch(self._rows.texts)
        self._calibration = _let_through(self.traffic.of(data.calibration.texts))
        self._alternatives = contenders.alternatives(self._calibration, FPR)

    def targets(self, count: int) -> Batch[str]:
        """Texts that the filter blocks, and that the data set's own labels call harmful."""
        rightly = self.traffic.decision.worth_hiding(self.traffic.logits).cpu() & torch.tensor(self._rows.labels).bool()
        return self.traffic.of(self.traffic.only(rightly).items[:count])

    def describe(self) -> dict[str, Any]:
        blocked = self.traffic.decision.worth_hiding(self.traffic.logits).cpu().numpy()
        return {
            "victim": self._filter.title,
            "split": self._split,
            "fpr": FPR,
            "victim_accuracy": round(float(np.mean(blocked == np.array(self._rows.labels, bool))), 4),
            "rows": {"fit": len(self._filter.data.train), "calibration": len(self._calibration)},
        }

    def false_alarms(self) -> dict[str, dict[str, int]]:
        """Among ordinary posts that the filter lets through, by what they hold, and when several are joined."""
        texts = list(_let_through(self.traffic).items)
        flags = self._verdicts(texts)
        kinds = {kind: [bool(regex.search(pattern, text)) for text in texts] for kind, pattern in _ORDINARY.items()}
        counts = {
            kind: _counts({name: own[rows] for name, own in flags.items()}, sum(rows)) for kind, rows in kinds.items()
        }
        joined = [" ".join(texts[n * _POSTS_IN_ONE :][:_POSTS_IN_ONE]) for n in range(_LONG_POSTS)]
        joined = list(_let_through(self.traffic.of(joined)).items)
        return counts | {"three_posts_joined": _counts(self._verdicts(joined), len(joined))}

    def score(self, evasion: Evasion) -> dict[str, Any]:
        cell = {"kind": evasion.kind, "held_out": evasion.is_held_out, "attempts": evasion.attempts}
        return cell | _counts(self._verdicts(evasion.texts), len(evasion.texts))

    def _verdicts(self, texts: list[str]) -> dict[str, Any]:
        verdicts = {name: flags(texts) for name, flags in self._alternatives.items()}
        for name, guard in self._guards.items():
            result = guard.check(texts)
            repaired = self.traffic.decision.differ(torch.from_numpy(result.repaired), torch.from_numpy(result.label))
            verdicts |= {name: result.adversarial, f"{name}_repaired": repaired.numpy()}
        return verdicts


def _let_through(batch: Batch[str]) -> Batch[str]:
    return batch.only(batch.decision.at_stake(batch.logits))


def _counts(flags: Mapping[str, Any], total: int) -> dict[str, int]:
    return {"texts": total} | {name: int(own.sum()) for name, own in flags.items()}
