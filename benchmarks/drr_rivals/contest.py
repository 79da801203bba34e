"""Tune each peer on development attacks, then score and time it beside the guard on test attacks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import mean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rich.progress import track

from drr import Batch, Guard
from drr.core.streams import chunks
from drr.evaluation.metrics import auc
from drr.guard import judge_of
from drr_lab.scoring import cell
from drr_rivals.timing import compare

# Higher is more suspicious. Scorers keep costly work on the batch, so a peer's settings share it.
Scorer = Callable[[Batch[Any]], ArrayLike]


@dataclass(frozen=True)
class Peer:
    source: str
    settings: Mapping[str, Scorer]
    most_rows: tuple[int, int] | None = None
    """For a slow peer: how many benign test rows, and how many of each attack. Tuning takes a third as many."""


@dataclass(frozen=True)
class Rows:
    """Benign inputs, and by name the attacks that are to be told from them."""

    benign: Sequence[Any]
    attacks: Mapping[str, Sequence[Any]]
    noisy: Sequence[Any] = ()
    """Benign inputs with harmless noise, which show up a detector that only detects change."""

    def first(self, benign: int, attacks: int) -> "Rows":
        return Rows(self.benign[:benign], {name: inputs[:attacks] for name, inputs in self.attacks.items()})

    def map(self, function: Callable[[Any], Any]) -> "Rows":
        attacks = {name: function(inputs) for name, inputs in self.attacks.items()}
        return Rows(function(self.benign), attacks, function(self.noisy) if len(self.noisy) else ())

    def figures(self) -> dict[str, Any]:
        """Of rows that hold scores."""
        noisy = {"noisy_flagged": cell(self.benign, self.noisy)["tpr_at_5_fpr"]} if len(self.noisy) else {}
        return {"attacks": {name: cell(self.benign, scores) for name, scores in self.attacks.items()}, **noisy}


def contest(
    guard: Guard, peers: Mapping[str, Peer], development: Rows, test: Rows, timed: int, **variants: Guard
) -> dict[str, Any]:
    """An entry per detector. Costs are for benign batches of `timed` inputs, and include the victim's own pass.

    `variants` are guards with other settings than the default.
    """
    ways = {name: partial(_fused_score, each) for name, each in ({"guard": guard} | variants).items()}
    ours = {name: test.map(way) for name, way in ways.items()}
    entries = {name: {"source": "drr", **scores.figures()} for name, scores in ours.items()}
    for name, peer in track(peers.items(), "Peers"):
        most = peer.most_rows
        tried = _tune(guard, peer, development.first(most[0] // 3, most[1] // 3) if most else development)
        best = max(tried, key=tried.__getitem__)
        ways[name] = partial(_score_afresh, guard, peer.settings[best])
        figures = (test.first(*most) if most else test).map(ways[name]).figures()
        entries[name] = {"source": peer.source, "setting": best, "development_auc": tried, **figures}
        if most:
            entries[name]["guard_on_its_rows"] = ours["guard"].first(*most).figures()["attacks"]
    some = test.benign[: 3 * timed]
    times = compare([judge_of(guard).modality.query], ways, list(chunks(some, len(some) // 3)))
    return {name: entry | {"times_bare": times[name]["times_bare"]} for name, entry in entries.items()}


def _fused_score(guard: Guard, inputs: Sequence[Any]) -> NDArray[np.float64]:
    return guard.check(inputs).score


def _tune(guard: Guard, peer: Peer, rows: Rows) -> dict[str, float]:
    """Each setting's mean AUC."""
    batches = rows.map(partial(_batches, guard))
    tried = {}
    for name, scorer in peer.settings.items():
        scores = batches.map(partial(_score, scorer))
        tried[name] = round(mean(auc(scores.benign, attacked) for attacked in scores.attacks.values()), 4)
    return tried


def _batches(guard: Guard, inputs: Sequence[Any]) -> list[Batch[Any]]:
    return [judge_of(guard).detector.batch(chunk) for chunk in chunks(inputs, 200)]


def _score(scorer: Scorer, batches: Sequence[Batch[Any]]) -> NDArray[np.float64]:
    return np.concatenate([np.asarray(scorer(batch), dtype=np.float64) for batch in batches])


def _score_afresh(guard: Guard, scorer: Scorer, inputs: Sequence[Any]) -> NDArray[np.float64]:
    return _score(scorer, _batches(guard, inputs))
