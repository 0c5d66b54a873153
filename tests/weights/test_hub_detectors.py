import json
import socket

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants
from PIL import Image
from safetensors.torch import load_file

from tests.hub_models import ARCHITECTURES, save_detector
from wildlife_det import Predictor, UserError
from wildlife_det.core.letterbox import network_input
from wildlife_det.core.photo import Photo
from wildlife_det.inference.backends.pytorch import TorchBackend
from wildlife_det.weights.pretrained import load_hub_detector

EDGES = {"size": {"shortest_edge": 120, "longest_edge": 200}}
FIXED = {"size": {"height": 128, "width": 160}}
PADDED = {"size": {"max_height": 160, "max_width": 160}, "pad_size": {"height": 160, "width": 160}}


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network in this test")

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert not attempts


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


@pytest.mark.parametrize(
    ("architecture", "processing"),
    [
        *((name, FIXED if name in ("rt_detr", "d_fine") else EDGES) for name in ARCHITECTURES),
        ("detr", FIXED | {"image_mean": [0.5] * 3, "rescale_factor": 1 / 128}),
        ("detr", PADDED),
    ],
)
def test_boxes_and_scores_are_those_of_the_models_own_processor(tmp_path, architecture, processing):
    save_detector(tmp_path, architecture, labels=("kudu",), **processing)
    blobs = Image.fromarray(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8))
    pixels = np.array(blobs.resize((240, 180), Image.Resampling.BICUBIC))
    detector, info = load_hub_detector(tmp_path / "model.safetensors")
    image, placement = network_input(Photo.from_array(pixels), info)
    (boxes,), (scores,) = TorchBackend(detector, info)(image[None])

    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path)
    resized = processor(images=pixels, do_rescale=False, do_normalize=False, do_pad=False, return_tensors="pt")
    assert np.abs(resized["pixel_values"][0].permute(1, 2, 0).numpy() - image.astype(float)).mean() < 1
    # The two resize with different filters, which is enough to change a random network's choice of boxes.
    inputs = processor(images=image, do_resize=False, return_tensors="pt")
    with torch.no_grad():
        output = transformers.AutoModelForObjectDetection.from_pretrained(tmp_path)(**inputs)
    spanned = (240, 240) if processing is PADDED else (180, 240)
    (expected,) = processor.post_process_object_detection(output, threshold=0, target_sizes=[spanned])
    theirs = expected["boxes"].numpy().clip(0, [240, 180] * 2)
    box_gaps = np.abs(theirs[:, None] - placement.to_image(boxes)).max(axis=2)
    score_gaps = np.abs(expected["scores"].numpy()[:, None] - scores[:, 0])
    assert len(theirs) == len(boxes) and ((box_gaps < 0.01) & (score_gaps < 1e-4)).any(axis=1).all()


def test_a_stretched_photo_keeps_its_detail_and_its_boxes_lie_in_it(tmp_path):
    predictor = Predictor(f"hub:{save_detector(tmp_path, 'rt_detr', **FIXED)}", threshold=0.01)
    assert predictor.shrink(Photo.from_array(np.zeros((900, 1600, 3), np.uint8))).pixels.shape[0] >= 128
    found = predictor(np.full((90, 700, 3), 99, np.uint8))
    assert found.class_names == ("animal", "person", "vehicle")
    assert len(found) and (found.boxes <= [700, 90, 700, 90]).all()


def test_a_timm_backbone_as_transformers_4_saved_it_opens_without_the_network(tmp_path):
    config = transformers.DetrConfig.from_pretrained(save_detector(tmp_path, **EDGES))
    config.backbone_config = transformers.TimmBackboneConfig(backbone="test_resnet", out_indices=[4])
    transformers.DetrForObjectDetection(config).save_pretrained(tmp_path)
    edit_config(tmp_path, backbone_config=None, backbone="test_resnet", backbone_kwargs={"out_indices": [4]})
    assert load_hub_detector(tmp_path / "model.safetensors")[1].image_size == 160


def test_code_that_comes_with_a_model_is_never_run(tmp_path):
    (save_detector(tmp_path, **EDGES) / "own.py").write_text("raise SystemExit('it ran')")
    own = {"AutoConfig": "own.Config", "AutoModelForObjectDetection": "own.Model"}
    edit_config(tmp_path, auto_map=own, attn_implementation="team/kernel")
    assert Predictor(f"hub:{tmp_path}").info.model["architecture"] == "detr"
    edit_config(tmp_path, model_type="own")
    with pytest.raises(UserError, match="not one of transformers' own"):
        Predictor(f"hub:{tmp_path}")


def test_folders_that_cannot_be_used_are_refused(tmp_path):
    tensors = save_detector(tmp_path, **EDGES) / "model.safetensors"
    torch.save(load_file(tensors), tmp_path / "pytorch_model.bin")
    tensors.write_bytes(tensors.read_bytes()[:-100])
    with pytest.raises(UserError, match=r"is damaged\. Copy it again"):
        Predictor(f"hub:{tmp_path}")
    edit_config(tmp_path, backbone_config=None, backbone="team/backbone")
    with pytest.raises(UserError, match="needs a second one, team/backbone"):
        Predictor(f"hub:{tmp_path}")
    tensors.unlink()
    with pytest.raises(UserError, match=r"has no model\.safetensors\. Save the model, as safetensors"):
        Predictor(f"hub:{tmp_path}")
