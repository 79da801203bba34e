import gzip
import importlib.util
import json
import os
import random
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
import torch

from drr import Signal
from drr.text import TextGuard
from drr.text.attacks import attack

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("textattack"), reason="needs the recipes extra")

WEIGHTS = {"good": 2.0, "great": 3.0, "funny": 1.5, "bad": -2.0, "dull": -3.0, "film": -0.5, "shady": -9.0}
EXAMPLES = [("a good film", 1), ("the film is great and funny", 1), ("a bad film", 1), ("so funny , this film", 1)]


def lexicon(texts):
    return np.array([[0.0, sum(WEIGHTS.get(word, 0.0) for word in text.split())] for text in texts])


@pytest.fixture(autouse=True)
def local_corpora(shared_data, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [str(shared_data / "attack_resources" / "nltk_data")])
    monkeypatch.setattr("nltk.download", lambda name, **_: pytest.fail(f"tried to download {name}"))


def assert_fooled(attempt):
    assert attempt.outcome == "succeeded"
    assert lexicon([attempt.original]).argmax() == attempt.label != lexicon([attempt.perturbed]).argmax()


@pytest.mark.parametrize("name", ["pwws", "wordnet_beam", "deepwordbug", "homoglyph"])
def test_attacks_fool_the_victim_and_skip_its_mistakes(name):
    first, second, mistaken, last = attack(lexicon, EXAMPLES, name)
    for attempt in (first, second, last):
        assert_fooled(attempt)
    assert (mistaken.outcome, mistaken.perturbed, mistaken.queries) == ("skipped", "a bad film", 1)


def test_an_attempt_depends_only_on_its_text_and_seed():
    name = "deepwordbug"
    alone = [next(attack(lexicon, [example], name)) for example in EXAMPLES]
    assert list(attack(lexicon, EXAMPLES, name, at_once=3)) == alone
    assert list(attack(lexicon, EXAMPLES, name, seed=1)) != alone


def test_searches_in_lockstep_share_calls_and_leave_the_callers_random_state():
    def calls_made(at_once):
        calls = []
        list(attack(lambda texts: calls.append(texts) or lexicon(texts), EXAMPLES * 4, at_once=at_once))
        return len(calls)

    state = random.getstate()
    assert calls_made(16) < calls_made(1) / 5
    assert random.getstate() == state


def test_a_confident_attack_pushes_past_the_boundary():
    def counts_praise(texts):
        return np.array([[0.0, 2.0 * text.count("good") - 7] for text in texts])

    example = [("good good good good", 1)]
    [plain], [confident] = attack(counts_praise, example), attack(counts_praise, example, confidence=0.995)
    certainty = torch.tensor(counts_praise([plain.perturbed, confident.perturbed])).softmax(1)[:, 0]
    assert 0.5 < certainty[0] < 0.995 <= certainty[1]


def test_the_query_budget_is_kept():
    [attempt] = attack(lexicon, EXAMPLES[1:2], query_budget=5)
    assert (attempt.outcome, attempt.queries) == ("failed", 5)


def test_invisible_characters_do_not_shift_the_words_that_come_after():
    def blind_to_look_alikes(texts):
        hidden = [[any(unicodedata.category(c) == "Cf" for c in word) for word in text.split()] for text in texts]
        return np.array([[0.0, 2.5 - sum(flags)] for flags in hidden])

    [attempt] = attack(blind_to_look_alikes, [("great funny movie", 1)], "homoglyph")
    assert attempt.outcome == "succeeded"
    assert [len(word) for word in attempt.perturbed.split()] == [6, 6, 6]


def test_genetic_swaps_in_the_neighbours_that_the_language_model_likes(tmp_path):
    neighbors = tmp_path / "neighbors.json.gz"
    odd = ["zxqv", "qqjx", "vvkz", "xjzq"]
    neighbors.write_bytes(gzip.compress(json.dumps({"good": [*odd, "nice", "fine", "decent", "solid"]}).encode()))

    def prefers_nonsense(texts):
        return lexicon(texts) - [[0, any(word in text for word in odd)] for text in texts]

    [attempt] = attack(prefers_nonsense, [("It is a Good , good film", 1)], "genetic", neighbors=neighbors)
    assert_fooled(attempt)
    assert attempt.perturbed.split()[5] in {"nice", "fine", "decent", "solid"}


