"""Attack a guard behind `drr.Monitor`, and count how much ordinary traffic the monitor takes for an attack."""

import argparse
import json
from pathlib import Path

from drr_lab.probing import images, text, traffic
from drr_lab.reporting import write_json
from drr_lab.text import bench as text_bench
from drr_lab.vision.bench import Bench

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["traffic", "text", "images"])
    parser.add_argument("--data", type=Path, help="instead of the hub: a folder that holds a data set per name")
    parser.add_argument("--attempts", type=int, default=30, help="inputs to attack (default: %(default)s)")
    parser.add_argument("--out", type=Path, default=Path("runs"), help="folder for the JSON (default: runs)")
    options = parser.parse_args()
    if options.part == "traffic":
        cells = traffic.measure(options.data)
    elif options.part == "text":
        bench = text_bench.Bench.open("sst2", options.data and str(options.data / "sst2"), text_bench.READY_MADE_VICTIM)
        cells = text.measure(bench, options.attempts)
    else:
        cells = images.measure(
            Bench("cifar10", source=options.data and str(options.data / "cifar10")), options.attempts
        )
    write_json(options.out / f"probing_{options.part}.json", {"cells": cells})
    print(json.dumps(cells, indent=1))
