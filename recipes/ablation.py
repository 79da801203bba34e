"""Table II (DRR without its hinge losses), and what each signal adds to the default guard."""

from typing import Any

from rich.console import Console
from rich.markdown import Markdown

from drr_lab.reporting import auc_with_interval, print_table, write_json
from drr_lab.scoring import cell
from drr_lab.tables import detection
from drr_lab.vision.bench import Bench
from drr_lab.vision.guards import paper_guard
from drr_lab.vision.options import benches, image_parser, result_path
from drr_lab.vision.published import TABLE_TWO

ATTACK = "pgd-linf"


def hinge_ablation(bench: Bench) -> dict[str, Any]:
    benign, attacked = bench.negatives(), bench.attacked(ATTACK)
    methods = {}
    for method, figures in TABLE_TWO.items():
        guard = paper_guard(bench, method)
        methods[method] = cell(guard.check(benign).score, guard.check(attacked.images).score)
        methods[method]["published"] = figures if bench.name == "cifar10" else None
    return bench.describe() | {"attack": ATTACK, "attempts": attacked.attempts, "methods": methods}


if __name__ == "__main__":
    options = image_parser(__doc__, ["cifar10"]).parse_args()
    for bench in benches(options):
        result = hinge_ablation(bench)
        write_json(result_path(options, "ablation", bench), result)
        rows = [
            [name.upper(), f"{m['published'][0]:.3f}" if m["published"] else "", auc_with_interval(m)]
            for name, m in result["methods"].items()
        ]
        print_table(f"Table II on {bench.data.title}", ["Loss", "Paper", "AUC"], rows)
    # The vision and text recipes leave out each signal in turn, and this reads what they found.
    Console().print(Markdown(detection.signals()))
