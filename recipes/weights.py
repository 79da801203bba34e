"""Set the default guard's weights beside the best of a grid, on development attacks. No test row is read."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from torch import Tensor

from drr import Guard
from drr.core.fusion import Fusion
from drr.core.streams import chunks
from drr.evaluation.metrics import auc
from drr.guard import judge_of
from drr_lab.reporting import print_table, write_json
from drr_lab.vision.settings import PAPER_DATA_SETS

FACTORS = (0.5, 1.0, 2.0)
TEXT_ATTACKS = ("pwws", "pwws_confident", "masked_lm")
IMAGE_ATTACKS = ("deepfool-l2", "deepfool-overshoot", "fgsm-8", "pgd-2")
OWN_TEXTS = 150
Weights = Mapping[str, float]


class Search:
    """Measures each signal once, follow-ups included, and then fuses them in any way."""

    def __init__(self, guard: Guard, usual: Sequence[Any], benign: Sequence[Any], follow_up: str) -> None:
        fitted = judge_of(guard).detector
        self.default, self._follow_up = fitted.fusion, follow_up
        self._detector = replace(fitted, fusion=replace(fitted.fusion, gate=None))
        self._usual, self._benign = self.measure(usual), self.measure(benign)

    @torch.no_grad()
    def measure(self, inputs: Sequence[Any]) -> tuple[dict[str, Tensor], Tensor]:
        batches = [self._detector.batch(chunk) for chunk in chunks(inputs, 200)]
        parts = [self._detector.measure(batch) for batch in batches]
        signals = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        return signals, torch.cat([batch.label.cpu() for batch in batches])

    def aucs(self, weights: Weights, attacks: Mapping[str, Any], gated: bool = True) -> dict[str, float]:
        usual, outcomes = self._usual
        fusion = Fusion.fit(usual, weights, self.default.decisive, outcomes, [self._follow_up] * gated)

        def score(signals: dict[str, Tensor], labels: Tensor) -> Tensor:
            first = dict(signals)
            further = first.pop(self._follow_up) * fusion.doubts(first)
            return fusion(first | {self._follow_up: further} if gated else signals, labels)

        benign = score(*self._benign)
        return {name: round(auc(benign, score(*measured)), 4) for name, measured in attacks.items()}

    def best(self, attacks: Mapping[str, Any]) -> Weights:
        """Each weight in turn is halved, kept or doubled, twice over."""
        weights = dict(self.default.weights)
        for _, name in product(range(2), [name for name in weights if name not in self.default.decisive]):
            trials = [weights | {name: weights[name] * factor} for factor in FACTORS]
            weights = max(trials, key=lambda trial: mean(self.aucs(trial, attacks).values()))
        return weights

    def report(self, attacks: Mapping[str, Sequence[Any]], own: Sequence[Any] = ()) -> dict[str, Any]:
        """`own` are counterexamples that a guard could make for itself."""
        measured, default = {name: self.measure(inputs) for name, inputs in attacks.items()}, self.default.weights
        tried = {"default": default, "ungated": default, "best": self.best(measured)}
        if own:
            tried["own"] = self.best({"own": self.measure(own)})
        rows = {
            name: {"weights": each, "aucs": self.aucs(each, measured, name != "ungated")}
            for name, each in tried.items()
        }
        return {"successes": {name: len(inputs) for name, inputs in attacks.items()}, "own": len(own), "rows": rows}


def on_text(source: str | None) -> dict[str, Any]:
    from drr.text import Surprise, auditing
    from drr_lab.text.bench import Bench
    from drr_lab.text.guards import build

    bench = Bench.open("sst2", source)
    guard = build(bench)["guard"]
    unseen = judge_of(guard).detector.batch(bench.data.train.texts[-OWN_TEXTS:])
    reader = Surprise(int8=True).reader(unseen.device)
    swapped = auditing.swap_words(
        unseen, auditing.weightiest_words(unseen), lambda one: reader.neighbours([one], 8)[one]
    )
    own = unseen.of(swapped).only(unseen.lead(unseen.ask(swapped)) < 0).items
    search = Search(guard, bench.data.calibration.texts, bench.data.dev.texts, "reliance")
    return search.report({name: bench.adversarial(name, "dev") for name in TEXT_ATTACKS}, own)


def on_images(name: str, source: str | None) -> dict[str, Any]:
    from drr_lab.vision.bench import Bench
    from drr_lab.vision.guards import default_guard, guard_with_pixel_drr

    bench = Bench("sample", "quick") if name == "sample" else Bench(name, source=source)
    usual, benign = list(bench.negatives("calibration")), list(bench.negatives("development"))
    attacks = {attack: list(bench.attacked(attack, "development").images) for attack in IMAGE_ATTACKS}
    attacks = {attack: images for attack, images in attacks.items() if images}
    report, on_pixels = (
        Search(build(bench), usual, benign, "sensitivity").report(attacks)
        for build in (default_guard, guard_with_pixel_drr)
    )
    report["rows"]["pixels"] = on_pixels["rows"]["default"]
    return report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=["sst2", *PAPER_DATA_SETS, "sample"])
    parser.add_argument("--data", type=Path, help="instead of the hub: a folder that holds a data set per name")
    parser.add_argument("--out", type=Path, default=Path("runs"), help="folder for the JSON (default: runs)")
    options = parser.parse_args()
    folder = str(options.data / options.dataset) if options.data else None
    result = on_text(folder) if options.dataset == "sst2" else on_images(options.dataset, folder)
    write_json(options.out / f"weights_{options.dataset}.json", result)
    lines = ([name, *map("{:.3f}".format, row["aucs"].values())] for name, row in result["rows"].items())
    print_table(f"AUC on development attacks, {options.dataset}", ["Weights", *result["successes"]], lines)
