"""Each kind of victim that people have, as a real object of its library."""

import json
from itertools import pairwise

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from toys import POSTS, REVIEWS, TEXTS, save_text_classifier
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer, pipeline
from typer.testing import CliRunner

import drr
from drr.cli.app import app
from drr.signals import Margin
from drr.text import TextGuard
from drr.text.victims import as_text_victim

MOODS = [("sour", "glad")[row["label"]] for row in REVIEWS]
NEW = TEXTS[200:230]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_text_classifier(tmp_path_factory.mktemp("victim"))


def ready(victim, texts=TEXTS, **settings):
    return TextGuard(victim, [Margin()], **settings).fit(texts[:80]).calibrate(texts[80:120])


def names(guard, texts=NEW):
    return [guard.classes[label] for label in guard.check(texts).label]


def test_scikit_learn():
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(TEXTS[400:], MOODS[400:])
    assert names(ready(model)) == model.predict(NEW).tolist()
    wanted = np.array([[mood == "glad", "the" in text] for text, mood in zip(TEXTS, MOODS, strict=True)])
    model = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LogisticRegression())).fit(TEXTS[400:], wanted[400:])
    assert np.array_equal(ready(model).check(NEW).label, model.predict(NEW))


def test_setfit():
    setfit = pytest.importorskip("setfit", exc_type=ImportError)
    from sentence_transformers import SentenceTransformer

    body = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    head = LogisticRegression().fit(body.encode(TEXTS[400:460]), [row["label"] for row in REVIEWS[400:460]])
    model = setfit.SetFitModel(body, head, labels=["sour", "glad"])
    assert names(ready(model)) == list(model.predict(NEW))


def test_an_onnx_folder(folder, tmp_path):
    model, tokenizer = (
        AutoModelForSequenceClassification.from_pretrained(folder, attn_implementation="eager"),
        AutoTokenizer.from_pretrained(folder),
    )

    class Logits(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, input_ids):
            return self.model(input_ids=input_ids).logits

    for part in (model.config, tokenizer):
        part.save_pretrained(tmp_path)
    example, axes = tokenizer(TEXTS[:1], return_tensors="pt").input_ids, {"input_ids": {1: "tokens"}}
    torch.onnx.export(
        Logits().eval(), example, tmp_path / "model.onnx", input_names=list(axes), dynamic_axes=axes, dynamo=False
    )
    assert ready(tmp_path).check(NEW).confidence == pytest.approx(ready(folder).check(NEW).confidence, abs=1e-4)


def test_a_peft_adapter_and_its_bundle(folder, tmp_path):
    import peft

    torch.manual_seed(0)
    config = peft.LoraConfig(task_type="SEQ_CLS", r=2, lora_alpha=1, init_lora_weights=False)
    model = peft.get_peft_model(AutoModelForSequenceClassification.from_pretrained(folder), config).eval()
    model.save_pretrained(tmp_path / "adapter")
    expected = model(**AutoTokenizer.from_pretrained(folder)(NEW, padding=True, return_tensors="pt")).logits.softmax(1)
    ready(tmp_path / "adapter").save(tmp_path / "guard", bundle=True)
    (tmp_path / "adapter").rename(tmp_path / "gone")
    confidence = drr.load(tmp_path / "guard").check(NEW).confidence
    assert confidence == pytest.approx(expected.amax(1).tolist(), abs=1e-4)
    assert confidence != pytest.approx(ready(folder).check(NEW).confidence, abs=1e-3)


def test_a_zero_shot_pipeline_and_pairs(folder):
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    model.config.label2id = {"contradiction": 0, "entailment": 1}
    zero_shot = pipeline("zero-shot-classification", model, tokenizer=folder)
    labels = ["music", "food", "film"]
    assert names(ready(zero_shot, classes=labels)) == [answer["labels"][0] for answer in zero_shot(NEW, labels)]
    with pytest.raises(drr.VictimError, match="needs its labels"):
        TextGuard(zero_shot)

    pairs = [{"text": first, "text_pair": second} for first, second in pairwise(TEXTS)]
    expected = [answer["label"] for answer in pipeline("text-classification", folder)(pairs[200:230])]
    assert names(ready(folder, pairs), pairs[200:230]) == expected


def test_a_regression_head_is_refused(folder):
    model = AutoModelForSequenceClassification.from_pretrained(folder, problem_type="regression")
    with pytest.raises(drr.VictimError, match="regression head"):
        TextGuard((model, AutoTokenizer.from_pretrained(folder)))


def test_a_model_with_relative_positions_is_read_past_its_nominal_limit(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder, model_max_length=int(1e30))
    size = {"hidden_size": 8, "pooler_hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    deberta_v3 = {"relative_attention": True, "position_biased_input": False, "max_position_embeddings": 16}
    config = AutoConfig.for_model("deberta-v2", vocab_size=len(tokenizer), initializer_range=0.4, **size, **deberta_v3)
    model, text = AutoModelForSequenceClassification.from_config(config).eval(), " ".join(TEXTS[:6])
    expected = model(**tokenizer(text, return_tensors="pt")).logits
    assert torch.allclose(as_text_victim((model, tokenizer))([text]), expected, atol=1e-5)


def test_toxic_bert_has_its_pipelines_labels_in_python_scan_and_serve(tmp_path):
    from fastapi.testclient import TestClient

    from drr.serving import create_app

    guard = TextGuard("unitary/toxic-bert", light=True, harmful="toxic").fit(POSTS[:60]).calibrate(POSTS[60:120])
    texts = ["Thank you for your help.", "You stupid idiot.", "I will kill you.", "You s t u p i d  1d10t."]
    answers = pipeline("text-classification", "unitary/toxic-bert", top_k=None)(texts)
    expected = [{one["label"] for one in answer if one["score"] > 0.5} for answer in answers]
    assert (expected[0], expected[1] >= {"toxic", "insult"}) == (set(), True)

    result = guard.check(texts)
    assert [set(np.array(guard.classes)[row]) for row in result.label] == expected
    guard.save(tmp_path)
    scanned = CliRunner().invoke(app, ["scan", str(tmp_path), "-"], input="\n".join(texts)).stdout.splitlines()
    served = TestClient(create_app(guard)).post("/check", json={"inputs": texts}).json()["results"]
    for rows in (list(map(json.loads, scanned)), served):
        assert [set(row["label_name"]) for row in rows] == expected
        assert ["toxic" in row["repaired_name"] for row in rows] == [False, True, True, True]
