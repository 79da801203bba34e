import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from toys import TEXTS, text_victim
from transformers import AutoModelForMaskedLM, AutoTokenizer

import drr
from drr.metrics import auc
from drr.signals import Disagreement
from drr.text import SentenceEmbedding, Surprise, TextGuard
from drr.text.attacks import Attempt
from drr.text.language_model import LanguageModel
from lab.text.measures import top_suspect_was_changed

FILLER = "the story follows a family on a farm and "


@pytest.fixture(scope="module")
def remote():
    """A guard on a function, which may read any length, and a list of what the function was asked."""
    asked = []

    def victim(texts):
        asked.extend(texts)
        return text_victim([text[:30] for text in texts])

    return TextGuard(victim).fit(TEXTS[:40]).calibrate(TEXTS[40:60]), asked


@pytest.fixture(scope="module")
def attacks():
    lines = (Path(drr.__file__).parent / "text/sample/pwws.jsonl").read_text(encoding="utf-8").splitlines()
    attempts = [json.loads(line) for line in lines if line]
    unseen = {*TEXTS[301:700:2], *TEXTS[700:]}
    return [each for each in attempts if each["outcome"] == "succeeded" and each["original"] in unseen]


def test_attacks_are_separated_better_than_by_confidence_and_few_benign_texts_are_flagged(sentiment_guard, attacks):
    benign, attacked = sentiment_guard.check(TEXTS[301:700:2]), sentiment_guard.check([a["perturbed"] for a in attacks])
    # The victim gets one of these sentences in six wrong, and its mistakes look like attacks.
    assert auc(benign.score, attacked.score) > max(0.8, auc(-benign.confidence, -attacked.confidence))
    assert benign.adversarial.mean() < 0.11


def test_the_top_suspect_is_mostly_a_swapped_word(sentiment_guard, attacks):
    assert top_suspect_was_changed(sentiment_guard, [Attempt(**each) for each in attacks]) >= 0.7
    explanations = sentiment_guard.explain([each["perturbed"] for each in attacks[:5]])
    assert all(e.text[suspect.start : suspect.end] == suspect.word for e in explanations for suspect in e.suspects)


def test_an_explanation_keeps_a_text_as_text(sentiment_guard):
    (explanation,) = sentiment_guard.explain("<script>alert(1)</script> a wonder\u200bful \x1b[2J film")
    assert "<script" not in explanation._repr_html_()
    assert "\x1b" not in str(explanation)
    assert "wonder\\u200bful" in str(explanation)


def test_odd_texts_get_finite_scores_that_ignore_their_batch(sentiment_guard):
    texts = [
        "",
        " \n",
        "good",
        "?!",
        "这部电影很好",
        "Ein schöner Film",
        "😀🎬",
        "\x00",
        "[MASK]",
        FILLER * 1200,
        *TEXTS[:8],
    ]
    together = sentiment_guard.check(texts)
    assert np.isfinite(together.score).all()
    assert [sentiment_guard.check(text).score[0] for text in texts] == pytest.approx(together.score, abs=5e-3)


def test_words_that_the_victim_does_not_read_cannot_dilute_an_attack(sentiment_guard):
    result = sentiment_guard.check([FILLER * 60, FILLER * 60 + "a wonderful film " * 300])
    assert result.score[0] == pytest.approx(result.score[1], abs=1e-3)


def test_every_word_that_the_victim_reads_is_examined_in_two_queries(remote):
    guard, asked = remote
    asked.clear()
    plain, altered = (FILLER * 80 + ending for ending in ("a happy ending", "a felicitous terminus"))
    signals = guard.check([plain, altered]).signals
    assert signals["surprise"][1] > signals["surprise"][0]
    assert signals["reconstruction"][1] != pytest.approx(signals["reconstruction"][0], abs=1e-3)
    assert len(asked) == 4
    assert "felicitous terminus" not in asked[3]


def test_a_saved_guard_finds_its_victim_and_holds_no_text(sentiment_guard, tmp_path):
    sentiment_guard.save(tmp_path)
    assert np.array_equal(drr.load(tmp_path).check(TEXTS[:9]).score, sentiment_guard.check(TEXTS[:9]).score)
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(text[:16].encode() in stored for text in TEXTS[:700])


def test_a_saved_guard_takes_its_victim_in_another_form(sentiment_guard, tmp_path):
    sentiment_guard.save(tmp_path)
    loaded = drr.load(tmp_path, victim=lambda texts: sentiment_guard.modality.victim(texts))
    assert np.array_equal(loaded.check(TEXTS[:9]).score, sentiment_guard.check(TEXTS[:9]).score)


def test_a_saved_guard_gives_the_same_verdicts_with_other_vector_instructions(sentiment_guard, tmp_path):
    sentiment_guard.save(tmp_path)
    texts = TEXTS[700:708]
    script = "import sys, drr; print(drr.load(sys.argv[1]).check(sys.argv[2:]).p_value.tolist())"
    older_cpu = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE", "ONEDNN_MAX_CPU_ISA": "SSE41"}
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path, *texts], env=os.environ | older_cpu)
    assert json.loads(printed) == sentiment_guard.check(texts).p_value.tolist()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_guard_follows_its_victim_between_devices(sentiment_guard):
    model, on_gpu = sentiment_guard.modality.victim.model, sentiment_guard.check(TEXTS[700:760])
    try:
        model.cpu()
        assert sentiment_guard.check(TEXTS[700:760]).score == pytest.approx(on_gpu.score, abs=0.02)
    finally:
        model.cuda()


def test_surprise_is_the_language_models_own_and_the_shortlist_keeps_its_order():
    text, cpu = "a trance and merriment shoot", torch.device("cpu")
    ids = AutoTokenizer.from_pretrained(Surprise.model)(text, return_tensors="pt").input_ids
    logits = AutoModelForMaskedLM.from_pretrained(Surprise.model)(ids).logits
    expected = torch.nn.functional.cross_entropy(logits[0, 1:-1], ids[0, 1:-1], reduction="sum").item()
    full, short = (LanguageModel(Surprise.model, size, cpu).words([text])[0] for size in (None, 8000))
    assert [text[word.start : word.end] for word in full] == text.split()
    assert sum(word.surprise for word in full) == pytest.approx(expected, rel=1e-3)
    assert np.corrcoef([word.surprise for word in full], [word.surprise for word in short])[0, 1] > 0.9


def test_another_sentence_transformer_serves_and_a_folders_own_code_is_never_run(tmp_path):
    def guard(embedder):
        return TextGuard(text_victim, [Disagreement(SentenceEmbedding(embedder))]).fit(TEXTS[:40])

    assert guard("sentence-transformers/all-MiniLM-L6-v2").detector.signals[0].state["weight"].shape == (384, 2)
    (tmp_path / "modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]))
    (tmp_path / "own.py").write_text("raise SystemExit")
    with pytest.raises(drr.LoadError, match="its own code"):
        guard(str(tmp_path))
