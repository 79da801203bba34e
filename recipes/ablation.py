"""Table II (DRR without its hinge losses), then what each signal adds to the default guard on every data set."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from lab.reporting import auc_with_interval, print_table, write_json
from lab.scoring import cell
from lab.vision.bench import Bench
from lab.vision.guards import paper_guard
from lab.vision.options import benches, image_parser, result_path
from lab.vision.published import TABLE_TWO

ATTACK = "pgd-linf"


def hinge_ablation(bench: Bench) -> dict[str, Any]:
    benign, attacked = bench.negatives(), bench.attacked(ATTACK)
    methods = {}
    for method, figures in TABLE_TWO.items():
        guard = paper_guard(bench, method)
        methods[method] = cell(guard.check(benign).score, guard.check(attacked.images).score)
        methods[method]["published"] = figures if bench.name == "cifar10" else None
    return bench.describe() | {"attack": ATTACK, "attempts": attacked.attempts, "methods": methods}


def signal_rows(folder: Path) -> Iterator[list[str]]:
    """Read the leave-one-out studies that the vision and text recipes have written."""
    for path in sorted([*folder.glob("vision_*.json"), *folder.glob("text_*.json")]):
        attacks = [attack for attack in json.loads(path.read_text()).get("attacks", {}).values() if "signals" in attack]
        for signal in attacks[0]["signals"] if attacks else ():
            studies = [attack["signals"][signal] for attack in attacks]
            gains = [attack["detectors"]["guard"]["auc"] - attack["signals"][signal]["without"] for attack in attacks]
            alone, without = (f"{mean(study[key] for study in studies):.3f}" for key in ("alone", "without"))
            yield [path.stem, signal, alone, without, f"{mean(gains):+.3f}", f"{max(gains):+.3f}"]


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
    header = ["Results", "Signal", "Alone", "Without", "Mean gain", "Best gain"]
    print_table("The default guard's signals: AUC over all attacks", header, signal_rows(options.out))
