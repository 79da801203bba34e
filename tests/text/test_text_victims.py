import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toys import TEXTS, save_text_classifier, text_victim
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer, pipeline

import drr
from drr.signals import Margin
from drr.text import TextGuard
from drr.text.batching import by_length
from drr.text.modality import MOST_CHARACTERS
from drr.text.victims import as_text_victim


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_text_classifier(tmp_path_factory.mktemp("victim"))


@pytest.fixture
def pair(folder):
    return AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)


def ready(victim):
    return TextGuard(victim, [Margin()]).fit(TEXTS[:100]).calibrate(TEXTS[100:200])


def test_every_form_of_victim_gives_the_same_verdicts(folder, pair):
    model, tokenizer = pair

    def remote(texts):
        return model(**tokenizer(texts, padding=True, return_tensors="pt")).logits.softmax(1).tolist()

    expected = ready(remote).check(TEXTS[200:260])
    for victim in (folder, pair, pipeline("text-classification", folder)):
        result = ready(victim).check(TEXTS[200:260])
        assert result.signals["margin"] == pytest.approx(expected.signals["margin"], abs=1e-4)
        assert np.array_equal(result.label, expected.label)


def test_a_victim_in_training_is_asked_without_dropout_and_left_as_it_was(folder, pair):
    model, tokenizer = pair
    model.train().classifier.eval()
    modes, settings = [layer.training for layer in model.modules()], tokenizer.backend_tokenizer.to_str()
    assert ready(pair).check(TEXTS[:9]).score == pytest.approx(ready(folder).check(TEXTS[:9]).score)
    assert [layer.training for layer in model.modules()] == modes
    assert tokenizer.backend_tokenizer.to_str() == settings
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())


@pytest.mark.parametrize(("architecture", "pad"), [("roberta", 0), ("gpt2", 0), ("gpt2", None)])
def test_other_architectures_take_long_texts_and_ignore_the_batch(pair, architecture, pad):
    tokenizer = pair[1]
    tokenizer.model_max_length, tokenizer.padding_side = int(1e30), "left"
    size = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 40}
    config = AutoConfig.for_model(architecture, vocab_size=len(tokenizer), pad_token_id=pad, **size)
    victim = as_text_victim((AutoModelForSequenceClassification.from_config(config), tokenizer))
    texts = [*TEXTS[:5], "", "film " * 500]
    assert torch.allclose(victim(texts), torch.cat([victim([text]) for text in texts]), atol=1e-5)


def test_a_folder_given_by_a_relative_path_is_found_again_from_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guard = ready(save_text_classifier("victim"))
    guard.save("guard")
    monkeypatch.chdir("guard")
    loaded = drr.load(".")
    assert isinstance(loaded, TextGuard)
    assert np.array_equal(loaded.check(TEXTS[:9]).score, guard.check(TEXTS[:9]).score)


def test_victims_that_cannot_work_are_refused(folder, pair, tmp_path):
    for part in (AutoModel.from_pretrained(folder), pair[1]):
        part.save_pretrained(tmp_path / "headless")
    for part in (pair[0].config, pair[1]):
        part.save_pretrained(tmp_path / "pickled")
    torch.save(pair[0].state_dict(), tmp_path / "pickled/pytorch_model.bin")
    cases = [
        (tmp_path / "headless", "not a trained classifier"),
        (tmp_path / "pickled", "safetensors"),
        (pair[0], "needs its tokenizer"),
        (None, "cannot be guarded"),
    ]
    for victim, message in cases:
        with pytest.raises(drr.VictimError, match=message):
            TextGuard(victim)


@pytest.mark.parametrize(
    "bad", [None, 7, float("nan"), b"bytes", ["a"], "\ud800", "x" * (MOST_CHARACTERS + 1)], ids=type
)
def test_what_is_not_a_text_is_an_error_with_its_position(bad):
    with pytest.raises(drr.InputError, match="position 300") as raised:
        ready(text_victim).check([*TEXTS[:300], bad])
    assert raised.value.position == 300


def test_a_string_is_one_input_and_a_table_is_none():
    guard, table = ready(text_victim), pd.DataFrame({"text": TEXTS[:3]}, index=[7, 8, 9])
    assert guard.check(TEXTS[0]).score == guard.check(TEXTS[:1]).score
    for column in (table["text"], np.array(TEXTS[:3]), iter(TEXTS[:3])):
        assert np.array_equal(guard.check(column).score, guard.check(TEXTS[:3]).score)
    for other in (table, {"text": TEXTS}, None, 7):
        with pytest.raises(drr.InputError, match="one column"):
            guard.check(other)


def test_fit_learns_from_a_sample_but_remembers_every_text():
    asked = []
    guard = TextGuard(lambda texts: asked.extend(texts) or text_victim(texts), [Margin()], fit_rows=50).fit(TEXTS)
    assert len(set(asked)) == 50
    assert max(map(TEXTS.index, asked)) > 800
    with pytest.raises(drr.CalibrationError, match="given to fit"):
        guard.calibrate([text for text in TEXTS if text not in asked])


@given(st.lists(st.integers(1, 600), max_size=80), st.sampled_from(["cpu", "cuda"]))
def test_batching_by_length_takes_every_text_once(lengths, device):
    assert sorted(row for group in by_length(lengths, device) for row in group) == list(range(len(lengths)))
