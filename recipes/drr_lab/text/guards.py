"""The guards under test: the default one, and the paper's DRR with its two baselines."""

from collections.abc import Sequence
from dataclasses import replace

from drr import View
from drr.signals import Reconstruction
from drr.text import SentenceEmbedding, TextGuard
from drr_lab.text.bench import Bench
from drr_lab.text.memory import RememberingVictim, RememberingView

FPR = 0.05
USE_STAND_IN = SentenceEmbedding("sentence-transformers/distiluse-base-multilingual-cased-v2", int8=True)
BEST_ENCODER = SentenceEmbedding("sentence-transformers/all-mpnet-base-v2", int8=True)
# The paper states none of its text settings. The library's defaults were chosen on development attacks.
PAPER_DRR = Reconstruction(USE_STAND_IN)


def default_guard(bench: Bench, wordnet: bool = False) -> TextGuard:
    return _ready(TextGuard(bench.victim, wordnet=wordnet), bench)


def build(bench: Bench, view: View = USE_STAND_IN, methods: Sequence[str] = ()) -> dict[str, TextGuard]:
    """The default guard, then one for each of the paper's `methods`. Between them, each text is read once."""
    bench = replace(bench, victim=RememberingVictim(bench.quick_victim))
    fitted = {"guard": default_guard(bench)}
    view = RememberingView(view)
    for method in methods:
        its_view, its_method = (BEST_ENCODER, "drr") if method == "drr_best" else (view, method)
        signal = replace(PAPER_DRR, view=its_view, objective=replace(PAPER_DRR.objective, method=its_method))
        fitted[method] = _ready(TextGuard(bench.victim, [signal]), bench)
    return fitted


def _ready(guard: TextGuard, bench: Bench) -> TextGuard:
    return guard.fit(bench.fit_texts).calibrate(bench.data.calibration.texts, FPR)
