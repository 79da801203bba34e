"""The image recipes from end to end, on scikit-learn's digits with the least training that tells anything."""

import json
import runpy
import sys
from dataclasses import replace
from statistics import mean

import pytest
import torch
import weights

from drr.evaluation.metrics import auc
from drr.guard import judge_of
from drr.training import Schedule

pytest.importorskip("foolbox")

from drr_lab.probing import images as probing_images
from drr_lab.sources import REPOSITORY
from drr_lab.vision import settings, victims
from drr_lab.vision.bench import Bench


@pytest.fixture(scope="module", autouse=True)
def small(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRR_CACHE", str(tmp_path_factory.mktemp("cache")))
        profile = replace(settings.PROFILES["quick"], schedule=Schedule(60, 32), negatives=50, successes=10)
        patch.setitem(settings.PROFILES, "quick", profile)
        patch.setitem(settings.DATA_SETS, "sample", replace(settings.DATA_SETS["sample"], narrow=0.25, epochs=(4, 4)))
        yield


@pytest.fixture
def run(tmp_path, monkeypatch):
    def result_of(recipe, *options):
        monkeypatch.setattr(
            sys,
            "argv",
            [recipe, "--dataset" if "peers" in recipe else "--data", "sample", "--out", str(tmp_path), *options],
        )
        runpy.run_path(str(REPOSITORY / recipe), run_name="__main__")
        (path,) = tmp_path.glob("*.json")
        return json.loads(path.read_text())

    return result_of


def test_rows_are_disjoint_and_positives_are_successes():
    bench = Bench("sample", "quick")
    splits = [bench.training()[0] / 255, *(bench.rows(split)[0] for split in ("calibration", "development", "test"))]
    assert len(torch.cat(splits).unique(dim=0)) == sum(map(len, splits))
    attacked = bench.attacked("fgsm-linf")
    assert len(attacked.rows) >= 10
    assert bench.correct("test")[attacked.rows].all()
    assert (bench.logits(attacked.images).argmax(1) != bench.rows("test")[1][attacked.rows]).all()


def test_table_one(run, tmp_path):
    result = run("recipes/vision.py")
    assert result["victim"]["accuracy"] > 0.9
    assert result["mean_auc"]["guard"] > max(0.9, result["mean_auc"]["max_softmax"])
    assert len(result["attacks"]) == 14
    sizes = [result["attacks"][f"deepfool-{kind}"]["median_l2"] for kind in ("l2", "overshoot")]
    assert 1.5 * sizes[0] < sizes[1]
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_table_two(run):
    result = run("recipes/ablation.py")
    methods = result["methods"]
    assert list(methods) == ["crr0", "crr1", "crr2", "drr"]
    assert methods["drr"]["auc"] > methods["crr0"]["auc"]  # Even so little training shows what the hinges add.


def test_adaptive_attacks(run):
    result = run("recipes/adaptive.py", "--images", "4")
    assert result["weighted"]["drr"][0]["accuracy"] <= result["weighted"]["drr"][-1]["accuracy"]


def test_the_witness_recipe(run):
    result = run("recipes/witness.py", "--images", "6", "--steps", "12")
    witness = result["witness"]
    assert witness["chosen"] <= witness["any"] <= result["guard"]["any"]
    assert result["auc"]["with"] > 0.85


def test_the_weight_search_starts_from_the_default_and_only_gains():
    rows = weights.on_images("sample", None)["rows"]
    means = {name: mean(row["aucs"].values()) for name, row in rows.items()}
    assert rows["default"]["weights"]["margin"] == 2
    assert 0.8 < means["default"] <= means["best"]
    assert means["pixels"] != means["default"]


def test_a_monitor_stops_the_image_searches(monkeypatch):
    monkeypatch.setattr(probing_images, "BUDGET", 0.25)
    monkeypatch.setattr(probing_images, "SQUARE_QUERIES", 60)
    cells = probing_images.measure(Bench("sample", "quick"), 3)["hop_skip_jump"]
    assert (cells["monitored"]["noticed"], cells["monitored"]["fooled_and_unflagged"]) == (3, 0)


def test_the_image_peers_beat_chance_on_some_attack(run):
    pytest.importorskip("art")
    detectors = run("benchmarks/peers.py")["detectors"]
    assert len(detectors) == 7
    for name, entry in detectors.items():
        assert {cell["benign"] for cell in entry["attacks"].values()} == {50}
        if name != "subset_scanning":  # It is at chance on 8 px digits, so it has a plainer case below.
            assert max(cell["auc"] for cell in entry["attacks"].values()) > 0.75


def test_subset_scanning_ranks_noisy_images_above_clean_ones(guard, victim, digits):
    pytest.importorskip("art")
    from drr_rivals.images import subset_scanning

    (scan,) = subset_scanning(victim, {"first": 3}, digits["train"][0]).settings.values()
    clean = digits["test"][0][:40]
    noisy = (clean + torch.rand(clean.shape, generator=torch.Generator().manual_seed(0)) - 0.5).clamp(0, 1)
    assert auc(*(scan(judge_of(guard).detector.batch(list(images))) for images in (clean, noisy))) > 0.9


def test_photographs_have_their_classes_counted_from_zero(tmp_path):
    import photographs

    (tmp_path / "images.csv").write_text("ImageId,TrueLabel,TargetClass\nb,1000,3\na,1,2\n")
    paths, labels = photographs.labelled(tmp_path)
    assert ([path.name for path in paths], labels.tolist()) == (["a.png", "b.png"], [0, 999])


def test_muon_trains_a_victim():
    bench = Bench("sample", "quick")
    images, labels = bench.training()
    torch.manual_seed(0)
    model = bench.network.encoder(images.shape[1:], 10)
    before = model[0].weight.detach().clone()
    victims.train(model, images, labels, epochs=3, mirror=False)
    assert torch.cosine_similarity(before.flatten(), model[0].weight.flatten(), 0) < 0.99
    images, labels = bench.rows("test")
    assert (model(images).argmax(1) == labels).double().mean() > 0.9
