"""Table I and Fig. 3 and 4: train an image victim, attack it, and score the paper's detectors and the default guard."""

from pathlib import Path
from statistics import mean
from typing import Any

from numpy.typing import ArrayLike
from torch import Tensor

from drr_lab.reporting import print_table, write_json
from drr_lab.scoring import cell, signal_study
from drr_lab.vision import figures, published
from drr_lab.vision.baselines import feature_squeezing, max_softmax
from drr_lab.vision.bench import Bench
from drr_lab.vision.guards import FPR, autoencoder_of, default_guard, paper_guard
from drr_lab.vision.harmless import flagged_shares
from drr_lab.vision.options import benches, image_parser, result_path
from drr_lab.vision.settings import PAPER_DATA_SETS


def measure(bench: Bench, path: Path) -> dict[str, Any]:
    guard = default_guard(bench)
    papers = {method: paper_guard(bench, method) for method in ("hvr", "hlr", "drr")}

    def other_scores(images: Tensor) -> dict[str, Any]:
        return {method: paper.check(images).score for method, paper in papers.items()} | {
            "max_softmax": max_softmax(bench.logits, images).numpy(),
            "feature_squeezing": feature_squeezing(bench.logits, images).numpy(),
        }

    images = bench.negatives()
    benign = guard.check(images)
    negatives = other_scores(images) | {"guard": benign.score}
    attacks: dict[str, dict[str, Any]] = {}
    for name, attack in bench.data.attacks.items():
        attacked = bench.attacked(name)
        attacks[name] = {"budget": attack.budget, "attempts": attacked.attempts, "successes": len(attacked.rows)}
        if len(attacked.rows):
            caught = guard.check(attacked.images)
            positives = other_scores(attacked.images) | {"guard": caught.score}
            attacks[name] |= {
                **attacked.size(images),
                "detectors": {detector: cell(negatives[detector], positives[detector]) for detector in negatives},
                "signals": signal_study(guard, benign, caught),
                "published": published.TABLE_ONE.get(bench.name, {}).get(name),
            }

    groups = {"benign": images} | {name: bench.attacked(name).images for name in bench.data.paper_attacks}
    errors: dict[str, dict[str, ArrayLike]] = {
        method: {group: paper.check(members).signals["reconstruction"] for group, members in groups.items()}
        for method, paper in papers.items()
    }
    figures.plot_errors(path.with_name(f"{path.stem}_errors.png"), bench.data.title, errors)
    figures.plot_reconstructions(path.with_name(f"{path.stem}_reconstructions.png"), bench, papers, "pgd-linf")

    return bench.describe() | {
        "published_accuracy": published.ACCURACY.get(bench.name),
        "drr_settings": autoencoder_of(papers["drr"]).objective.settings() | bench.profile.schedule.settings(),
        "fitting_rows": min(bench.profile.fitting_rows, len(bench.training()[1])),
        "fpr": FPR,
        "flagged": flagged_shares(guard, images, benign),
        "mean_auc": {
            detector: round(mean(attacks[name]["detectors"][detector]["auc"] for name in bench.data.paper_attacks), 4)
            for detector in negatives
        },
        "attacks": attacks,
    }


def show(result: dict[str, Any]) -> None:
    rows = [
        [
            name,
            f"{attack['successes']}/{attack['attempts']}",
            f"{attack['published']['drr'][0]:.3f}" if attack["published"] else "",
            *(f"{scores['auc']:.3f}" for scores in attack["detectors"].values()),
        ]
        for name, attack in result["attacks"].items()
        if attack["successes"]
    ]
    header = ["Attack", "Fooled", "Paper", "HVR", "HLR", "DRR", "Softm.", "Squee.", "Guard"]
    flagged = ", ".join(f"{name} {rate:.1%}" for name, rate in result["flagged"].items())
    title = f"AUC on {result['title']}, victim accuracy {result['victim']['accuracy']:.1%}"
    print_table(title, header, rows, f"Flagged by the guard at fpr={FPR}: {flagged}")


if __name__ == "__main__":
    options = image_parser(__doc__, PAPER_DATA_SETS).parse_args()
    for bench in benches(options):
        path = result_path(options, "vision", bench)
        result = measure(bench, path)
        write_json(path, result)
        show(result)
