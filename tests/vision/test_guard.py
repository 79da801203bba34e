import copy

import numpy as np
import pytest
import torch
from PIL import Image

import drr
from drr.autoencoder import Objective
from drr.evaluation.metrics import auc
from drr.guard import judge_of
from drr.signals import Reconstruction
from drr.training import Schedule
from drr.vision import Convolutional, ImageGuard, Pixels, Strided
from drr.vision.adaptive import weighted_pgd


@pytest.fixture(scope="module")
def attacked(victim, correct):
    images, labels = correct
    images = weighted_pgd(victim, lambda images, logits: logits, images, labels, 0.15, alpha=0, steps=40)
    return images[victim(images).argmax(1) != labels]


def fitted(guard, digits):
    return guard.fit(digits["train"][0]).calibrate(digits["calibration"][0])


def test_it_separates_attacks_at_the_promised_rate(guard, victim, digits, attacked):
    images = digits["test"][0]
    benign = guard.check(images)
    assert np.array_equal(benign.label, victim(images).argmax(1))
    assert benign.adversarial.mean() < 0.09
    assert auc(benign.score, guard.check(attacked).score) > 0.95


def test_the_false_alarm_rate_is_the_one_asked_for_on_average(guard, digits):
    images = torch.cat([digits["calibration"][0], digits["test"][0]])
    guard, rates = copy.deepcopy(guard), []
    for seed in range(12):  # One split's rate has a standard deviation of 0.015.
        shuffled = images[np.random.default_rng(seed).permutation(len(images))]
        rates.append(guard.calibrate(shuffled[:400], fpr=0.05).check(shuffled[400:]).adversarial.mean())
    assert 0.035 < np.mean(rates) < 0.065


def test_harmless_changes_pass(guard, digits):
    images = digits["test"][0]
    noise = 4 / 255 * torch.randn(images.shape, generator=torch.Generator().manual_seed(0))
    for changed in images + noise, images * 1.1:
        assert guard.check(changed.clamp(0, 1)).adversarial.mean() < 0.1


def test_the_papers_drr_separates_attacks_and_survives_saving(victim, digits, attacked, tmp_path):
    signal = Reconstruction(
        Pixels(8), Convolutional("cnn", 0.25), Objective(temperature=2.0, margin=0.16), Schedule(250, 32, 0.01)
    )
    guard = fitted(ImageGuard(victim, [signal]), digits)
    guard.save(tmp_path)
    scores = drr.load(tmp_path, victim).check(attacked).score
    np.testing.assert_allclose(scores, guard.check(attacked).score, atol=1e-4)
    assert auc(guard.check(digits["test"][0]).score, scores) > 0.8


@pytest.mark.parametrize("network", [Convolutional("cnn", 0.1), Convolutional("vgg", 0.1), Strided(4, 8)], ids=str)
@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 32, 32), (3, 9, 21)])
def test_a_decoder_mirrors_its_encoder(network, shape):
    assert network.decoder(7, shape)(network.encoder(shape, 7)(torch.rand(2, *shape))).shape == (2, *shape)


def test_a_verdict_depends_on_the_picture_alone(guard, digits):
    images = digits["test"][0][:10]
    grey = [Image.fromarray((image[0] * 255).round().byte().numpy()) for image in images]
    expected = guard.check(images).score
    for form in grey, [picture.convert("RGBA") for picture in grey], images.permute(0, 2, 3, 1).numpy():
        np.testing.assert_allclose(guard.check(form).score, expected, atol=1e-3)
    np.testing.assert_allclose([guard.check([image]).score[0] for image in images], expected, atol=1e-3)


