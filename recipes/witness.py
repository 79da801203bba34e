"""Attack image guards with full knowledge of them, with and without a witness."""

from typing import Any

import torch
from torch import Tensor

from drr import Guard
from drr.core.decision import Exclusive
from drr.evaluation.metrics import auc
from drr.guard import judge_of
from drr.vision.adaptive import evade, lure
from drr.vision.attacks import square
from drr_lab import scoring
from drr_lab.reporting import print_table, write_json
from drr_lab.vision.bench import Bench
from drr_lab.vision.guards import FPR, default_guard, witnessed_guard
from drr_lab.vision.options import benches, image_parser, result_path

BUDGETS = {"mnist": 0.15, "sample": 0.1}
FIT_ROWS = {"mnist": 8000, "sample": 200}  # All of them for the other data sets.
SQUARE_QUERIES, SECOND_GUARDS_ROWS = 500, 4000


def white_box(guard: Guard, images: Tensor, labels: Tensor, wrong: Tensor, budget: float, steps: int) -> dict[str, Any]:
    """`wrong` has a row of all wrong classes for each image, in random order. The first is the one chosen beforehand.

    What passes the guard passes its witness, which costs far less to attack. So the whole guard is attacked only with
    the classes that the witness alone can be brought to back.
    """
    leads, backed = lure(guard, images.repeat_interleave(wrong.shape[1], 0), wrong.flatten(), budget, steps // 2)
    leads, backed = leads.view_as(wrong), backed.view_as(wrong)
    won = torch.zeros(len(images), dtype=torch.bool)

    def attack(columns: Tensor) -> None:
        (rows,) = torch.where(backed.gather(1, columns[:, None])[:, 0] & ~won)
        won[rows] = evade(guard, images[rows], labels[rows], budget, wrong[rows, columns[rows]], steps=steps)[1]

    attack(torch.zeros(len(images), dtype=torch.long))
    chosen = share(won)
    for columns in leads.argsort(1, descending=True).T:
        attack(columns)
    return {"any": share(won), "chosen": chosen, "any_bound": share(backed.any(1)), "chosen_bound": share(backed[:, 0])}


def weaker_attacks(bench: Bench, guard: Guard, images: Tensor, labels: Tensor, budget: float, steps: int) -> Any:
    """If either beat the white-box attack, the guard would only be hiding its gradients."""

    def passes(attacked: Tensor, rows: Tensor | slice = slice(None)) -> tuple[Tensor, Tensor]:
        result = guard.check(attacked)
        fooled = torch.from_numpy(result.label) != labels[rows]
        return fooled & torch.from_numpy(~result.adversarial), torch.from_numpy(result.score).float()

    def to_go(attacked: Tensor, rows: Tensor) -> Tensor:
        """First the victim's lead, then the guard's score."""
        values = 1000 + Exclusive().lead(bench.logits(attacked), labels[rows])
        if (fooled := values < 1000).any():
            passed, scores = passes(attacked[fooled], rows[fooled])
            values[fooled] = scores.clamp(0, 999).where(~passed, -1.0)
        return values

    second = witnessed_guard(bench, budget, slice(-SECOND_GUARDS_ROWS, None))
    return {
        "square": share(passes(square(to_go, images, budget, SQUARE_QUERIES))[0]),
        "carried_over": share(passes(evade(second, images, labels, budget, steps=steps, restarts=0)[0])[0]),
    }


def ordinary_aucs(bench: Bench, guard: Guard) -> dict[str, float]:
    """The mean over the attacks of `vision.py`, with the witness and with the same guard's other signals alone."""
    benign = guard.check(bench.negatives())
    attacked = [guard.check(images) for name in bench.data.attacks if len(images := bench.attacked(name).images)]
    pairs = torch.tensor([[auc(benign.score, one.score), scoring.summed_auc(guard, benign, one)] for one in attacked])
    means = (round(value, 4) for value in pairs.mean(0).tolist())
    return dict(zip(("with", "without"), means, strict=True)) | {"false_alarms": share(benign.adversarial)}


def share(flags: Any) -> float:
    return round(float(flags.sum()) / len(flags), 4)


if __name__ == "__main__":
    parser = image_parser(__doc__, ["mnist", "svhn", "cifar10"])
    parser.add_argument("--images", type=int, default=100, help="how many correctly classified test images to attack")
    parser.add_argument("--steps", type=int, default=200, help="of each attack on the whole guard")
    parser.add_argument("--weaker", type=int, default=0, help="also try a black-box and a transfer attack, on so many")
    options = parser.parse_args()
    for bench in benches(options):
        budget = BUDGETS.get(bench.name, 8 / 255)
        plain, guard = default_guard(bench), witnessed_guard(bench, budget, slice(FIT_ROWS.get(bench.name)))
        images, labels = (column[bench.correct("test")][: options.images] for column in bench.rows("test"))
        torch.manual_seed(0)
        classes = judge_of(guard).detector.score_format.classes
        wrong = (labels[:, None] + 1 + torch.rand(len(labels), classes - 1).argsort(1)) % classes
        rates = {
            "guard": {
                name: share(evade(plain, images, labels, budget, targets, steps=options.steps, restarts=0)[1])
                for name, targets in (("any", None), ("chosen", wrong[:, 0]))
            },
            "witness": white_box(guard, images, labels, wrong, budget, options.steps),
        }
        result = {"images": len(images), "budget": budget, "steps": options.steps, "fpr": FPR, **rates}
        if some := options.weaker:
            weaker = weaker_attacks(bench, guard, images[:some], labels[:some], budget, options.steps)
            result["weaker"] = {"images": len(images[:some]), **weaker}
        write_json(
            result_path(options, "witness", bench), bench.describe() | result | {"auc": ordinary_aucs(bench, guard)}
        )
        rows = ([name, f"{rate['any']:.0%}", f"{rate['chosen']:.0%}"] for name, rate in rates.items())
        print_table(f"{bench.data.title}: fooled and unflagged", ["With", "Any wrong class", "A chosen one"], rows)
