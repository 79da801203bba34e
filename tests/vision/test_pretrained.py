"""Tiny random models of each family, saved as their libraries save real ones."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms
from torchvision.transforms import v2
from toys import pictures, use_every_class

import drr
from drr.guard import judge_of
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
    use_every_class(model, model.eval()(**processor(pictures(40, 0), return_tensors="pt")).logits)
    model.save_pretrained(folder)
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
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model.pretrained_cfg))
    use_every_class(model, model(torch.stack([transform(picture) for picture in pictures(40, 0)])))
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    return lambda photos: model(torch.stack([transform(photo) for photo in photos]))


@pytest.mark.parametrize("save", [save_vit, save_resnet, save_timm])
def test_a_folder_is_asked_with_its_own_preprocessing(save, photos, tmp_path):
    torch.manual_seed(0)
    expected = save(tmp_path / "victim")(photos[:8]).detach()
    guard = ImageGuard(tmp_path / "victim", embedding=None).fit(photos[:50]).calibrate(photos[50:])
    answer = judge_of(guard).modality.query(list(judge_of(guard).modality.read(photos[:8]))).detach()
    assert (answer - expected).norm() < 0.05 * (expected - expected.mean(0)).norm()

    guard.save(tmp_path / "guard")
    as_floats = [np.asarray(photo) / 255 for photo in photos[:8]]
    np.testing.assert_allclose(drr.load(tmp_path / "guard").check(as_floats).score, guard.check(photos[:8]).score, 1e-3)


def test_a_pipeline_is_a_victim(photos, tmp_path):
    save_vit(tmp_path)
    pipeline = transformers.pipeline("image-classification", str(tmp_path))
    guard = ImageGuard(pipeline, embedding=None).fit(photos[:50]).calibrate(photos[50:])
    names = [judge_of(guard).modality.class_names[label] for label in guard.check(photos[:8]).label]
    assert names == [answers[0]["label"] for answers in pipeline(photos[:8])]


def test_a_guarded_pipeline_takes_float_images(photos, tmp_path):
    save_vit(tmp_path)
    pipeline = transformers.pipeline("image-classification", str(tmp_path))
    guard = ImageGuard(pipeline, embedding=None).fit([np.asarray(photo) / 255 for photo in photos[:50]])
    assert len(guard.calibrate(photos[50:]).check(torch.rand(2, 3, 40, 40))) == 2


@pytest.mark.parametrize("library", [transforms, v2])
def test_a_module_is_asked_through_its_own_transform(library, photos, tmp_path):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 24 * 24, 4))
    to_tensor = [transforms.ToTensor()] if library is transforms else [v2.ToImage(), v2.ToDtype(torch.float32, True)]
    steps = [library.Resize(28), library.CenterCrop(24), *to_tensor, library.Normalize([0.5] * 3, [0.2] * 3)]
    guard = ImageGuard(model, transform=(transform := library.Compose(steps)), embedding=None)
    result = guard.fit(photos[:50]).calibrate(photos[50:]).check(photos[:20])
    expected = model(torch.stack([transform(photo) for photo in photos[:20]])).softmax(1).amax(1)
    assert result.confidence == pytest.approx(expected.tolist(), abs=0.02)
    guard.save(tmp_path)
    assert drr.load(tmp_path, model, transform=transform).check(photos[:20]).score == pytest.approx(result.score)
    with pytest.raises(drr.LoadError, match="transform="):
        drr.load(tmp_path, model)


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
