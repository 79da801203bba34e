"""How often an attacker who knows of the guard gets past it."""

from drr_lab.tables.markdown import NOT_MEASURED, measured, read, table

ATTACKERS = {
    "unguarded": "No guard",
    "unaware": "Ignores the guard",
    "verdict": "Sees the verdict",
    "score": "Sees the score",
}
_TARGETS = {"drr": "The paper's DRR", "guard": "Default guard"}
_TEXT_RESULTS = {"adaptive_text": _TARGETS["guard"], "adaptive_text_wordnet": "With `wordnet=True`"}


def text() -> str:
    budgets = ("100", "500", "2000")
    rows = [
        [title, f"`{search}`", ATTACKERS[name], cell["attempted"]]
        + [f"{cell['success_by_budget'][most]:.0%}" for most in budgets]
        for title, result in measured(_TEXT_RESULTS).items()
        for search, attackers in result["searches"].items()
        for name, cell in attackers.items()
    ]
    header = ["Against", "Search", "Attacker", "Texts", *(f"{most} queries" for most in budgets)]
    return table(header, rows or [[NOT_MEASURED]])


def images() -> str:
    result = read("adaptive_vision_cifar10")
    rows = [
        [_TARGETS[target], budget, result["images"], result["steps"], *(f"{rate:.0%}" for rate in cell.values())]
        for target, budgets in result.get("evasion", {}).items()
        for budget, cell in budgets.items()
    ]
    attacks = ["No guard", "Plain PGD", "A tenth of the steps", "Selective", "Orthogonal", "Either"]
    return table(["Against", "Budget", "Images", "Steps", *attacks], rows or [[NOT_MEASURED]])


def weighted() -> str:
    results = measured({"adaptive_vision_mnist": "MNIST", "adaptive_vision_svhn": "SVHN"})
    rows = [
        [title, method.upper(), result["images"], *(f"{point['fooled_and_unflagged']:.0%}" for point in sweep)]
        for title, result in results.items()
        for method, sweep in result["weighted"].items()
    ]
    return table(["Data", "Detector", "Images", "alpha 0.01", "0.1", "1", "10", "100"], rows or [[NOT_MEASURED]])