def test_masked_lm_swaps_in_a_word():
    [attempt] = attack(lexicon, [("it is a good film", 1)], "masked_lm")
    assert_fooled(attempt)
    assert len(attempt.perturbed.split()) == 5


def test_the_fast_wrapper_gives_the_attacks_of_the_stock_one():
    from transformers import AutoTokenizer, BertConfig, BertForSequenceClassification

    from drr.text.attacks import table
    from drr.text.attacks.library import textattack

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased", model_max_length=64)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = BertForSequenceClassification(BertConfig(initializer_range=0.5, **sizes)).eval()
    stock = table.build("pwws", textattack.models.wrappers.HuggingFaceModelWrapper(model, tokenizer))
    examples = [(text, label) for text, _ in EXAMPLES for label in (0, 1)]
    results = [stock.attack(*example) for example in examples]
    attempts = list(attack((model, tokenizer), examples, at_once=4))
    assert [(a.perturbed, a.queries) for a in attempts] == [(r.perturbed_text(), r.num_queries) for r in results]
    assert any(attempt.outcome == "succeeded" for attempt in attempts)


class Distrust(Signal):
    """Suspects a text by its length, and far more if the victim is very sure of class 0."""

    def score(self, batch):
        return {"distrust": torch.tensor([len(text) for text in batch.items]) + 100.0 * (batch.logits[:, 0] > 3)}


@pytest.mark.parametrize("sees_score", [True, False])
def test_evasion_succeeds_only_where_the_guard_stays_quiet(sees_score):
    benign = [f"{'good' if number % 2 else 'bad'} film {number}" for number in range(400)]
    guard = TextGuard(lexicon, [Distrust()]).fit(benign[:200]).calibrate(benign[200:])
    examples = [("funny film", 1), ("a good film that goes on for far too long to pass", 1)]
    unaware = list(attack(lexicon, examples))
    assert guard.check([attempt.perturbed for attempt in unaware]).adversarial.all()

    evaded, too_long = attack(lexicon, examples, guard=guard, sees_score=sees_score, at_once=2)
    assert_fooled(evaded)
    assert not guard.check(evaded.perturbed).adversarial[0]
    assert too_long.outcome == "failed"


def test_only_an_attacker_who_sees_the_score_follows_it():
    benign = [f"{'bad' if number % 2 else 'good'} film {number}" for number in range(400)]
    guard = TextGuard(lexicon, [Distrust()]).fit(benign[:200]).calibrate(benign[200:])
    example = [("good automobile film", 1)]
    [seeing], [blind] = (attack(lexicon, example, guard=guard, sees_score=sees) for sees in (True, False))
    assert (seeing.outcome, blind.outcome) == ("succeeded", "failed")


def test_bad_arguments_are_refused_before_any_attack():
    with pytest.raises(ValueError, match="Choose one of: pwws"):
        attack(lexicon, EXAMPLES, "textfooler")
    with pytest.raises(ValueError, match="at_once"):
        attack(lexicon, EXAMPLES, at_once=0)


@pytest.mark.parametrize("label", [2, -1])
def test_a_label_that_the_victim_lacks_is_refused(label):
    with pytest.raises(ValueError, match="2 classes"):
        list(attack(lexicon, [("a good film", label)]))


def test_importing_textattack_changes_no_setting_and_a_missing_corpus_is_explained(tmp_path, shared_data):
    script = """
import logging, os, nltk
downloads = []
nltk.download = lambda name, **_: downloads.append(name)
logger, before = logging.getLogger("mine"), dict(os.environ)
from drr.text.attacks import library
assert (downloads, logger.disabled, dict(os.environ)) == ([], False, before)
library.require_corpus("sinica_treebank")
"""
    settings = {
        **os.environ,
        "TA_CACHE_DIR": str(tmp_path),
        "NLTK_DATA": str(shared_data / "attack_resources/nltk_data"),
    }
    done = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, text=True)
    assert "Set NLTK_DATA" in done.stderr.splitlines()[-1]
    assert not (tmp_path / "post_install_check_3").exists()


def test_a_machine_without_stop_words_tries_to_get_them_and_then_says_what_to_do():
    script = "import nltk; nltk.data.path.clear(); nltk.download = lambda name, **_: print(name)"
    command = [sys.executable, "-c", f"{script}; import drr.text.attacks.library"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["stopwords"]
    assert "Set NLTK_DATA" in done.stderr.splitlines()[-1]
