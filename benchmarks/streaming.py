"""The time and peak memory of `drr scan`, start-up included, on some rows and on ten times as many.

A real guard's models would hide a leak in a reader or writer, so each of those is also run on far more rows with a
victim that costs nothing.
"""

import tempfile
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from deployment import SENTENCES, parser, saved_guard, write_result

from drr.cli.opening import open_victim
from drr.core.streams import chunks
from drr.data import open_table
from drr.data.writers import write_rows
from drr.signals import Margin
from drr.text import TextGuard
from drr_rivals.timing import process

FORMAT_PAIRS = (("csv", "csv"), ("jsonl", "parquet"), ("parquet", "jsonl"))

_FREE_VICTIM = "def victim(texts):\n    return [[0.0, len(text) % 7 - 3.5] for text in texts]\n"


def scan(guard: list[str], count: int, source: Path, out: Path) -> dict[str, float]:
    rows = ({"id": number, "text": text} for number, text in enumerate(islice(cycle(SENTENCES), count)))
    write_rows(source, chunks(rows, 10_000), pa.schema({"id": pa.int64(), "text": pa.string()}), pa.schema([]))
    seconds, peak = process(["-m", "drr", "scan", *guard, source, "-o", out])
    if (written := sum(1 for _ in open_table(out).rows)) != count:
        raise SystemExit(f"The scan wrote {written} rows of {count}.")
    return {"rows": count, "seconds": round(seconds, 2), "peak_mib": round(peak, 1)}


def tenfold(name: str, guard: list[str], count: int, formats: tuple[str, str], scratch: Path) -> dict[str, Any]:
    files = scratch / f"in.{formats[0]}", scratch / f"out.{formats[1]}"
    few, many = (scan(guard, rows, *files) for rows in (count, 10 * count))
    return {
        "guard": name,
        "input": formats[0],
        "output": formats[1],
        "few": few,
        "many": many,
        "time_ratio": round(many["seconds"] / few["seconds"], 2),
        "memory_ratio": round(many["peak_mib"] / few["peak_mib"], 3),
    }


def free_guard(scratch: Path) -> list[str]:
    (scratch / "free.py").write_text(_FREE_VICTIM)
    guard = TextGuard(open_victim(victim := f"{scratch / 'free.py'}:victim"), [Margin()])
    guard.fit(SENTENCES[:400]).calibrate(SENTENCES[400:]).save(scratch / "free")
    return [str(scratch / "free"), "--victim", victim]


def main() -> None:
    options = parser("streaming", __doc__)
    options.add_argument("--rows", type=int, default=256, help="the smaller count for the real guard")
    options.add_argument("--free-rows", type=int, default=20_000, help="the smaller count for the free victim")
    chosen = options.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        real, free = saved_guard(chosen, scratch), free_guard(scratch)
        runs = [tenfold("real", [str(real)], chosen.rows, ("csv", "jsonl"), scratch)]
        runs += [tenfold("free victim, margin only", free, chosen.free_rows, pair, scratch) for pair in FORMAT_PAIRS]
        write_result(chosen.out, real, {"runs": runs})


if __name__ == "__main__":
    main()
