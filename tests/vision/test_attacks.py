import importlib.util

import pytest
import torch

from drr.vision import ImageGuard
from drr.vision.adaptive import evade, weighted_pgd
from drr.vision.attacks import Attack
from drr.vision.pretrained import Pretrained

needs_foolbox = pytest.mark.skipif(not importlib.util.find_spec("foolbox"), reason="needs the recipes extra")

BUDGETS = {"fgsm-l2": 3, "fgsm-linf": 0.3, "pgd-l2": 2, "pgd-linf": 0.2, "square": 0.3}


@needs_foolbox
@pytest.mark.parametrize("method", [*BUDGETS, "deepfool-l2", "deepfool-linf", "carlini-wagner"])
def test_attacks_fool_the_victim_within_their_budget(method, victim, correct):
    torch.manual_seed(0)
    images, labels = (column[:20] for column in correct)
    attacked, fooled = Attack(method, BUDGETS.get(method))(victim, images, labels)
    assert torch.equal(fooled, victim(attacked).argmax(1) != labels)
    assert fooled.sum() >= 16
    assert 0 <= attacked.min() <= attacked.max() <= 1
    sizes = (attacked - images).flatten(1).norm(2 if method.endswith("l2") else torch.inf, dim=1)
    assert sizes.max() <= BUDGETS.get(method, torch.inf) + 1e-5


@needs_foolbox
def test_a_search_that_finds_nothing_is_no_success(victim, correct):
    images, labels = (column[:20] for column in correct)
    attacked, fooled = Attack("carlini-wagner", options={"steps": 1})(victim, images, labels)
    assert not fooled.any()
    assert torch.equal(attacked, images)


def test_an_attack_that_needs_a_budget_says_so():
    with pytest.raises(ValueError, match="budget"):
        Attack("pgd-linf")


@needs_foolbox
def test_knowing_the_guard_beats_ignoring_it(guard, victim, correct):
    images, labels = (column[:20] for column in correct)
    plain, fooled = Attack("pgd-linf", 0.2)(victim, images, labels)
    attacked, evaded = evade(guard, images, labels, 0.2, steps=100)
    assert evaded.sum() > (fooled.numpy() & ~guard.check(plain).adversarial).sum() + 5
    assert (attacked - images).abs().max() <= 0.2 + 1e-6


def test_a_larger_budget_evades_more(guard, correct):
    images, labels = (column[:20] for column in correct)
    small, large = (evade(guard, images, labels, budget, steps=100, restarts=0)[1].sum() for budget in (0.02, 0.4))
    assert small + 5 < large


def test_a_chosen_class_is_reached(guard, correct):
    images, labels = (column[:12] for column in correct)
    attacked, evaded = evade(guard, images, labels, 0.5, targets := (labels + 1) % 10, steps=100, restarts=0)
    assert evaded.sum() >= 8
    assert (guard.check(attacked[evaded]).label == targets[evaded].numpy()).all()


def test_evasion_goes_through_the_victims_own_crop(victim, digits, correct):
    class Cropping(Pretrained):
        def frame(self, image):
            return image[:, -16:, -16:].flip(2)

        def forward(self, images):
            return self.model(images)

    guard = ImageGuard(Cropping(victim, 1, None), embedding=None)
    guard.fit(digits["train"][0].flip(3)).calibrate(digits["calibration"][0].flip(3))
    images, labels = (column[:20] for column in correct)
    assert (guard.check(images.flip(3)).label == labels.numpy()).all()
    assert evade(guard, images.flip(3), labels, 0.4)[1].sum() >= 10


def test_alpha_trades_fooling_for_a_low_error(victim, correct):
    images, labels = correct

    def distance(attacked, logits):
        return (attacked - images).flatten(1).square().sum(1)

    bold, timid = (weighted_pgd(victim, distance, images, labels, 0.2, alpha, steps=40) for alpha in (0, 100))
    assert (victim(bold).argmax(1) == labels).float().mean() < 0.3
    assert (victim(timid).argmax(1) == labels).float().mean() > 0.9
