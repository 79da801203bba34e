import copy

import pytest
import torch
from transformers import BertConfig, BertModel

from drr.models import int8, onednn


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    size = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 3, "num_attention_heads": 2}
    return BertModel(BertConfig(vocab_size=50, initializer_range=0.1, **size)).eval().requires_grad_(False)


def quantised(model):
    small = int8.in_int8(copy.deepcopy(model), copy.deepcopy(model))
    return lambda ids: small(ids, attention_mask=ids > 0).last_hidden_state


IDS = torch.randint(1, 50, (20, 30), generator=torch.Generator().manual_seed(0))


def test_it_is_near_the_float_model_and_ignores_its_batch_and_padding(model):
    run, exact = quantised(model), model(IDS).last_hidden_state
    assert 1e-4 < (run(IDS) - exact).norm() / exact.norm() < 0.05
    padded = torch.cat([IDS, IDS[:, :7]], 1)
    padded[3, 30:] = 0
    assert torch.allclose(run(padded)[3, :30], run(IDS[3:4])[0], rtol=0, atol=1e-9)


def test_it_answers_alike_where_there_is_no_onednn(model, monkeypatch):
    usual = quantised(model)(IDS)
    monkeypatch.setattr(int8, "runs_onednn", lambda device: False)
    assert torch.allclose(quantised(model)(IDS), usual, rtol=0, atol=1e-9)


def test_the_quicker_float_products_give_the_same_numbers(monkeypatch):
    monkeypatch.setattr(onednn, "_is_amd", lambda: True)
    layer, inputs = torch.nn.Linear(300, 300).requires_grad_(False), torch.randn(7, 43, 300)
    with torch.no_grad(), onednn.quick_products(torch.device("cpu")):
        quick, first = layer(inputs), layer(inputs[:, 0])
    assert torch.allclose(quick, layer(inputs), atol=1e-4)
    assert torch.allclose(first, quick[:, 0], atol=1e-4)
