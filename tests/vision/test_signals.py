import copy
import json
from pathlib import Path

import numpy as np
import pytest
import torch
import toys
from hypothesis import given
from hypothesis import strategies as st

import drr
from drr.core.scores import ScoreFormat
from drr.guard import judge_of
from drr.signals import Instability
from drr.vision import Embedding, ImageGuard
from drr.vision.modality import Images
from drr.vision.probes import LowPass, Mirrored, Shifted, Shrinkage
from drr.vision.signals import Grain, Roughness
from drr.vision.views import Denoised, Pixels

FIXTURES = Path(__file__).parents[1] / "fixtures"
shapes = st.tuples(st.sampled_from([1, 3]), st.integers(1, 13), st.integers(1, 13))


def wavy_victim(images):
    return images.flatten(1) @ torch.arange(108 * 4.0).view(108, 4).square().sin()


def batch_of(images):
    return drr.Batch(list(images), Images(wavy_victim, images.shape[1:]), ScoreFormat(4, probabilities=False))


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@given(shapes)
def test_keeping_every_component_gives_the_image_back(shape):
    images = noise(2, *shape).sigmoid()
    for probe in LowPass(brightness=6, colour=6), Shrinkage(level=1e-6):
        torch.testing.assert_close(torch.stack(probe(batch_of(images))), images, atol=1e-5, rtol=0)


@pytest.mark.parametrize("probe", [LowPass(), Shrinkage()])
def test_a_probe_removes_noise_and_keeps_the_picture(probe):
    ramp = torch.linspace(0.2, 0.8, 32).expand(1, 3, 32, 32)
    noisy = ramp + 4 / 255 * noise(1, 3, 32, 32)
    assert (probe(batch_of(noisy))[0] - ramp).norm() < 0.6 * (noisy - ramp).norm()


def test_a_shift_moves_the_picture_and_repeats_its_edge():
    image = torch.tensor([[[[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]]]])
    (moved,) = Shifted(LowPass(brightness=6))(batch_of(image))
    torch.testing.assert_close(moved, torch.tensor([[[0.1, 0.1, 0.2], [0.1, 0.1, 0.2], [0.4, 0.4, 0.5]]]))


@pytest.mark.parametrize(("side", "axis", "is_mirrored"), [(64, 3, True), (64, 2, False), (32, 3, False)])
def test_large_images_are_mirrored_unless_the_victim_tells_left_from_right(side, axis, is_mirrored, tmp_path):
    def victim(images):
        return 50 * (images.mean((1, axis))[:, :4] - 0.5)

    images = noise(120, 3, side, side).sigmoid()
    ImageGuard(victim, [Instability(Mirrored(Shrinkage(1e-6)))]).fit(images[:60]).calibrate(images[60:]).save(tmp_path)
    detector = judge_of(drr.load(tmp_path, victim)).detector
    (probed,) = detector.signals[0].probe(detector.batch([images[0]]))
    torch.testing.assert_close(probed, images[0].flip(2) if is_mirrored else images[0], atol=1e-5, rtol=0)


def test_the_denoised_view_hardly_sees_faint_noise():
    grey = torch.full((1, 3, 32, 32), 0.5)
    noisy = batch_of(grey + 2 / 255 * noise(1, 3, 32, 32))
    assert (noisy.view(Denoised(Pixels())) - grey).norm() < 0.3 * (noisy.view(Pixels()) - grey).norm()


def test_roughness_is_silent_up_to_noise_of_eight_grey_levels():
    images = 0.5 + torch.tensor([0, 4, 7.5, 12]).view(4, 1, 1, 1) / 255 * noise(1, 3, 64, 64)
    *tolerated, heavy = Roughness().score(batch_of(images))["roughness"].tolist()
    assert tolerated == [6, 6, 6]
    assert heavy > 8


def test_grain_is_silent_on_a_flat_image_up_to_noise_of_eight_grey_levels():
    images = 0.5 + torch.tensor([0, 4, 7.5, 12]).view(4, 1, 1, 1) / 255 * noise(1, 3, 128, 128)
    *tolerated, heavy = Grain().score(batch_of(images))["grain"].tolist()
    assert tolerated == [4, 4, 4]
    assert heavy > 5.5


def test_grain_tells_a_change_to_every_pixel_from_a_stronger_texture_that_leaves_some_sky():
    textured = 0.5 + 30 / 255 * noise(1, 3, 64, 64)
    textured[..., :12, :] = 0.7
    attacked = textured + 8 / 255 * noise(1, 1, 64, 64).sign()
    batch = batch_of(torch.cat([textured, attacked]))
    (plain, changed), roughness = Grain().score(batch)["grain"], Roughness().score(batch)["roughness"]
    assert changed > 2 * plain
    assert roughness[1] < 1.1 * roughness[0]


@given(shapes)
def test_grain_has_a_finite_value_and_gradient_for_black_images_of_any_shape(shape):
    images = torch.zeros(2, *shape, requires_grad=True)
    grain = Grain().score(batch_of(images))["grain"]
    assert grain.tolist() == [4, 4]
    assert torch.autograd.grad(grain.sum(), images)[0].isfinite().all()


def test_an_embedding_folder_is_used_and_found_again(victim, digits, tmp_path):
    pytest.importorskip("timm")
    view = Embedding(toys.save_timm_classifier(tmp_path / "embedding"), side=32)
    images = digits["test"][0]
    guard = ImageGuard(victim, embedding=view).fit(images[:300]).calibrate(images[300:400])
    result = guard.check(images[400:])
    assert (result.signals["disagreement"] < 0).mean() > 0.5  # Ten classes: it mostly agrees with the victim.
    guard.save(tmp_path / "guard")
    np.testing.assert_allclose(drr.load(tmp_path / "guard", victim).check(images[400:]).score, result.score, atol=1e-4)


def test_a_missing_embedding_names_the_way_out(victim, digits, tmp_path):
    with pytest.raises(drr.LoadError, match="embedding=None"):
        ImageGuard(victim, embedding=str(tmp_path)).fit(digits["train"][0][:40])


@pytest.mark.parametrize("name", ["format-1-image", "format-1-image-shifted", "format-1-image-grain"])
def test_an_image_guard_saved_by_a_release_still_opens(name):
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    result = drr.load(FIXTURES / name, wavy_victim).check(np.array(expected["inputs"], np.uint8))
    assert result.score == pytest.approx(expected["score"], abs=1e-2)
    assert result.adversarial.tolist() == expected["adversarial"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_the_guard_follows_the_victim_to_cuda(guard, victim, digits, tmp_path):
    guard.save(tmp_path)
    moved = drr.load(tmp_path, copy.deepcopy(victim).cuda())
    images = digits["test"][0]
    assert (moved.check(images).adversarial == guard.check(images).adversarial).mean() > 0.99
    assert all(tensor.is_cuda for signal in judge_of(moved).detector.signals for tensor in signal.state.values())
