"""Tiny random models of each family, saved as their libraries save real ones."""

import numpy as np
import pytest
import torch
from PIL import Image

import drr
from drr.vision import ImageGuard

transformers = pytest.importorskip("transformers")
timm = pytest.importorskip("timm")

VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 28, "patch_size": 14}


@pytest.fixture(scope="module")
def photos():
    generator = np.random.default_rng(0)
    coarse = (Image.fromarray(generator.integers(256, size=(5, 5, 3), dtype=np.uint8)) for _ in range(90))
    return [picture.resize(tuple(generator.integers(30, 90, 2).tolist())) for picture in coarse]


def save_transformers(folder, model, processor):
    model.eval().save_pretrained(folder)
    processor.save_pretrained(folder)
    return lambda photos: model(**processor(photos, return_tensors="pt")).logits


def save_vit(folder):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=5, intermediate_size=16, **VIT))
    return save_transformers(folder, model, transformers.ViTImageProcessor(size={"height": 28, "width": 28}))


def save_resnet(folder):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], num_labels=5)
    processor = transformers.ConvNextImageProcessor(size={"shortest_edge": 32}, crop_pct=0.8)
    return save_transformers(folder, transformers.ResNetForImageClassification(config), processor)


def save_timm(folder):
    model = timm.create_model("test_resnet", num_classes=5).eval()
    model.pretrained_cfg |= {"input_size": (3, 32, 32), "crop_pct": 0.8}
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model.pretrained_cfg))
    return lambda photos: model(torch.stack([transform(photo) for photo in photos]))


@pytest.mark.parametrize("save", [save_vit, save_resnet, save_timm])
def test_a_folder_is_asked_with_its_own_preprocessing(save, photos, tmp_path):
    torch.manual_seed(0)
    expected = save(tmp_path / "victim")(photos[:8]).detach()
    guard = ImageGuard(tmp_path / "victim", embedding=None).fit(photos[:50]).calibrate(photos[50:])
    answer = guard.modality.query(list(guard.modality.read(photos[:8]))).detach()
    assert (answer - expected).norm() < 0.05 * (expected - expected.mean(0)).norm()

    guard.save(tmp_path / "guard")
    as_floats = [np.asarray(photo) / 255 for photo in photos[:8]]
    np.testing.assert_allclose(drr.load(tmp_path / "guard").check(as_floats).score, guard.check(photos[:8]).score, 1e-3)


def test_a_pipeline_is_a_victim(photos, tmp_path):
    save_vit(tmp_path)
    pipeline = transformers.pipeline("image-classification", str(tmp_path))
    guard = ImageGuard(pipeline, embedding=None).fit(photos[:50]).calibrate(photos[50:])
    names = [guard.modality.class_names[label] for label in guard.check(photos[:8]).label]
    assert names == [answers[0]["label"] for answers in pipeline(photos[:8])]


def test_a_model_without_a_trained_head_is_refused(tmp_path):
    transformers.ViTModel(transformers.ViTConfig(**VIT)).save_pretrained(tmp_path)
    transformers.ViTImageProcessor().save_pretrained(tmp_path)
    with pytest.raises(drr.VictimError, match="not a trained classifier"):
        ImageGuard(tmp_path)


def test_pickled_weights_are_not_loaded(tmp_path):
    save_vit(tmp_path)
    torch.save(transformers.AutoModel.from_pretrained(tmp_path).state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(drr.VictimError, match="safetensors"):
        ImageGuard(tmp_path)
