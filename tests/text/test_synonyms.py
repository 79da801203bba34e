import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from toys import text_victim

import drr
from drr.guard import judge_of
from drr.signals import Margin
from drr.text import TextGuard

REVIEWS = [f"a {word} film, seen by user{row}" for row, word in enumerate(["good", "bad"] * 40)]


@pytest.fixture(autouse=True)
def _local_wordnet(shared_data, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [str(shared_data / "attack_resources" / "nltk_data")])


def lexicon(texts):
    return np.array([[0.0, 4 * text.count("good") - 4 * text.count("bad") - 1] for text in texts])


def guard_on(reviews):
    return TextGuard(lexicon, [Margin()], wordnet=True).fit(reviews[:60]).calibrate(reviews[60:])


def test_rare_words_give_way_to_common_synonyms_and_the_rest_stays():
    restoration = judge_of(guard_on(REVIEWS)).detector.signals[-1]
    assert restoration.rewrite("An Estimable MOVIE; Bad zxqv, 好!") == "An good film; Bad zxqv, 好!"


def test_a_swap_that_hid_the_label_stands_out_from_a_harmless_one_and_survives_saving(tmp_path):
    guard = guard_on(REVIEWS)
    guard.save(tmp_path)
    texts = ["an estimable film", "a good picture", ""]
    for each in guard, drr.load(tmp_path, lexicon):
        assert each.check(texts).signals["restoration"].tolist() == [3, -3, -1]


def test_a_guard_saved_by_a_release_still_opens():
    saved = Path(__file__).parents[1] / "fixtures" / "format-1-text-wordnet"
    expected = json.loads(saved.with_suffix(".json").read_text())
    assert drr.load(saved, text_victim).check(expected["inputs"]).score == pytest.approx(expected["score"], abs=1e-2)


def test_a_saved_guard_counts_no_word_that_the_dictionary_lacks(tmp_path):
    guard_on(REVIEWS).save(tmp_path)
    (tensors,) = map(load_file, tmp_path.glob("*.safetensors"))
    (keys,) = [value for name, value in tensors.items() if name.endswith("keys")]
    assert len(keys) == len({"a", "good", "bad", "film", "seen", "by"})


def test_loading_without_wordnet_says_how_to_supply_it(tmp_path):
    guard_on(REVIEWS).save(tmp_path)
    script = """
import sys, drr, nltk
nltk.data.path.clear()
nltk.download = lambda *_, **__: False
drr.load(sys.argv[1], lambda texts: [[0, 4 * text.count("good") - 4 * text.count("bad") - 1] for text in texts])
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert "Set NLTK_DATA" in done.stderr.splitlines()[-1]
