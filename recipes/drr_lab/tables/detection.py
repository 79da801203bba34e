"""How well attacks are detected, and how often benign inputs are flagged."""

from collections.abc import Iterator, Mapping
from statistics import mean
from typing import Any

from drr_lab.reporting import auc_with_interval
from drr_lab.tables.markdown import (
    ATTACK_TITLES,
    NOT_MEASURED,
    PHOTOGRAPH_RESULTS,
    TEXT_RESULTS,
    VISION_RESULTS,
    measured,
    percent,
    rates,
    read,
    table,
)

_BASELINES = ("max_softmax", "feature_squeezing")
_HARMLESS_COLUMNS = ("Flagged: as they are", "noise of 4/255", "JPEG 90", "10% brighter", "noise of 12/255")
_GUARD_COLUMNS = ["Default guard (95% interval)", "Its TPR at 10% / 5% FPR"]


def text() -> str:
    rows = []
    for title, result in measured(TEXT_RESULTS).items():
        for name, attack in _scored(result):
            others = _aucs(attack, "drr", "hvr", "hlr", "max_softmax")
            fooled = f"{attack['successes']} of {attack['attempted']}"
            rows.append([title, ATTACK_TITLES[name], fooled, attack["published"] or "", *others, *_guard(attack)])
    header = ["Data, victim", "Attack", "Successes", "Paper", "DRR", "HVR", "HLR", "Max softmax", *_GUARD_COLUMNS]
    return table(header, rows)


def decisive() -> str:
    results = measured({"decisive_sst2": "SST-2, DistilBERT", "decisive_ag_news": "AG News, MiniLM"})
    rows = (
        [
            title,
            ATTACK_TITLES[name],
            attack["successes"],
            f"{attack['summed_auc']:.3f}",
            *_guard(attack),
            percent(result["false_alarms"]["all"]),
        ]
        for title, result in results.items()
        for name, attack in _scored(result)
    )
    return table(["Data, victim", "Attack", "Successes", "Summed signals alone", *_GUARD_COLUMNS, "False alarms"], rows)


def text_false_alarms() -> str:
    kinds = ("all", "shortest_third", "middle_third", "longest_third", "one_typo", "natural_writing")
    rows = (
        [
            title,
            percent(result["victim_accuracy"]),
            " / ".join(f"{count:,}" for count in result["rows"].values()),
            *(percent(result["false_alarms"].get(kind)) for kind in kinds),
        ]
        for title, result in measured(TEXT_RESULTS).items()
    )
    flagged = [f"Flagged: {kinds[0]}", *(kind.replace("_", " ") for kind in kinds[1:])]
    return table(["Data, victim", "Accuracy", "Fit / calibration / test rows", *flagged], rows)


def suspects() -> str:
    rows = (
        [title, ATTACK_TITLES[name], f"{attack['top_suspect_was_changed']:.0%}"]
        for title, result in measured(TEXT_RESULTS).items()
        for name, attack in _scored(result)
        if "top_suspect_was_changed" in attack
    )
    return table(["Data, victim", "Attack", "Top suspect is a changed word"], rows)


def images() -> str:
    rows = []
    for title, result in measured(VISION_RESULTS).items():
        for name, attack in _scored(result):
            paper = attack["published"] or {}
            versus = [
                ours + (f" [{paper[method][0]:.3f}]" if paper else "")
                for method in ("hvr", "hlr", "drr")
                for ours in _aucs(attack, method)
            ]
            size = f"{attack['median_l2']:.2f} / {attack['median_linf']:.3f}"
            fooled = f"{attack['successes']} of {attack['attempts']}"
            rows.append([title, name, fooled, size, *versus, *_aucs(attack, *_BASELINES), *_guard(attack)])
    methods = ["HVR [paper]", "HLR [paper]", "DRR [paper]", "Max softmax", "Feature squeezing"]
    return table(["Data", "Attack", "Successes", "Median L2 / L-inf", *methods, *_GUARD_COLUMNS], rows)


def image_false_alarms() -> str:
    rows = (
        [
            title,
            f"{result['victim']['accuracy']:.1%} [{result['published_accuracy']:.1%}]",
            f"{result['fitting_rows']:,} / {result['rows']['calibration']:,} / {result['rows']['test']:,}",
            *map(percent, result["flagged"].values()),
        ]
        for title, result in measured(VISION_RESULTS).items()
    )
    return table(["Data", "Accuracy [paper]", "Fit / calibration / test rows", *_HARMLESS_COLUMNS], rows)


def hinges() -> str:
    methods = read("ablation_cifar10").get("methods", {})
    rows = [
        [name.upper(), "{:.3f} / {:.0%}".format(*cell["published"]), auc_with_interval(cell), rates(cell)]
        for name, cell in methods.items()
    ]
    return table(["Loss", "Paper: AUC / TPR at 10%", "AUC", "TPR at 10% / 5% FPR"], rows or [[NOT_MEASURED]])


def overshoot() -> str:
    usual = read("vision_cifar10")["attacks"]["deepfool-l2"]
    rows = (
        [size, each["detectors"]["drr"]["attacks"], f"{each['median_l2']:.2f}", *_aucs(each, "hvr", "drr", "guard")]
        for size, each in ({"0.02": usual} | read("ablation_cifar10")["overshoot"]).items()
    )
    return table(["Overshoot", "Successes", "Median L2", "HVR", "DRR", "Default guard"], rows)


def photographs() -> str:
    rows = (
        [title, name, f"{attack['successes']} of {attack['attempts']}", *_aucs(attack, *_BASELINES), *_guard(attack)]
        for title, result in measured(PHOTOGRAPH_RESULTS).items()
        for name, attack in _scored(result)
    )
    return table(["Victim", "Attack", "Successes", "Max softmax", "Feature squeezing", *_GUARD_COLUMNS], rows)


def photograph_false_alarms() -> str:
    rows = (
        [title, *map(percent, [result["victim"]["accuracy"], *result["flagged"].values()])]
        for title, result in measured(PHOTOGRAPH_RESULTS).items()
    )
    return table(["Victim", "Accuracy", *_HARMLESS_COLUMNS], rows)


def signals() -> str:
    rows = []
    for title, result in measured(TEXT_RESULTS | VISION_RESULTS).items():
        attacks = [attack for _, attack in _scored(result)]
        for name in attacks[0]["signals"]:
            alone, share = (mean(attack["signals"][name][key] for attack in attacks) for key in ("alone", "share"))
            gains = [attack["detectors"]["guard"]["auc"] - attack["signals"][name]["without"] for attack in attacks]
            rows.append(
                [title, f"`{name}`", f"{alone:.3f}", f"{mean(gains):+.3f}", f"{max(gains):+.3f}", f"{share:.0%}"]
            )
    return table(["Data", "Signal", "AUC alone", "Mean gain", "Largest gain", "Share of the score"], rows)


def _scored(result: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((name, attack) for name, attack in result["attacks"].items() if "detectors" in attack)


def _aucs(attack: Mapping[str, Any], *detectors: str) -> list[str]:
    return [f"{attack['detectors'][name]['auc']:.3f}" if name in attack["detectors"] else "" for name in detectors]


def _guard(attack: Mapping[str, Any]) -> list[str]:
    return [auc_with_interval(attack["detectors"]["guard"]), rates(attack["detectors"]["guard"])]
