import copy
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import constants
from onnx import numpy_helper

import wildlife_det
from tests.hub_models import FEATURES, save_detector, save_features
from wildlife_det import Predictor
from wildlife_det.export import pipeline
from wildlife_det.export.tracing import trace
from wildlife_det.inference.backends import pytorch
from wildlife_det.labels.demo import write_scenes
from wildlife_det.runs.folder import MODEL_LABELS

FIELD_COMPUTER = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "timm", "huggingface_hub"]))
from wildlife_det import Predictor
print(Predictor(sys.argv[1], threshold=0.01)(sys.argv[2]).scores.tolist())
"""
COSTS = ("parameters", "size_mb", "gflops", "latency_ms", "fps")


@pytest.fixture(scope="module", autouse=True)
def graphs(tmp_path_factory):
    """Each of the two networks is traced once, which takes seconds. The originals run in float32."""
    graphs = {}

    def traced(network, info, *, half):
        if (name := info.model["name"]) not in graphs:
            graphs[name] = trace(network, info, half=half)
        return copy.deepcopy(graphs[name])

    with pytest.MonkeyPatch.context() as patch:
        save_features(cache := tmp_path_factory.mktemp("hub"))
        patch.setattr(constants, "HF_HUB_CACHE", str(cache))
        patch.setattr(pytorch, "has_bfloat16", lambda _: False)
        patch.setattr(pipeline, "trace", traced)
        yield graphs


@pytest.fixture(scope="module")
def general(tmp_path_factory):
    folder = tmp_path_factory.mktemp("general")
    return f"hub:{save_detector(folder, size={'shortest_edge': 96, 'longest_edge': 96})}"


def fit(scenes, detector, output):
    options = [f"model.detector={detector}", f"model.features={FEATURES}", "model.crop_size=32", "image_size=128"]
    return wildlife_det.train(f"data.root={scenes}", "model=few_shot", *options, "plots=false", f"output={output}")


@pytest.fixture(scope="module")
def fitted(general, scenes, tmp_path_factory):
    return fit(scenes, general, tmp_path_factory.mktemp("fitted") / "run").folder


@pytest.fixture
def photo(scenes):
    return next(scenes.rglob("*.jpg"))


def read(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize("kind", ["onnx", "openvino"])
def test_a_general_detector_keeps_its_unpadded_input(cli, general, kind):
    cli("export", f"weights={general}", f"format={kind}", "output=out")
    for shape in [(60, 200, 3), (200, 150, 3)]:
        image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        before, after = (Predictor(weights, threshold=0.01)(image) for weights in (general, "out"))
        assert len(before) and after.names == before.names
        np.testing.assert_allclose(after.boxes, before.boxes, atol=0.05)


def test_a_few_shot_export_predicts_alone_and_without_torch(cli, fitted, scenes, photo, tmp_path):
    cli("export", f"weights={fitted}", f"data.root={scenes}", f"output={tmp_path / 'out'}")
    parity = read(tmp_path / "out/parity.json")
    assert parity["classifier"]["score_error"] < 0.001 and abs(parity["map_loss"]) < 0.001
    moved = shutil.move(tmp_path / "out", tmp_path / "moved")
    said = subprocess.run([sys.executable, "-c", FIELD_COMPUTER, moved, photo], capture_output=True, text=True)
    expected = Predictor(fitted, threshold=0.01)(photo).scores
    assert len(expected) and json.loads(said.stdout) == pytest.approx(expected, abs=1e-4), said.stderr
    assert set((moved / "trained_on.txt").read_text().split()) == set(read(fitted / "data.json")["trained_on"])


@pytest.mark.parametrize("broken", ["hub", "few_shot"])
def test_either_network_can_fail_the_export_and_then_neither_is_kept(cli, fitted, monkeypatch, tmp_path, broken):
    traced = pipeline.trace

    def spoilt(network, info, *, half):
        graph = traced(network, info, half=half)
        if info.model["name"] == broken:
            first = next(tensor for tensor in graph.graph.initializer if len(tensor.dims) == 4 and tensor.dims[3] > 1)
            first.CopyFrom(numpy_helper.from_array(-numpy_helper.to_array(first), first.name))
        return graph

    monkeypatch.setattr(pipeline, "trace", spoilt)
    said = cli("export", f"weights={fitted}", f"output={tmp_path / 'out'}", status=1).err
    assert "disagrees" in said and ("in the classifier" in said) == (broken == "few_shot")
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["parity.json"]


def test_a_detector_that_is_an_export_is_copied(cli, general, scenes, photo, tmp_path):
    cli("export", f"weights={general}", "format=openvino", "output=first")
    run = fit(scenes, "first", tmp_path / "run").folder
    cli("export", f"weights={run}", "output=out")
    expected = Predictor(run, threshold=0.01)(photo).scores
    assert "ms (" in cli("profile", f"weights={run}").out
    shutil.rmtree(run)
    shutil.rmtree("first")
    assert Predictor("out", threshold=0.01)(photo).scores == pytest.approx(expected, abs=1e-3)


def test_what_cannot_be_exported_is_refused_at_once(cli, general, tmp_path):
    assert "Use precision=fp32" in cli("export", f"weights={general}", "precision=fp16", "output=out", status=1).err
    assert not (tmp_path / "cwd/out").exists()


def test_a_few_shot_model_costs_its_detector_and_one_crop(cli, general, fitted, tmp_path):
    cli("profile", f"weights={general}", "image_size=128", f"output={tmp_path / 'alone'}")
    cli("profile", f"weights={fitted}", f"output={tmp_path / 'both'}")
    alone, both = (read(tmp_path / name / "profile.json") for name in ("alone", "both"))
    cost = read(fitted / "run.json")["cost"]
    assert all(cost[name] > 0 for name in COSTS) and cost["device"] == both["device"]
    assert all(cost[name] == both[name] > alone[name] > 0 for name in COSTS[:3])
    assert "weights=animals" in cli("profile", "model=few_shot", status=1).err


def test_a_few_shot_export_over_a_light_network_teaches(cli, trained, scenes, quick, graph, monkeypatch, tmp_path):
    run = fit(scenes, trained.folder, tmp_path / "run").folder
    monkeypatch.setattr(
        pipeline,
        "trace",
        lambda network, info, half: trace(network, info) if info.model["name"] == "few_shot" else graph,
    )
    cli("export", f"weights={run}", "output=teacher")
    shutil.rmtree(run)
    photos = write_scenes(tmp_path / "more", train=4, val=1, seed=7) / "train/images"
    cli("train", *quick, "teacher=teacher", f"unlabelled={photos}", "trainer.max_epochs=1", "output=taught")
    labels = read(tmp_path / "cwd/taught" / MODEL_LABELS)
    assert labels["seen_by_teacher"] and any(image["boxes"] for image in labels["images"])
