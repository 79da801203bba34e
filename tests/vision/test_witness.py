import numpy as np
import pytest
import torch
from torch import nn

import drr
from drr.guard import judge_of
from drr.training import Schedule
from drr.vision import ImageGuard, Pixels, Strided, default_signals
from drr.vision.adaptive import evade, lure
from drr.vision.witness import Witness

BUDGET = 0.12


def ready(guard, digits):
    return guard.fit(digits["train"][0]).calibrate(digits["calibration"][0])


@pytest.fixture(scope="module")
def witnessed(victim, digits):
    witness = Witness(BUDGET, network=Strided(12), schedule=Schedule(200, 32, 0.01, muon_rate=0.07))
    return ready(ImageGuard(victim, [*default_signals(Pixels(16)), witness]), digits)


def test_a_witness_stops_attacks_that_know_the_guard(guard, witnessed, correct, digits):
    images, labels = (column[:30] for column in correct)
    without, with_witness = (evade(one, images, labels, BUDGET, steps=60, restarts=0)[1] for one in (guard, witnessed))
    assert without.sum() >= 8
    assert with_witness.sum() <= without.sum() / 2
    assert witnessed.check(digits["test"][0]).adversarial.mean() < 0.09


def test_the_witness_gives_way_to_a_budget_that_redraws_the_image(witnessed, correct):
    """If it did not, it would be hiding its gradients."""
    images, labels = (column[:12] for column in correct)
    assert lure(witnessed, images, (labels + 1) % 10, 1.0, steps=30)[1].all()
    assert evade(witnessed, images, labels, 1.0, steps=100, restarts=0)[1].sum() >= 9


def test_robust_to_trains_a_witness_that_is_saved_with_the_guard(victim, digits, tmp_path):
    images = digits["train"][0][:120, :, ::2, ::2]
    model = nn.Sequential(nn.Upsample(16), victim)
    guard = ImageGuard(model, [drr.signals.Margin()], robust_to=0.1).fit(images[:80]).calibrate(images[80:])
    guard.save(tmp_path)
    witnessed = drr.load(tmp_path, model).check(images).signals["witness"]
    np.testing.assert_allclose(witnessed, guard.check(images).signals["witness"], atol=1e-4)
    assert (witnessed[:80] < 0).mean() > 0.7


def test_a_given_witness_flags_alone_and_is_needed_to_load(victim, witnessed, digits, correct, tmp_path):
    robust = judge_of(witnessed).detector.signals[-1]._model
    guard = ready(ImageGuard(victim, [drr.signals.Margin()], witness=robust), digits)
    images, labels = (column[:30] for column in correct)
    attacked, passed = evade(
        ready(ImageGuard(victim, [drr.signals.Margin()]), digits), images, labels, BUDGET, steps=30
    )
    result = guard.check(attacked[passed])
    assert passed.sum() >= 8
    assert (result.adversarial & (result.repaired == labels[passed].numpy())).mean() > 0.6
    guard.save(tmp_path)
    assert np.array_equal(drr.load(tmp_path, victim, witness=robust).check(attacked[passed]).score, result.score)
    with pytest.raises(drr.LoadError, match="witness="):
        drr.load(tmp_path, victim)
    with pytest.raises(drr.LoadError, match="measures differently"):
        drr.load(tmp_path, victim, witness=lambda some: -10 * robust(some))


def test_what_cannot_be_a_witness_is_refused(victim, digits):
    with pytest.raises(ValueError, match="8 / 255"):
        ImageGuard(victim, robust_to=8)
    with pytest.raises(drr.VictimError, match="10 classes"):
        ImageGuard(victim, [drr.signals.Margin()], witness=lambda some: torch.zeros(len(some), 3)).fit(
            digits["train"][0]
        )
