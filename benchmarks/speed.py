"""Time the default guards beside their bare victims, in one run, and write results/speed.json."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import image_speed
import text_speed
import torch

from drr_lab import reporting

_TIME_THE_IMPORT = "import time, torch; start = time.perf_counter(); import drr; print(time.perf_counter() - start)"


def import_time() -> dict[str, Any]:
    seconds = sorted(float(subprocess.check_output([sys.executable, "-c", _TIME_THE_IMPORT])) for _ in range(3))
    return {"seconds_beyond_torch": round(seconds[1], 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="text, pwws, image or import (default: all)")
    parser.add_argument("--sst2", help="a folder in place of the hub's data set")
    parser.add_argument("--ag-news", help="a folder in place of the hub's data set")
    parser.add_argument("--out", type=Path, default=Path("results") / "speed.json", help="parts not run are kept")
    options = parser.parse_args()
    parts: dict[str, Callable[[], dict[str, Any]]] = {
        "text": partial(text_speed.guard, options.sst2, options.ag_news),
        "pwws": partial(text_speed.pwws, options.sst2),
        "image": image_speed.guard,
        "import": import_time,
    }
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"unknown parts: {', '.join(unknown)}")
    report = json.loads(options.out.read_bytes()) if options.out.exists() else {}
    machine = {"hardware": reporting.hardware("cuda" if torch.cuda.is_available() else "cpu"), "cores": os.cpu_count()}
    for name in options.parts or parts:
        # A process each, so that one part's peak memory is not another's.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            report[name] = machine | process.submit(parts[name]).result()
        reporting.write_json(options.out, report)
        print(name, json.dumps(report[name], indent=1))


if __name__ == "__main__":
    main()
