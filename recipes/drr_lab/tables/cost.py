"""What a guard costs."""

from drr_lab.tables.markdown import read, table

_VICTIMS = {
    "reviews": "DistilBERT, SST-2",
    "avx2": "The same, with AVX2 alone",
    "news": "DistilBERT, AG News",
    "tweets": "toxic-bert, tweets",
    "light": "TF-IDF, SMS, `light=True`",
    "resnet": "ResNet-50, 224 px",
    "vit": "ViT-B, 224 px",
}
_CALLS = {
    "batches": "`check`",
    "one": "`check`",
    "documents": "`check`, 400 words",
    "attacked": "`check`, all attacked by PWWS",
    "explain": "`explain`",
    "pipeline": "`guarded`, beside the pipeline",
}


def latency() -> str:
    speed = read("speed")
    rows = (
        [title, call, size := timed["batch_size"]]
        + [f"{timed[side]['p50_ms'] / size:,.2f}" for side in ("bare", "guard")]
        + [f"**{timed['guard']['times_bare']:.1f}x**"]
        for part, title in _VICTIMS.items()
        for name, call in _CALLS.items()
        if (timed := speed.get(part, {}).get(name))
    )
    return table(["Victim, data", "Call", "Batch", "Bare, ms an input", "Guard", "Guard / bare"], rows)


def other_costs() -> str:
    speed = read("speed")
    reviews, pwws, audit = speed["reviews"], speed["pwws"], speed["audit"]
    one, many = reviews["scan"].values()
    added = (
        reviews[name]["monitored"]["times_bare"] / reviews[name]["guard"]["times_bare"] - 1
        for name in ("batches", "one")
    )
    same = "the same attacks" if pwws["same"] else "other attacks"
    rows = [
        [
            "A full monitor adds to the guard's time, in batches / for one text",
            " / ".join(f"{each:+.0%}" for each in added),
        ],
        [
            "One row: a script that asks the victim / `drr scan`",
            f"{one['bare']['seconds']} / {one['guard']['seconds']} s",
        ],
        [
            f"Their peak memory for {many['rows']} rows",
            f"{many['bare']['peak_mb']:,} / {many['guard']['peak_mb']:,} MB",
        ],
        [
            "The victim's own pass in the guard, beside the bare one",
            f"{reviews['batches']['victim_in_guard']['times_bare']}x",
        ],
        [
            "The guard in batches, with that pass as slow as the bare one",
            f"{reviews['batches']['without_onednn']['times_bare']:.1f}x",
        ],
        [f"`audit`, given {audit['texts']:,} texts", f"{audit['seconds']} s"],
        [
            f"PWWS beside TextAttack's own wrapper, {pwws['sentences']} sentences of up to {pwws['most_words']} words",
            f"{pwws['times_faster']:g}x faster, {same}",
        ],
        ["`import drr`, beyond `import torch`", f"{speed['import']['seconds_beyond_torch']:.2f} s"],
    ]
    return table(["DistilBERT, SST-2", "Result"], rows)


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
            for size, wait in result["longest_wait_seconds"].items()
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
