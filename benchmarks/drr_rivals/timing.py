"""Comparing the speed of things on a machine whose own speed drifts."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

Way = Callable[[Any], Any]

# A child inherits the peak memory of its parent, so a small process stands between.
_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def process(arguments: Sequence[Any]) -> tuple[float, float]:
    """The seconds and the peak MiB of a new Python process with these arguments."""
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", _MEASURED, sys.executable, *arguments]))
    return time.perf_counter() - start, peak / 2**20


def compare(bare: Sequence[Way], others: Mapping[str, Way], batches: Sequence[Any]) -> dict[str, Any]:
    """Each takes its turn on each batch, the first being a warm-up. Ratios are to the quickest of the `bare` ways."""
    ways = [*bare, *others.values()]
    times = np.array([[seconds(partial(way, batch)) for way in ways] for batch in batches])[1:].T
    best = min(times[: len(bare)], key=np.sum)
    named = {"bare": best, **dict(zip(others, times[len(bare) :], strict=True))}
    return {"batches": len(best), "batch_size": len(batches[0])} | {
        name: {
            "times_bare": round(float(taken.sum() / best.sum()), 2),
            **{f"p{rank}_ms": round(1000 * float(np.percentile(taken, rank)), 1) for rank in (50, 95, 99)},
        }
        for name, taken in named.items()
    }
