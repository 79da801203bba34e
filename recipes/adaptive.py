"""The paper's Fig. 5: its weighted attack (Eq. 14) on its three detectors."""

from typing import Any

from torch import Tensor

from drr.evaluation.metrics import auc
from drr.vision import ImageGuard
from drr.vision.adaptive import weighted_pgd
from drr_lab.reporting import print_table, write_json
from drr_lab.vision.bench import Bench
from drr_lab.vision.figures import plot_weighted_attack
from drr_lab.vision.guards import FPR, autoencoder_of, paper_guard
from drr_lab.vision.options import benches, image_parser, result_path

ALPHAS = (0.01, 0.1, 1, 10, 100)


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


def share(flags: Any) -> float:
    return round(float(flags.sum()) / len(flags), 4)


if __name__ == "__main__":
    parser = image_parser(__doc__, ["mnist", "svhn"])
    parser.add_argument("--images", type=int, default=50, help="how many correctly classified test images to attack")
    options = parser.parse_args()
    for bench in benches(options):
        path, correct = result_path(options, "adaptive_vision", bench), bench.correct("test")
        images, labels = (column[correct][: options.images].to(bench.device) for column in bench.rows("test"))
        sweeps = {m: weighted_sweep(bench, paper_guard(bench, m), images, labels) for m in ("hvr", "hlr", "drr")}
        write_json(path, bench.describe() | {"images": len(images), "fpr": FPR, "weighted": sweeps})
        plot_weighted_attack(path.with_suffix(".png"), bench.data.title, sweeps)
        rows = [[m.upper(), *(f"{p['fooled_and_unflagged']:.0%}" for p in sweep)] for m, sweep in sweeps.items()]
        print_table(f"{bench.data.title}: fooled and unflagged by Eq. 14", ["alpha", *map(str, ALPHAS)], rows)
