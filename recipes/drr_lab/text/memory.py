"""Victims and views that work each text out once, however many guards ask."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from drr import Batch, View
from drr.text.victims import TransformersVictim


class RememberingVictim(TransformersVictim):
    """With a `file`, from one run to the next."""

    def __init__(self, victim: TransformersVictim, file: Path | None = None) -> None:
        super().__init__(victim.model, victim.tokenizer)
        self._victim, self._file, self._memory = victim, file, dict[str, Tensor]()
        for line in file.read_bytes().splitlines() if file and file.exists() else []:
            with suppress(json.JSONDecodeError):  # A line that a crash cut short.
                self._memory |= {key: torch.tensor(logits) for key, logits in json.loads(line).items()}

    def __call__(self, texts: Sequence[Any]) -> Tensor:
        return _recall(self._memory, texts, self._ask)

    def _ask(self, texts: list[str]) -> Tensor:
        logits = self._victim(texts).cpu()
        if self._file:
            with self._file.open("a") as file:
                file.write("\n" + json.dumps(dict(zip(map(key_of, texts), logits.tolist(), strict=True))))
        return logits


@dataclass(frozen=True)
class RememberingView(View):
    view: View
    memory: dict[str, Tensor] = field(default_factory=dict, init=False, compare=False)

    def __call__(self, batch: Batch[Any]) -> Tensor:
        return _recall(self.memory, batch.items, lambda texts: self.view(batch.of(texts)))


def key_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _recall(memory: dict[str, Tensor], texts: Sequence[str], compute: Callable[[list[str]], Tensor]) -> Tensor:
    if new := [text for text in dict.fromkeys(texts) if key_of(text) not in memory]:
        memory.update(zip(map(key_of, new), compute(new), strict=True))
    return torch.stack([memory[key_of(text)] for text in texts])
