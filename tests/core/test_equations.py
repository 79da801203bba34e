import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor

from drr.autoencoder import METHODS, Autoencoder, Dense, Objective
from drr.autoencoder.labels import random_rivals, relocate, rescale
from drr.autoencoder.losses import distance_hinge, spread_hinge
from drr.core.decision import Exclusive
from drr.training import seeded

CPU = torch.device("cpu")


def test_rescaling_divides_logits_by_the_temperature():
    assert rescale(tensor([[0.0, math.log(9)]]), 2.0)[0].tolist() == pytest.approx([0.25, 0.75])


def test_relocation_swaps_the_largest_entry_with_the_target():
    relocated = relocate(tensor([[0.1, 0.7, 0.2]]), tensor([[0, 2]]))
    assert torch.equal(relocated, tensor([[[0.7, 0.1, 0.2], [0.1, 0.2, 0.7]]]))


@given(st.integers(2, 12), st.integers(1, 20), st.integers(0, 1000))
def test_counterexamples_claim_distinct_wrong_classes_and_keep_every_value(classes, count, seed):
    with seeded(seed, CPU):
        features = rescale(torch.randn(5, classes), 2.0)
        rivals = random_rivals(features, count)
    relocated = relocate(features, rivals)
    assert all(len(set(row)) == min(count, classes - 1) for row in rivals.tolist())
    assert (rivals != features.argmax(1, keepdim=True)).all()
    assert torch.equal(relocated.argmax(2), rivals)
    assert (relocated.sort().values == features.sort().values[:, None]).all()


def test_likeliest_rivals_and_lead():
    logits = tensor([[1.0, 5.0, 3.0, -2.0]])
    assert Exclusive().rivals(logits, 2).tolist() == [[2, 0]]
    assert Exclusive().lead(logits.expand(2, -1), tensor([1, 0])).tolist() == [2.0, -4.0]


def test_spread_hinge_reads_the_closest_pair():
    # The pairs are 0.1, 1.0 and 0.9 apart. The reconstruction is closer still, and must not count.
    counterexamples = tensor([[[0.0, 0.0], [0.2, 0.0], [1.0, 1.0]]])
    assert spread_hinge(counterexamples, tensor([[0.0, 0.0]]), margin=0.5) == pytest.approx(0.4)
    assert spread_hinge(counterexamples, tensor([[0.0, 0.0]]), margin=0.05) == 0


def test_spread_hinge_pairs_a_lone_counterexample_with_the_reconstruction():
    assert spread_hinge(tensor([[[0.0, 0.4]]]), tensor([[0.0, 0.0]]), margin=0.5) == pytest.approx(0.3)


def test_distance_hinge_reads_the_closest_counterexample_of_each_input():
    counterexamples = tensor([[[0.1, 0.3], [1.0, 1.0]], [[2.0, 2.0], [3.0, 3.0]]])
    assert distance_hinge(counterexamples, torch.zeros(2, 2), margin=0.5) == pytest.approx((0.3 + 0.0) / 2)


def autoencoder(method):
    with seeded(0, CPU):
        return Autoencoder(Dense(8), Objective(method, margin=5.0, fidelity=3.0, latent=2), (4,), classes=3)


VIEWS, LOGITS = torch.arange(8.0).reshape(2, 4) / 8, tensor([[2.0, 0.0, -2.0], [-1.0, 3.0, -2.0]])


@pytest.mark.parametrize(
    ("method", "spread", "distance"), [("crr0", 0, 0), ("crr1", 1, 0), ("crr2", 0, 1), ("drr", 1, 1)]
)
def test_each_method_sums_its_own_terms(method, spread, distance):
    model = autoencoder(method)
    decoded = model(VIEWS, LOGITS, Exclusive().rivals(LOGITS, 2))
    expected = (
        3.0 * (decoded[:, 0] - VIEWS).abs().mean()
        + spread * spread_hinge(decoded[:, 1:], decoded[:, 0], 5.0)
        + distance * distance_hinge(decoded[:, 1:], VIEWS, 5.0)
    )
    assert model.loss(VIEWS, LOGITS).item() == pytest.approx(expected.item())


@pytest.mark.parametrize("method", METHODS)
def test_only_hvr_ignores_the_label_and_only_hlr_the_input(method):
    model = autoencoder(method)
    assert torch.equal(model(VIEWS, LOGITS), model(VIEWS, -LOGITS)) == (method == "hvr")
    assert torch.equal(model(VIEWS, LOGITS), model(-VIEWS, LOGITS)) == (method == "hlr")


def test_the_score_is_the_l2_error():
    model = autoencoder("drr")
    model.decoder = torch.nn.Linear(5, 4)
    model.decoder.weight.data.zero_(), model.decoder.bias.data.zero_()
    assert model.errors(tensor([[3.0, 0.0, 4.0, 0.0]]), LOGITS[:1]).item() == 5.0
