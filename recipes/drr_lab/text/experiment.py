"""Table III of the paper: attack a victim, fit the detectors, and score them on the same rows."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console

from drr import Result
from drr.text import TextGuard, UniversalSentenceEncoder
from drr.text.attacks import Attempt
from drr_lab import reporting, scoring
from drr_lab.text import command, guards, measures, stored
from drr_lab.text.bench import ATTACKS, QUERY_BUDGET, Bench
from drr_lab.text.false_alarms import false_alarms


class Profile(NamedTuple):
    attacks: tuple[str, ...]
    methods: tuple[str, ...]


PROFILES = {
    "quick": Profile(("pwws",), ("drr",)),
    "cpu": Profile(("pwws", "genetic"), ("drr", "drr_best", "hvr", "hlr")),
    "paper": Profile(("pwws", "genetic_stock"), ("drr", "hvr", "hlr")),
}
PUBLISHED_AUC = {
    "sst2": {"pwws": 0.79, "genetic": 0.78, "genetic_stock": 0.78},
    "ag_news": {"pwws": 0.821, "genetic": 0.888, "genetic_stock": 0.888},
}
DETECTOR_TITLES = {
    "drr": "The paper's DRR",
    "drr_best": "DRR on mpnet",
    "hvr": "HVR",
    "hlr": "HLR",
    "max_softmax": "Max softmax",
    "guard": "Default guard",
}
STAND_INS = {
    "sample": "This is a sample of model-written reviews, not SST-2.",
    "embedder": "distiluse-base-multilingual-cased-v2, in 8 bits, stands in for the Universal Sentence Encoder.",
    "victim": "The victim is not the paper's.",
    "genetic": "Genetic uses neighbour lists for the counter-fitted vectors, and distilgpt2 for the 1B-word model.",
    "masked_lm": "The masked-LM attack uses all-MiniLM-L6-v2 for the sentence encoder, and no part-of-speech check.",
}


def main(name: str, profiles: Sequence[str], argv: Sequence[str] | None = None) -> None:
    """`name` is the data set's, and the first of `profiles` is the default."""
    options = _parse(name, profiles, argv)
    profile = PROFILES[options.profile]
    with command.explaining_errors():
        bench = command.open_bench(name, options, ready_made=options.profile == "quick")
        bench.afresh, bench.bfloat16, attempts = options.afresh, options.bfloat16, {}
        for attack, successes in _wanted(bench, options).items():
            attempts[attack] = bench.attempts(attack, options.split, successes)
            if options.store:
                stored.write(bench.stored_file(attack, options.split), attempts[attack])
        if options.only_attack:
            return
        view = UniversalSentenceEncoder() if options.profile == "paper" else guards.USE_STAND_IN
        with Console().status("Fitting, calibrating and scoring the detectors"):
            fitted = guards.build(bench, view, profile.methods)
            report, curves = _score(bench, options.split, fitted, attempts, options.thorough)

    applies = {
        "sample": bench.name == "sample",
        "embedder": options.profile != "paper",
        "victim": options.profile == "quick" or options.victim is not None,
        **dict.fromkeys(attempts, True),
    }
    report["stand_ins"] = [sentence for key, sentence in STAND_INS.items() if applies.get(key)]
    out = options.out or Path("runs", f"text_{bench.name}_{options.profile}.json")
    reporting.write_json(out, {"profile": options.profile, **report})
    reporting.plot_roc(out.with_suffix(".png"), curves)
    _print(report)
    print(f"Wrote {out} and {out.with_suffix('.png')}")


def _parse(name: str, profiles: Sequence[str], argv: Sequence[str] | None) -> argparse.Namespace:
    parser = command.parser(name, __doc__)
    parser.add_argument(
        "--profile",
        choices=profiles,
        help="cpu: the paper's victim and the stored attacks, with stand-ins for its large downloads. quick: a small "
        f"victim and PWWS. paper: no stand-ins. (default: {profiles[0]}, or quick for the sample)",
    )
    parser.add_argument("--attacks", nargs="+", choices=ATTACKS, help="in place of the profile's")
    parser.add_argument(
        "--successes",
        nargs="+",
        type=command.count,
        help="how many to collect, a number for each attack "
        "(default: those stored, or else PWWS 200, Genetic 100 and any other 150)",
    )
    parser.add_argument(
        "--thorough",
        action="store_true",
        help="also measure explanations, and false alarms on mistyped and natural text",
    )
    parser.add_argument("--afresh", action="store_true", help="do not use the attacks that the repository holds")
    parser.add_argument("--store", action="store_true", help="add this run's attacks to the repository, as word edits")
    parser.add_argument("--only-attack", action="store_true", help="stop before the detectors")
    parser.add_argument(
        "--bfloat16", action="store_true", help="search through a faster copy of the victim, and confirm each success"
    )
    options = parser.parse_args(argv)
    options.profile = options.profile or ("quick" if options.data == "sample" else profiles[0])
    attacks = options.attacks or PROFILES[options.profile].attacks
    if options.successes and len(options.successes) != len(attacks):
        parser.error(f"--successes takes a number for each attack: {', '.join(attacks)}.")
    return options


