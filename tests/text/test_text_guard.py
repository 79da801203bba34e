import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from toys import TEXTS, save_text_classifier, text_victim
from transformers import AutoModelForMaskedLM, AutoTokenizer, BertConfig, PreTrainedTokenizerFast

import drr
from drr.evaluation.metrics import auc
from drr.guard import judge_of
from drr.signals import Disagreement
from drr.text import SentenceEmbedding, Surprise, TextGuard, auditing, default_signals, tricks
from drr.text.attacks import Attempt
from drr.text.embedders import MULTILINGUAL
from drr.text.language_model import LanguageModel
from drr_lab.text.measures import top_suspect_was_changed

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
    assert (benign.signals["reliance"] != 0).mean() < 0.4  # The others cost no second query.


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


def test_words_that_the_victim_does_not_read_cannot_dilute_an_attack_and_do_not_pass_unread(sentiment_guard):
    dull = "the story is a dull and tedious mess . "
    result = sentiment_guard.check([dull * 60, dull * 60 + "It is a wonderful film."])
    assert result.signals["surprise"][0] == pytest.approx(result.signals["surprise"][1], abs=1e-3)
    assert (result.adversarial.tolist(), result.label.tolist(), result.repaired[1]) == ([False, True], [0, 0], 1)


@pytest.mark.parametrize("padding", ["," * 600, "(" * 300 + " " + ")" * 300, "a-" * 400], ids=len)
def test_a_window_that_is_filled_with_few_words_hides_nothing(sentiment_guard, padding):
    label = sentiment_guard.check(padding).label[0]
    result = sentiment_guard.check(f"{padding} {('a wonderful, moving film', 'a dull and awful mess')[label]}")
    assert (result.label[0], result.adversarial[0], result.repaired[0]) == (label, True, 1 - label)


def test_spaced_letters_are_caught_without_a_harmful_class(sentiment_guard):
    batch = judge_of(sentiment_guard).detector.batch(TEXTS[700:716])
    result = sentiment_guard.check(auditing.disguise(batch, auditing.weightiest_words(batch), tricks.spaced))
    fooled = result.label != batch.label.numpy()
    assert fooled.sum() >= 5
    assert (result.adversarial & (result.repaired == batch.label.numpy()))[fooled].mean() >= 0.9


def test_every_word_that_a_function_reads_is_examined(remote):
    guard, asked = remote
    plain, altered = (FILLER * 80 + ending for ending in ("a happy ending", "a felicitous terminus"))
    signals = guard.check([plain, altered]).signals
    assert signals["surprise"][1] > signals["surprise"][0]
    assert signals["reconstruction"][1] != pytest.approx(signals["reconstruction"][0], abs=1e-3)
    asked.clear()
    guard.check("the story follows a family")
    assert len(asked) <= 2


def test_a_signal_added_to_the_defaults_keeps_their_weights(remote):
    extended = TextGuard(text_victim, [*default_signals(), Disagreement(SentenceEmbedding())]).fit(TEXTS[:40])
    assert judge_of(extended).detector.fusion.weights == judge_of(remote[0]).detector.fusion.weights | {
        "disagreement": 1
    }


def test_english_models_are_not_applied_to_german():
    posts = [f"Heute ist {n} mal wieder ein schöner Tag, und wir gehen mit den Kindern spazieren" for n in range(40)]
    with pytest.warns(UserWarning, match="not all in English") as warned:
        signals = judge_of(TextGuard(text_victim).fit(posts)).detector.signals
    assert len(warned) == 2
    assert not any(isinstance(signal, Surprise) for signal in signals)
    assert (signals[1].view.model, signals[-1].languages) == (MULTILINGUAL, ("de",))


