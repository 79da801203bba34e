"""How often an attacker who knows of the guard gets past it."""

from drr_lab.tables.markdown import NOT_MEASURED, measured, read, table

_SEARCHES = {"pwws": "PWWS", "wordnet_beam": "Beam search", "square": "Square", "hop_skip_jump": "HopSkipJump"}
_ATTACKERS = {
    "guard_alone": "No monitor",
    "monitored": "Monitor",
    "one_copy": "Monitor with `copies=1`",
    "padded": "Monitor; pads each query at random",
    "spaced_out": "Monitor; waits for it to forget",
    "new_callers": "Monitor per caller; changes caller",
    "widened": "Monitor; widens its steps",
}
_TRAFFIC = {
    "offensive": "Tweets",
    "ag_news": "News",
    "sms_spam": "SMS",
    "mnist": "MNIST",
    "svhn": "SVHN",
    "cifar10": "CIFAR-10",
}
_WITNESSED = {"witness_mnist": "MNIST", "witness_svhn": "SVHN", "witness_cifar10": "CIFAR-10"}


def probing() -> str:
    rows = [
        [_SEARCHES[search], _ATTACKERS[attacker], cell["attempts"], f"{cell['fooled_and_unflagged']:.0%}"]
        + (
            [cell["noticed"], f"{cell['median_first_flag']:g} / {cell['latest_first_flag']}"]
            if "noticed" in cell
            else []
        )
        for part in ("text", "images")
        for search, attackers in read(f"probing_{part}").get("cells", {}).items()
        for attacker, cell in attackers.items()
    ]
    header = ["Search", "Defence; the attacker's answer", "Inputs", "Fooled and unflagged", "Searches noticed"]
    return table([*header, "At query: median / latest"], rows or [[NOT_MEASURED]])


def traffic() -> str:
    cells = read("probing_traffic")["cells"]
    rows = [["Inputs", *(f"{cell['inputs']:,}" for cell in cells.values())]] + [
        [title, *(f"{cell[key] / cell['inputs']:.2%}" for cell in cells.values())]
        for key, title in (("probing", "Taken for probing"), ("one_copy", "With `copies=1`"))
    ]
    return table(["Traffic", *(_TRAFFIC[name] for name in cells)], rows)


def witness() -> str:
    rows = [
        [
            f"{title}, {result['budget']:.3f}",
            result["images"],
            *(f"{result[guard]['any']:.0%} / {result[guard]['chosen']:.0%}" for guard in ("guard", "witness")),
            f"{result['witness']['any_bound']:.0%} / {result['witness']['chosen_bound']:.0%}",
            f"{result['auc']['without']:.3f} / {result['auc']['with']:.3f}",
            f"{result['auc']['false_alarms']:.1%}",
        ]
        for title, result in measured(_WITNESSED).items()
    ]
    header = ["Data, budget", "Images", "Default guard", "With a witness", "The witness alone"]
    return table([*header, "Ordinary attacks: mean AUC without / with", "False alarms"], rows or [[NOT_MEASURED]])


def weaker() -> str:
    rows = [
        [title, cell["images"], f"{cell['square']:.0%}", f"{cell['carried_over']:.0%}"]
        for title, result in measured(_WITNESSED).items()
        if (cell := result.get("weaker"))
    ]
    return table(["Data", "Images", "Square", "Carried over"], rows or [[NOT_MEASURED]])


def weighted() -> str:
    results = measured({"adaptive_vision_mnist": "MNIST", "adaptive_vision_svhn": "SVHN"})
    rows = [
        [title, method.upper(), result["images"], *(f"{point['fooled_and_unflagged']:.0%}" for point in sweep)]
        for title, result in results.items()
        for method, sweep in result["weighted"].items()
    ]
    return table(["Data", "Detector", "Images", "alpha 0.01", "0.1", "1", "10", "100"], rows or [[NOT_MEASURED]])
