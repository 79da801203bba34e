"""What a guard costs."""

from pathlib import Path

from matplotlib.figure import Figure

from drr_lab.reporting import save_figure
from drr_lab.tables.markdown import ATTACK_TITLES, read, table

_TIMED = {
    ("text", "sst2"): "DistilBERT, SST-2",
    ("text", "ag_news"): "DistilBERT, AG News",
    ("image", "resnet18"): "ResNet-18, 224 px",
}


def latency() -> str:
    rows = [
        [
            title,
            timed["batch_size"],
            f"{timed['bare']['p50_ms']:,.0f}",
            " / ".join(f"{timed['guard'][f'p{rank}_ms']:,.0f}" for rank in (50, 95, 99)),
            f"**{timed['guard']['times_bare']:.1f}x**",
        ]
        for (part, prefix), title in _TIMED.items()
        for name, timed in read("speed").get(part, {}).items()
        if name.startswith(prefix)
    ]
    return table(["Victim, data", "Batch", "Bare, median ms", "Guard, p50 / p95 / p99 ms", "Guard / bare"], rows)


def other_costs() -> str:
    speed = read("speed")
    text, image, pwws = speed["text"], speed["image"], speed["pwws"]

    def against(part: str, rival: str) -> str:
        rivals = speed[part]["rivals"]
        return f"{rivals[rival]['times_bare'] / rivals['guard']['times_bare']:.1f}x"

    same = "the same attacks" if pwws["same"] else "other attacks"
    rows = [
        ["Victim queries per text", f"{text['queries_per_input']:g}"],
        ["Faster than masking and refilling every word (MLMD)", against("text", "mlmd")],
        ["Faster than 50 augmentations per image (BEYOND)", against("image", "beyond")],
        ["`fit` given 5,000 sentences", f"{text['fit_5000_seconds']:.0f} s"],
        ["`fit` given 2,000 images of 224 px", f"{image['fit_2000_seconds']:.0f} s"],
        ["Peak memory, text: bare / with the guard", f"{text['bare_peak_mb']:,} / {text['guard_peak_mb']:,} MB"],
        ["Peak memory, images: bare / with the guard", f"{image['bare_peak_mb']:,} / {image['guard_peak_mb']:,} MB"],
        [
            f"PWWS beside TextAttack's own wrapper, {pwws['sentences']} sentences of up to {pwws['most_words']} words",
            f"{pwws['times_faster']:g}x faster, {same}",
        ],
        ["`import drr`, beyond `import torch`", f"{speed['import']['seconds_beyond_torch']:.2f} s"],
    ]
    return table(["Measure", "Result"], rows)


def serving() -> str:
    result = read("serving")
    rows = [
        [
            "Texts per second: library / server",
            f"{result['library_texts_per_second']} / {result['server_texts_per_second']}",
        ],
        [f"The server's share, over {result['timed_requests']} sentences", f"{result['throughput_share']:.0%}"],
        ["Latency, p50 / p95 / p99", " / ".join(f"{ms:,}" for ms in result["latency_ms"].values()) + " ms"],
        [
            f"Lost / wrong, of {result['requests']:,} requests ({result['one_word_requests']:,} of one word)",
            f"{result['lost_requests']} / {result['answers_unlike_the_library']}",
        ],
        *(
            [f"One client's longest wait beside {size} characters", f"{wait} s"]
            for size, wait in result.get("longest_wait_seconds", {}).items()
        ),
    ]
    return table([f"With {result['clients']} clients", "Result"], rows)


def streaming() -> str:
    rows = (
        [
            run["guard"],
            f"{run['input']} to {run['output']}",
            f"{run['few']['rows']:,} and {run['many']['rows']:,}",
            f"{run['time_ratio']:.1f}x",
            f"{run['memory_ratio']:.2f}x",
        ]
        for run in read("streaming")["runs"]
    )
    return table(["Guard", "Formats", "Rows", "Time", "Peak memory"], rows)


def plot_auc_against_cost(path: Path) -> None:
    timed, attacks = read("speed")["text"]["rivals"], read("text_sst2_distilbert")["attacks"]
    detectors = {"max_softmax": "Max softmax", "drr": "The paper's DRR", "guard": "Default guard"}
    costs = [timed.get(name, timed["bare"])["times_bare"] for name in detectors]
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for (name, attack), marker in zip(attacks.items(), "osD^v<", strict=False):
        aucs = [attack["detectors"][detector]["auc"] for detector in detectors]
        axes.scatter(costs, aucs, label=ATTACK_TITLES[name], marker=marker, alpha=0.8)
    axes.set_xticks(costs, [f"{title}\n{cost:.1f}x" for title, cost in zip(detectors.values(), costs, strict=True)])
    axes.set(xlabel="Time, as a multiple of the bare victim's", ylabel="AUC", title="DistilBERT on SST-2")
    axes.margins(x=0.15)
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside right center", fontsize="small")
    save_figure(figure, path)