def test_a_bundle_loads_with_no_network_and_a_plain_guard_names_what_is_missing(sentiment_guard, tmp_path):
    sentiment_guard.save(tmp_path / "plain")
    sentiment_guard.save(tmp_path / "bundle", bundle=True)
    assert re.search(r"english@[0-9a-f]{40}", (tmp_path / "plain/guard.json").read_text())
    (tmp_path / "bundle").rename(tmp_path / "moved")
    script = (
        "import drr\nprint(drr.load('moved').check('A fine film.').score[0])\n"
        "try:\n    drr.load('plain')\nexcept drr.DRRError as error:\n    print(error)"
    )
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "none")}
    offline.pop("HF_HUB_DISABLE_PROGRESS_BARS", None)
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=offline, capture_output=True, text=True)
    shutil.rmtree(tmp_path / "moved")
    score, problem = done.stdout.split("\n", 1)
    assert float(score) == pytest.approx(sentiment_guard.check("A fine film.").score[0], abs=1e-3)
    assert re.search("sst-2-english@.*bundle=True", problem)
    assert "it/s" not in done.stderr


def test_a_guard_on_real_models_can_be_pickled(sentiment_guard):
    copied = pickle.loads(pickle.dumps(sentiment_guard))
    assert np.array_equal(copied.check(TEXTS[:3]).score, sentiment_guard.check(TEXTS[:3]).score)


def test_a_language_model_without_a_trained_head_is_refused(tmp_path):
    with pytest.raises(drr.LoadError, match="no trained head"):
        TextGuard(text_victim, [Surprise(save_text_classifier(tmp_path))]).fit(TEXTS[:40])


@pytest.mark.parametrize("kind", ["bytes", "metaspace"])
def test_words_are_found_under_any_tokenizer(kind, tmp_path):
    """ModernBERT's tokenizer is of the first kind, and XLM-R's of the second."""
    pieces = Tokenizer(models.BPE(unk_token="<unk>"))
    pieces.pre_tokenizer = (
        pre_tokenizers.ByteLevel(add_prefix_space=False) if kind == "bytes" else pre_tokenizers.Metaspace()
    )
    pieces.train_from_iterator(TEXTS, trainers.BpeTrainer(vocab_size=300, special_tokens=["<pad>", "<unk>"]))
    PreTrainedTokenizerFast(tokenizer_object=pieces, pad_token="<pad>").save_pretrained(tmp_path)
    size = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    AutoModelForMaskedLM.from_config(BertConfig(vocab_size=300, **size)).save_pretrained(tmp_path)
    text = "A wonderful, moving  film (really)."
    (words,) = LanguageModel(str(tmp_path), None, torch.device("cpu")).words([text])
    assert [text[word.start : word.end] for word in words] == ["A", "wonderful", "moving", "film", "really"]


def test_a_saved_guard_finds_its_victim_and_holds_no_text(sentiment_guard, tmp_path):
    sentiment_guard.save(tmp_path)
    assert np.array_equal(drr.load(tmp_path).check(TEXTS[:9]).score, sentiment_guard.check(TEXTS[:9]).score)
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(text[:16].encode() in stored for text in TEXTS[:700])


def test_a_saved_guard_takes_its_victim_in_another_form(sentiment_guard, tmp_path):
    sentiment_guard.save(tmp_path)
    loaded = drr.load(tmp_path, victim=lambda texts: judge_of(sentiment_guard).modality.victim(texts))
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
    model, on_gpu = judge_of(sentiment_guard).modality.victim.model, sentiment_guard.check(TEXTS[700:760])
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

    assert judge_of(guard("sentence-transformers/all-MiniLM-L6-v2")).detector.signals[0].state["weight"].shape == (
        384,
        2,
    )
    (tmp_path / "modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]))
    (tmp_path / "own.py").write_text("raise SystemExit")
    with pytest.raises(drr.LoadError, match="its own code"):
        guard(str(tmp_path))
    (tmp_path / "2_Dense").mkdir()
    (tmp_path / "2_Dense/pytorch_model.bin").touch()
    with pytest.raises(drr.LoadError, match="pickle"):
        guard(str(tmp_path))


def test_attacks_that_overshoot_are_followed_up(sentiment_guard, attacks):
    result = sentiment_guard.check([each["perturbed"] for each in attacks])
    is_sure = result.confidence > 0.99
    assert is_sure.sum() >= 10
    assert (result.signals["reliance"][is_sure] != 0).mean() > 0.4