def test_other_sizes_are_resized_to_those_of_fit(guard, correct):
    images, labels = correct
    sizes = ((20 + index, 64 - index // 2) for index in range(len(images)))
    pictures = [Image.fromarray(image[0].numpy()).resize(next(sizes), Image.Resampling.BILINEAR) for image in images]
    assert (guard.check(pictures).label == labels.numpy()).mean() > 0.9


def test_a_failed_fit_does_not_settle_the_shape(victim, digits):
    guard = ImageGuard(victim, embedding=None)
    with pytest.raises(drr.InputError, match="at least"):
        guard.fit(torch.rand(2, 3, 40, 40))
    assert judge_of(guard.fit(digits["train"][0][:50])).modality.shape == (1, 16, 16)


def test_a_callable_that_returns_probabilities_and_changes_its_input(guard, victim, digits, attacked):
    def ask(images):
        probabilities = victim(images).double().softmax(1).numpy()
        images.zero_()
        return probabilities

    scores = fitted(ImageGuard(ask, embedding=None), digits).check(attacked).score
    np.testing.assert_allclose(scores, guard.check(attacked).score, atol=0.05)


def test_attacks_often_get_their_true_label_back(guard, victim, correct):
    images, labels = correct
    changed = weighted_pgd(victim, lambda images, logits: logits, images, labels, 0.15, alpha=0, steps=40)
    result = guard.check(changed)
    assert np.array_equal(result.repaired[~result.adversarial], result.label[~result.adversarial])
    caught = result.adversarial & (result.label != labels.numpy())
    assert (result.repaired == labels.numpy())[caught].mean() > 0.25  # A guess among the other classes gets 1 in 9.


def test_an_audit_uses_gradients_if_it_can_and_a_search_if_not(guard, victim, digits):
    found = guard.audit(digits["test"][0], attempts=30, examples=0).attacks
    assert [name.split(",")[0] for name in found] == ["FGSM", "PGD", "PGD that overshoots"]
    assert all(attack.fooled.share > 0.3 and attack.separation.auc > 0.9 for attack in found.values())
    _, stopping, overshooting = (attack.result.confidence.mean() for attack in found.values())
    assert overshooting > stopping
    remote = fitted(ImageGuard(lambda images: victim(images).numpy(), embedding=None), digits)
    assert remote.audit(digits["test"][0], attempts=10, examples=0).attacks["Square, 38/255"].fooled.share > 0.2


def test_a_multi_label_module_with_a_harmful_label(victim, digits, attacked):
    def two_labels(images):
        logits = victim(images)
        return torch.stack(
            [logits[:, :5].amax(1) - logits[:, 5:].amax(1), logits[:, 1::2].amax(1) - logits[:, ::2].amax(1)], 1
        )

    guard = ImageGuard(two_labels, embedding=None, multi_label=True, classes=["low", "odd"], harmful="odd")
    result = fitted(guard, digits).check(attacked)
    assert np.array_equal(result.label, two_labels(attacked) > 0)
    assert not result.adversarial[result.label[:, 1]].any()
    assert result.adversarial[~result.label[:, 1]].mean() > 0.5


def test_the_victim_is_left_as_it_was(victim, digits):
    training = copy.deepcopy(victim).train().requires_grad_()
    fitted(ImageGuard(training, embedding=None), digits).explain(digits["test"][0][:1])
    assert all(layer.training for layer in training.modules())
    assert all(parameter.grad is None for parameter in training.parameters())
    torch.testing.assert_close(training.state_dict(), victim.state_dict(), rtol=0, atol=0)


def test_it_asks_the_victim_twice_and_once_more_where_in_doubt_however_sure_the_victim_is(victim, digits, correct):
    asked = []
    guard = fitted(ImageGuard(lambda images: asked.append(len(images)) or victim(images), embedding=None), digits)
    asked.clear()
    guard.check(digits["test"][0][:200])
    assert 2.1 * 200 < sum(asked) < 2.35 * 200
    overshot = weighted_pgd(victim, lambda images, logits: torch.zeros(len(images)), *correct, 0.3, 0, steps=30)
    result = guard.check(overshot)
    is_sure = (result.label != correct[1].numpy()) & (result.confidence > 0.999)
    assert is_sure.sum() > 20
    assert (result.signals["sensitivity"][is_sure] > 0).mean() > 0.9


def test_the_heat_map_finds_where_the_attack_is(guard, victim, correct):
    images, labels = correct
    left = torch.arange(16) < 8
    on_left = []
    for side in left, ~left:

        def through_one_side(changed, side=side):
            return victim(changed.where(side, images))

        changed = weighted_pgd(through_one_side, lambda _, logits: logits, images, labels, 0.25, alpha=0, steps=80)
        changed = changed.where(side, images)
        maps = np.stack([entry.heatmap for entry in guard.explain(changed[victim(changed).argmax(1) != labels])])
        on_left.append(maps[..., left].sum() / maps.sum())
    assert on_left[0] > 0.6 > 0.4 > on_left[1]


def test_an_explanation_prints(guard, attacked):
    explanation = max(guard.explain(attacked[:10]), key=lambda entry: entry.heatmap.max())
    assert explanation.heatmap.shape == explanation.overlay().size == (16, 16)
    assert "##" in str(explanation)
    assert explanation._repr_html_().count("data:image/png") == 2
