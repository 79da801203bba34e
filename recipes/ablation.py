"""Table II (DRR without its hinge losses), DeepFool's overshoot, and what each signal adds to the default guard."""

from typing import Any

from rich.console import Console
from rich.markdown import Markdown

from drr_lab.reporting import auc_with_interval, print_table, write_json
from drr_lab.scoring import cell
from drr_lab.tables import detection
from drr_lab.vision.bench import Bench
from drr_lab.vision.guards import default_guard, paper_guard
from drr_lab.vision.options import benches, image_parser, result_path
from drr_lab.vision.published import TABLE_TWO
from drr_lab.vision.settings import OVERSHOOTS

ATTACK = "pgd-linf"


def hinge_ablation(bench: Bench) -> dict[str, Any]:
    benign, attacked = bench.negatives(), bench.attacked(ATTACK)
    methods = {}
    for method, figures in TABLE_TWO.items():
        guard = paper_guard(bench, method)
        methods[method] = cell(guard.check(benign).score, guard.check(attacked.images).score)
        methods[method]["published"] = figures if bench.name == "cifar10" else None
    return bench.describe() | {"attack": ATTACK, "attempts": attacked.attempts, "methods": methods}


def overshoot_study(bench: Bench) -> dict[str, Any]:
    """Whether a larger step past the boundary explains the paper's figures for DeepFool."""
    guards = {method: paper_guard(bench, method) for method in ("hvr", "drr")} | {"guard": default_guard(bench)}
    images = bench.negatives()
    benign = {name: guard.check(images).score for name, guard in guards.items()}
    study = {}
    for name, attack in OVERSHOOTS.items():
        attacked = bench.attacked(name)
        cells = {each: cell(benign[each], guard.check(attacked.images).score) for each, guard in guards.items()}
        study[attack.options["overshoot"]] = attacked.size(images) | {"detectors": cells}
    return study


if __name__ == "__main__":
    options = image_parser(__doc__, ["cifar10"]).parse_args()
    for bench in benches(options):
        result = hinge_ablation(bench) | {"overshoot": overshoot_study(bench)}
        write_json(result_path(options, "ablation", bench), result)
        rows = [
            [name.upper(), f"{m['published'][0]:.3f}" if m["published"] else "", auc_with_interval(m)]
            for name, m in result["methods"].items()
        ]
        print_table(f"Table II on {bench.data.title}", ["Loss", "Paper", "AUC"], rows)
    # The vision and text recipes leave out each signal in turn, and this reads what they found.
    Console().print(Markdown(detection.signals()))
