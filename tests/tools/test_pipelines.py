import pytest
import toys
from transformers import pipeline

import drr
from drr.signals import Margin
from drr.text import TextGuard

TEXTS = toys.TEXTS[:60]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return pipeline("text-classification", toys.save_text_classifier(tmp_path_factory.mktemp("victim")), device="cpu")


@pytest.fixture(scope="module")
def its_guard(classifier):
    return TextGuard(classifier, [Margin()]).fit(toys.TEXTS[100:200]).calibrate(toys.TEXTS[200:300], fpr=0.2)


def with_verdicts(predictions, result):
    rows = zip(predictions, result.adversarial, result.p_value, strict=True)
    return [{**prediction, "adversarial": flag, "p_value": p_value} for prediction, flag, p_value in rows]


def test_predictions_are_the_pipelines_with_the_guards_verdicts(classifier, its_guard, tmp_path):
    expected = with_verdicts(classifier(TEXTS), its_guard.check(TEXTS))
    assert {prediction["adversarial"] for prediction in expected} == {True, False}
    its_guard.save(tmp_path)
    for guard in (its_guard, tmp_path):
        wrapped = drr.guarded(classifier, guard)
        assert wrapped(TEXTS) == wrapped.predict(TEXTS) == list(wrapped(text for text in TEXTS)) == expected
    assert wrapped(TEXTS[0]) == expected[:1]
    assert wrapped([]) == []
    assert wrapped.model is classifier.model


def test_every_top_class_carries_the_verdict(classifier, its_guard):
    answers = drr.guarded(classifier, its_guard)(TEXTS[:3], top_k=None)
    expected = [[p_value] * 2 for p_value in its_guard.check(TEXTS[:3]).p_value]
    assert [[entry["p_value"] for entry in answer] for answer in answers] == expected


def test_what_the_guard_cannot_check_gets_no_prediction(classifier, its_guard):
    wrapped = drr.guarded(classifier, its_guard)
    for inputs, options in (({"text": "a", "text_pair": "b"}, {}), ([None], {}), ("a", {"max_length": 4})):
        with pytest.raises(drr.InputError):
            wrapped(inputs, **options)


def test_another_models_guard_is_refused(classifier, guard):
    with pytest.raises(drr.VictimError, match="not the victim"):
        drr.guarded(classifier, guard)


def test_an_image_pipeline(tmp_path):
    from drr.vision import ImageGuard

    classifier = pipeline("image-classification", toys.save_image_classifier(tmp_path / "victim"), device="cpu")
    guard = ImageGuard(classifier, [Margin()]).fit(toys.pictures(40, 0)).calibrate(toys.pictures(40, 1))
    wrapped, photos = drr.guarded(classifier, guard), toys.pictures(4, 2)
    expected = with_verdicts([answer[0] for answer in classifier(photos)], guard.check(photos))
    assert [answer[0] for answer in wrapped(photos)] == expected
    photos[0].save(tmp_path / "photo.png")
    assert wrapped(photos[0])[0] == wrapped(str(tmp_path / "photo.png"))[0] == expected[0]


def test_a_pipeline_that_reads_less_than_the_guards_victim_is_refused(tmp_path):
    folder = toys.save_text_classifier(tmp_path)
    short = pipeline("text-classification", folder, truncation=True, max_length=8)
    with pytest.raises(drr.VictimError, match="reads 8 tokens"):
        drr.guarded(short, TextGuard(folder, [Margin()]).fit(toys.TEXTS[:99]).calibrate(toys.TEXTS[99:199]))
    guard = TextGuard(short, [Margin()]).fit(toys.TEXTS[:99]).calibrate(toys.TEXTS[99:199])
    names = [guard.classes[label] for label in guard.check(toys.TEXTS[:40]).label]
    assert [prediction["label"] for prediction in drr.guarded(short, guard)(toys.TEXTS[:40])] == names


def test_a_text_pipeline_is_not_run_twice(classifier, its_guard):
    wrapped, rows = drr.guarded(classifier, its_guard), []
    with classifier.model.register_forward_hook(lambda _, __, outputs: rows.append(len(outputs.logits))):
        wrapped(TEXTS[:5], batch_size=2)
    assert sum(rows) == 5