def _wanted(bench: Bench, options: argparse.Namespace) -> dict[str, int | None]:
    """The successes for each attack. Unless asked for more, the paper's victims get only what is stored for them."""
    attacks = options.attacks or PROFILES[options.profile].attacks
    if options.successes:
        return dict(zip(attacks, options.successes, strict=True))
    held = [attack for attack in attacks if bench.stored_file(attack, options.split).exists()]
    is_plain_run = options.profile == "cpu" and not (options.attacks or options.afresh)
    return dict.fromkeys(held if held and is_plain_run else attacks)


def _score(
    bench: Bench, split: str, fitted: Mapping[str, TextGuard], attempts: Mapping[str, list[Attempt]], thorough: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The report, and for each attack the scores behind each ROC curve."""
    rows, guard = bench.rows(split), fitted["guard"]
    benign = {name: each.check(rows.texts) for name, each in fitted.items()}
    cells, curves = {}, {}
    for attack, tried in attempts.items():
        won = measures.successes(tried)
        if not won:
            raise SystemExit(f"No {attack} attack succeeded on the {split} rows, so there is nothing to detect.")
        attacked = {name: each.check([attempt.perturbed for attempt in won]) for name, each in fitted.items()}
        scores = {name: (_scores(benign, name), _scores(attacked, name)) for name in (*fitted, "max_softmax")}
        scores = {name: scores[name] for name in DETECTOR_TITLES if name in scores}
        curves[attack] = {DETECTOR_TITLES[name]: pair for name, pair in scores.items()}
        cells[attack] = {
            **measures.effort(tried),
            "published": PUBLISHED_AUC.get(bench.name, {}).get(attack),
            "detectors": {name: scoring.cell(*pair) for name, pair in scores.items()},
            "flagged": round(float(attacked["guard"].adversarial.mean()), 4),
            "summed_auc": scoring.summed_auc(guard, benign["guard"], attacked["guard"]),
            "signals": scoring.signal_study(guard, benign["guard"], attacked["guard"]),
        }
        if thorough:
            cells[attack]["top_suspect_was_changed"] = measures.top_suspect_was_changed(guard, won)
    report = {
        **bench.describe(split),
        "victim_accuracy": round(float(np.mean(benign["guard"].label == rows.labels)), 4),
        "query_budget": QUERY_BUDGET,
        "fpr": guards.FPR,
        "false_alarms": false_alarms(guard, rows.texts, benign["guard"], thorough),
        "attacks": cells,
    }
    return report, curves


def _scores(results: Mapping[str, Result], detector: str) -> np.ndarray:
    return -results["guard"].confidence if detector == "max_softmax" else results[detector].score


def _print(report: Mapping[str, Any]) -> None:
    rows = []
    for attack, cell in report["attacks"].items():
        lines = [["As published", f"{cell['published']}", "", ""]] if cell["published"] else []
        for detector, scored in cell["detectors"].items():
            rates = (f"{scored[key]:.0%}" for key in ("tpr_at_10_fpr", "tpr_at_5_fpr"))
            lines.append([DETECTOR_TITLES[detector], reporting.auc_with_interval(scored), *rates])
        titles = [attack, f"{cell['successes']} of {cell['attempted']}", *[""] * len(lines)]
        rows += [[title, *line] for title, line in zip(titles, lines, strict=False)]
    alarms = ", ".join(f"{kind.replace('_', ' ')} {share:.1%}" for kind, share in report["false_alarms"].items())
    notes = [
        f"Victim: {report['victim']}, {report['victim_accuracy']:.1%} right on {report['rows']['benign']:,} texts.",
        f"Unattacked texts that the default guard flags at fpr={report['fpr']}: {alarms}.",
        *report["stand_ins"],
    ]
    header = ["Attack", "Detector", "AUC (95% interval)", "TPR at\n10% FPR", "TPR at\n5% FPR"]
    reporting.print_table(f"{report['data']}, {report['split']} rows", header, rows, "\n".join(notes))
