"""Time the default guards beside their bare victims, in one run, and write results/speed.json."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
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
    parts: dict[str, Callable[[Path | None], dict[str, Any]]] = {
        **{name: getattr(text_speed, name) for name in ("reviews", "avx2", "news", "tweets", "light")},
        "resnet": lambda _: image_speed.guard("timm/resnet50.a1_in1k"),
        "vit": lambda _: image_speed.guard("google/vit-base-patch16-224"),
        "audit": text_speed.audit,
        "pwws": text_speed.pwws,
        "import": lambda _: import_time(),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)} (default: all)")
    parser.add_argument("--data", type=Path, help="instead of the hub: a folder that holds a data set per name")
    parser.add_argument("--out", type=Path, default=Path("results") / "speed.json", help="parts not run are kept")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"unknown parts: {', '.join(unknown)}")
    machine = {"hardware": reporting.hardware("cuda" if torch.cuda.is_available() else "cpu"), "cores": os.cpu_count()}
    report = json.loads(options.out.read_bytes()) if options.out.exists() else {}
    for name in options.parts or parts:
        report[name] = machine | parts[name](options.data) | {"made_by": reporting.MADE_BY}
        print(name, json.dumps(report[name], indent=1), flush=True)
    reporting.write_json(options.out, report)  # Only now, so that a stopped run is not taken for a whole one.


if __name__ == "__main__":
    main()
