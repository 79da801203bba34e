"""How well attacks are detected, and how often benign inputs are flagged."""

from collections.abc import Iterator, Mapping
from statistics import mean
from typing import Any

from drr_lab.reporting import auc_with_interval
from drr_lab.tables.markdown import (
    ATTACK_TITLES,
    NOT_MEASURED,
    TEXT_RESULTS,
    VISION_RESULTS,
    measured,
    percent,
    rates,
    read,
    table,
)

_METHODS = ("hvr", "hlr", "drr")
_BASELINES = ("max_softmax", "feature_squeezing")
_HARMLESS_COLUMNS = ("Flagged: as they are", "noise of 4/255", "JPEG 90", "10% brighter", "noise of 12/255")
_WEIGHTINGS = {
    "default": "Default",
    "ungated": "Every input followed up",
    "best": "Best on these attacks",
    "own": "Best on its own swaps",
    "pixels": "With Table I's DRR in the place of its own",
}
_GUARD_COLUMNS = ["Default guard (95% interval)", "Its TPR at 10% / 5% FPR"]


def text() -> str:
    rows = (
        [title, ATTACK_TITLES[name], _fooled(attack), *_aucs(attack, "max_softmax"), *_guard(attack)]
        for title, result in measured(TEXT_RESULTS).items()
        for name, attack in _scored(result)
    )
    return table(["Data, victim", "Attack", "Successes", "Max softmax", *_GUARD_COLUMNS], rows)


def table_three() -> str:
    rows = []
    for title, result in measured(TEXT_RESULTS).items():
        for name, attack in _scored(result):
            if attack["published"]:
                aucs = auc_with_interval(attack["detectors"]["drr"]), *_aucs(attack, "drr_best", "hvr", "hlr")
                rows.append([title, ATTACK_TITLES[name], _fooled(attack), attack["published"], *aucs])
    return table(["Data, victim", "Attack", "Successes", "Paper", "DRR (95% interval)", "On mpnet", "HVR", "HLR"], rows)


def text_false_alarms() -> str:
    kinds = ("all", "shortest_third", "middle_third", "longest_third")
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


def images() -> str:
    rows = (
        [title, name, _fooled(attack), _size(attack), *_aucs(attack, *_BASELINES), *_guard(attack)]
        for title, result in measured(VISION_RESULTS).items()
        for name, attack in _scored(result)
    )
    header = ["Data", "Attack", "Successes", "Median L2 / L-inf", "Max softmax", "Feature squeezing"]
    return table([*header, *_GUARD_COLUMNS], rows)


def table_one() -> str:
    rows = []
    for title, result in measured(VISION_RESULTS).items():
        attacks = {name: attack for name, attack in _scored(result) if attack["published"]}
        for name, attack in attacks.items():
            cells = (f"{attack['detectors'][m]['auc']:.3f} [{attack['published'][m][0]:.3f}]" for m in _METHODS)
            rows.append([title, name, _fooled(attack), *cells])
        papers = (mean(attack["published"][method][0] for attack in attacks.values()) for method in _METHODS)
        means = (f"**{result['mean_auc'][m]:.3f} [{paper:.3f}]**" for m, paper in zip(_METHODS, papers, strict=True))
        rows.append([title, "**Mean**", "", *means])
    return table(["Data", "Attack", "Successes", "HVR [paper]", "HLR [paper]", "DRR [paper]"], rows)


def deepfool() -> str:
    def hvr(auc: float, tpr: float) -> str:
        return f"{auc:.3f} / {tpr:.0%}"

    rows = []
    for title, result in measured(VISION_RESULTS).items():
        for name, read_from in (("deepfool-l2", "Logits"), ("deepfool-l2-softmax", "Probabilities")):
            attack = result["attacks"][name]
            ours = hvr(*(attack["detectors"]["hvr"][key] for key in ("auc", "tpr_at_10_fpr")))
            paper = hvr(*attack["published"]["hvr"]) if attack["published"] else ""
            rows.append([title, read_from, _size(attack), ours, paper, *_aucs(attack, "drr", "guard")])
    header = ["Data", "DeepFool L2 on", "Median L2 / L-inf", "HVR: AUC / TPR at 10%", "The paper's", "DRR"]
    return table([*header, "Default guard"], rows)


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


def photographs() -> str:
    result = read("photographs")
    rows = [[name, _fooled(attack), *_aucs(attack, "max_softmax"), *_guard(attack)] for name, attack in _scored(result)]
    return table(["Attack, file", "Successes", "Max softmax", *_GUARD_COLUMNS], rows)


def reencodings() -> str:
    flagged = read("photographs")["flagged"]
    return table(["Saved as", *map(str.upper, flagged)], [["Flagged", *map(percent, flagged.values())]])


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


def weights() -> str:
    rows = []
    for title, result in measured({"weights_sst2": "SST-2, BERT", "weights_cifar10": "CIFAR-10"}).items():
        attacks = ", ".join(f"{ATTACK_TITLES.get(name, name)} ({count})" for name, count in result["successes"].items())
        default = result["rows"]["default"]["weights"]
        for name, row in result["rows"].items():
            changed = ", ".join(
                f"`{one}` {weight:g}" for one, weight in row["weights"].items() if weight != default[one]
            )
            aucs = " / ".join(f"{auc:.3f}" for auc in row["aucs"].values())
            opening = f"{title}: {attacks}" * (name == "default")
            rows.append([opening, _WEIGHTINGS[name], changed, aucs, f"{mean(row['aucs'].values()):.3f}"])
    return table(["Data: attacks (successes)", "Guard", "Other weights", "AUC on each", "Mean"], rows)


def _fooled(attack: Mapping[str, Any]) -> str:
    return f"{attack['successes']} of {attack.get('attempted') or attack['attempts']}"


def _size(attack: Mapping[str, Any]) -> str:
    return f"{attack['median_l2']:.2f} / {attack['median_linf']:.3f}"


def _scored(result: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((name, attack) for name, attack in result["attacks"].items() if "detectors" in attack)


def _aucs(attack: Mapping[str, Any], *detectors: str) -> list[str]:
    return [f"{attack['detectors'][name]['auc']:.3f}" if name in attack["detectors"] else "" for name in detectors]


def _guard(attack: Mapping[str, Any]) -> list[str]:
    return [auc_with_interval(attack["detectors"]["guard"]), rates(attack["detectors"]["guard"])]
