"""Attack image guards with full knowledge of them: the paper's Fig. 5, then Selective and Orthogonal PGD."""

from typing import Any

import torch
from torch import Tensor

from drr.evaluation.metrics import auc
from drr.vision import ImageGuard
from drr.vision.adaptive import evade, weighted_pgd
from drr.vision.attacks import Attack
from drr_lab.reporting import print_table, write_json
from drr_lab.vision.bench import Bench
from drr_lab.vision.figures import plot_weighted_attack
from drr_lab.vision.guards import FPR, autoencoder_of, default_guard, paper_guard
from drr_lab.vision.options import benches, image_parser, result_path

ALPHAS = (0.01, 0.1, 1, 10, 100)
BUDGETS = {"2/255": 2 / 255, "8/255": 8 / 255, "unbounded": 1.0}


def weighted_sweep(bench: Bench, guard: ImageGuard, images: Tensor, labels: Tensor) -> list[dict[str, Any]]:
    """Eq. 14 for each alpha, at the budget of Table I."""
    budget = bench.data.budgets[-1]
    benign = guard.check(bench.negatives()).score

    def error(views: Tensor, logits: Tensor) -> Tensor:
        return autoencoder_of(guard).errors(views, logits - logits.mean(1, keepdim=True))[:, 0]

    sweep = []
    for alpha in ALPHAS:
        result = guard.check(weighted_pgd(bench.victim, error, images, labels, budget, alpha))
        fooled = result.label != labels.cpu().numpy()
        sweep.append(
            {
                "alpha": alpha,
                "accuracy": share(~fooled),
                "auc": round(auc(benign, result.score[fooled]), 4) if fooled.any() else None,
                "fooled_and_unflagged": share(fooled & ~result.adversarial),
            }
        )
    return sweep


def evasion(bench: Bench, images: Tensor, labels: Tensor, steps: int) -> dict[str, dict[str, Any]]:
    """The share fooled and unflagged. Each run starts afresh, so the short one and the budgets check the attack."""
    guards = {"drr": paper_guard(bench, "drr"), "guard": default_guard(bench)}
    rates: dict[str, dict[str, Any]] = {target: {} for target in guards}
    for name, budget in BUDGETS.items():
        plain, fooled = Attack("pgd-linf", budget)(bench.victim, images, labels)
        for target, guard in guards.items():
            selective, orthogonal = (evade(guard, images, labels, budget, steps, flag)[1] for flag in (False, True))
            rates[target][name] = {
                "unguarded": share(fooled),
                "plain_pgd": share(fooled.cpu().numpy() & ~guard.check(plain).adversarial),
                "selective_short": share(evade(guard, images, labels, budget, steps // 10)[1]),
                "selective": share(selective),
                "orthogonal": share(orthogonal),
                "either": share(selective | orthogonal),
            }
    return rates


def share(flags: Any) -> float:
    return round(float(flags.sum()) / len(flags), 4)


if __name__ == "__main__":
    parser = image_parser(__doc__, ["mnist", "svhn", "cifar10"])
    parser.add_argument("--images", type=int, default=200, help="how many correctly classified test images to attack")
    parser.add_argument("--steps", type=int, default=100, help="of Selective and Orthogonal PGD")
    options = parser.parse_args()
    for bench in benches(options):
        torch.manual_seed(0)
        path = result_path(options, "adaptive_vision", bench)
        correct = bench.correct("test")
        images, labels = (column[correct][: options.images].to(bench.device) for column in bench.rows("test"))
        result = bench.describe() | {"images": len(images), "fpr": FPR}
        if not bench.name.startswith("cifar"):
            sweeps = {m: weighted_sweep(bench, paper_guard(bench, m), images, labels) for m in ("hvr", "hlr", "drr")}
            result["weighted"] = sweeps
            plot_weighted_attack(path.with_suffix(".png"), bench.data.title, sweeps)
            rows = [[m.upper(), *(f"{p['fooled_and_unflagged']:.0%}" for p in sweep)] for m, sweep in sweeps.items()]
            print_table(f"{bench.data.title}: fooled and unflagged by Eq. 14", ["alpha", *map(str, ALPHAS)], rows)
        if bench.name not in ("mnist", "svhn"):
            rates = evasion(bench, images, labels, options.steps)
            result |= {"steps": options.steps, "short_steps": options.steps // 10, "evasion": rates}
            header = ["Against", "Budget", "No guard", "Plain PGD", "Short run", "Selective", "Orthogonal", "Either"]
            rows = [[g, b, *(f"{rate:.0%}" for rate in rates[g][b].values())] for g in rates for b in BUDGETS]
            print_table(f"{bench.data.title}: fooled and unflagged", header, rows)
        write_json(path, result)
