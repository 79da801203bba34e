"""Attack the text guard itself: how often is the victim fooled, and the text not flagged, within a budget?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from rich.progress import track

from drr import Guard
from drr.guard import judge_of
from drr.text.attacks import Attempt, attack
from drr_lab import reporting
from drr_lab.text import attempts, command, guards, measures
from drr_lab.text.bench import QUERY_BUDGET, Bench
from drr_lab.text.data import Rows

ATTACKERS = {
    "unguarded": "No guard",
    "unaware": "Ignores the guard",
    "verdict": "Sees the verdict",
    "score": "Sees the score",
}
SEARCHES = ("pwws", "wordnet_beam")
BUDGETS = (50, 100, 200, 500, 1000, QUERY_BUDGET)


def make_attempts(bench: Bench, guard: Guard, rows: Rows, search: str, attacker: str) -> list[Attempt]:
    """An attempt per row. An attacker who ignores the guard sends the texts that fooled the bare victim."""
    aware = attacker in ("verdict", "score")
    run = partial(
        attack,
        bench.victim,
        name=search,
        guard=guard if aware else None,
        sees_score=attacker == "score",
        query_budget=QUERY_BUDGET,
        at_once=bench.at_once,
    )
    # Attacks on one guard say nothing about the next, so their file is named after its calibration scores.
    target = f"{attacker}-{judge_of(guard).calibration.scores.mean():.4f}" if aware else "unguarded"
    path = bench.cache_file(search, target)
    made = attempts.resume(path, attempts.read(path), rows, run)
    return list(track(made, f"{search}: {ATTACKERS[attacker].lower()}", total=len(rows)))


def confirmed(guard: Guard, made: list[Attempt], guarded: bool) -> list[Attempt]:
    """A success counts only if the public `check` agrees that it is one."""
    result = guard.check([attempt.perturbed for attempt in made])
    stopped = (result.label == [attempt.label for attempt in made]) | (result.adversarial & guarded)
    return [
        replace(attempt, outcome="failed") if attempt.outcome == "succeeded" and was_stopped else attempt
        for attempt, was_stopped in zip(made, stopped, strict=True)
    ]


def success_by_budget(made: list[Attempt]) -> dict[str, Any]:
    """A search does not plan for its budget, so one run under the largest gives the rate for every smaller one."""
    summary = measures.effort(made)
    queries = [attempt.queries for attempt in measures.successes(made)]
    rates = {str(most): sum(used <= most for used in queries) / max(summary["attempted"], 1) for most in BUDGETS}
    return {**summary, "success_by_budget": {most: round(rate, 4) for most, rate in rates.items()}}


def main(argv: Sequence[str] | None = None) -> None:
    parser = command.parser("sst2", __doc__)
    parser.add_argument("--texts", type=command.count, default=200, help="how many to attack (default: 200)")
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=SEARCHES, help="default: both")
    parser.add_argument("--wordnet", action="store_true", help="attack a guard that has wordnet=True")
    options = parser.parse_args(argv)
    with command.explaining_errors():
        bench = command.open_bench("sst2", options, ready_made=True)
        guard = guards.default_guard(bench, options.wordnet)
        rows = bench.rows(options.split)[: options.texts]
        cells: dict[str, dict[str, Any]] = {search: {} for search in options.searches}
        for search, attacker in product(cells, ATTACKERS):
            made = make_attempts(bench, guard, rows, search, attacker)
            cells[search][attacker] = success_by_budget(confirmed(guard, made, guarded=attacker != "unguarded"))

    out = options.out or Path("runs", f"adaptive_text{'_wordnet' if options.wordnet else ''}.json")
    guard_settings = {"fpr": guards.FPR, "wordnet": options.wordnet}
    reporting.write_json(out, {**bench.describe(options.split), **guard_settings, "searches": cells})
    reporting.print_table(
        f"Fooled and not flagged at fpr={guards.FPR}, by query budget ({bench.name}, {bench.victim_name})",
        ["Search", "Attacker", *map(str, BUDGETS)],
        (
            [search, ATTACKERS[attacker], *(f"{rate:.0%}" for rate in cell["success_by_budget"].values())]
            for search, by_attacker in cells.items()
            for attacker, cell in by_attacker.items()
        ),
        "Every attacker sees the victim's probabilities. Nothing checks that the swaps keep the meaning.",
    )
    print(f"Wrote {out}")


if __name__ == "__main__":
    main()
