"""`drr serve` under 16 clients, beside the library's batch throughput with the same guard and threads.

Each client sends one text per request and waits for the answer. The clients share the server's cores.
"""

import http.client
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import cycle, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from deployment import SENTENCES, parser, saved_guard, write_result

import drr
from drr.core.streams import chunks

CLIENTS = 16
LIBRARY_BATCH = 64
ROUNDS = 3
_VERDICT = itemgetter("label", "adversarial", "repaired")


@contextmanager
def server(guard: Path) -> Iterator[int]:
    command = [sys.executable, "-m", "drr", "serve", str(guard), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            for line in process.stderr:
                if address := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                    threading.Thread(target=sys.stderr.writelines, args=[process.stderr], daemon=True).start()
                    yield int(address[1])
                    return
                sys.stderr.write(line)
            raise SystemExit("The server did not start.")
        finally:
            process.terminate()


def ask(port: int, texts: Sequence[str]) -> tuple[float, list[float], list[Any]]:
    """The seconds in all, those of each request, and each answer, or None where there was none."""
    own = threading.local()

    def request(text: str) -> tuple[float, Any]:
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        started = time.perf_counter()
        try:
            own.connection.request("POST", "/check", json.dumps({"inputs": [text]}).encode())
            response = own.connection.getresponse()
            body = response.read()
            answer = _VERDICT(json.loads(body)["results"][0]) if response.status == 200 else None
        except (OSError, http.client.HTTPException):
            own.connection.close()
            answer = None
        return time.perf_counter() - started, answer

    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        latencies, answers = zip(*clients.map(request, texts), strict=True)
    return time.perf_counter() - started, list(latencies), list(answers)


def check(guard: drr.Guard, texts: Sequence[str]) -> tuple[float, list[Any]]:
    started = time.perf_counter()
    results = [guard.check(batch) for batch in chunks(texts, LIBRARY_BATCH)]
    seconds, result = time.perf_counter() - started, drr.Result.join(results)
    rows = zip(result.label.tolist(), result.adversarial.tolist(), result.repaired.tolist(), strict=True)
    return seconds, list(rows)


def measure(guard: drr.Guard, port: int, per_round: int, requests: int) -> dict[str, Any]:
    check(guard, SENTENCES[:CLIENTS])
    ask(port, SENTENCES[:CLIENTS])
    library, served, latencies, answers, expected = [], [], [], [], []
    # In turns, so that a change in the machine's load falls on both.
    for texts in chunks(islice(cycle(SENTENCES), ROUNDS * per_round), per_round):
        seconds, verdicts = check(guard, texts)
        library.append(seconds)
        expected += verdicts
        seconds, waits, replies = ask(port, texts)
        served.append(seconds)
        latencies += waits
        answers += replies

    # The remaining requests only test for loss, so one word each will do.
    timed = len(answers)
    if (remaining := requests - timed) > 0:
        openings = [text.split()[0] for text in SENTENCES[:200]]
        expected += islice(cycle(check(guard, openings)[1]), remaining)
        answers += ask(port, list(islice(cycle(openings), remaining)))[2]
    return {
        "clients": CLIENTS,
        "library_batch": LIBRARY_BATCH,
        "timed_requests": timed,
        "library_texts_per_second": round(timed / sum(library), 1),
        "server_texts_per_second": round(timed / sum(served), 1),
        "throughput_share": round(sum(library) / sum(served), 3),
        "throughput_share_by_round": np.divide(library, served).round(3).tolist(),
        "latency_ms": {f"p{level}": round(1000 * np.percentile(latencies, level)) for level in (50, 95, 99)},
        "requests": len(answers),
        "one_word_requests": len(answers) - timed,
        "lost_requests": answers.count(None),
        "answers_unlike_the_library": sum(got not in (None, due) for got, due in zip(answers, expected, strict=True)),
    }


def beside_the_largest(port: int) -> dict[str, float]:
    """How long short requests take while the server works on 256 texts of 1,950 characters, or on five of 100,000."""
    prose, waits = " ".join(SENTENCES) * 8, {}
    for count, length in ((256, 1950), (5, 100_000)):
        texts = [prose[start * length :][:length] for start in range(count)]
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as large:
            large.request("POST", "/check", json.dumps({"inputs": texts}).encode())
            seconds = []
            for text in SENTENCES[:25]:
                time.sleep(0.5)
                seconds += ask(port, [text])[1]
        waits[f"{count} x {length}"] = round(max(seconds), 2)
    return waits


def main() -> None:
    options = parser("serving", __doc__)
    options.add_argument("--per-round", type=int, default=192, help=f"timed sentences in each of {ROUNDS} rounds")
    options.add_argument("--requests", type=int, default=5000, help="in all")
    chosen = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = saved_guard(chosen, Path(scratch))
        with server(folder) as port:
            figures = measure(drr.load(folder), port, chosen.per_round, chosen.requests)
            figures["longest_wait_seconds"] = beside_the_largest(port)
        write_result(chosen.out, folder, figures)


if __name__ == "__main__":
    main()
