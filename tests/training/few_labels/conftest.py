"""Red patches are animals, whose pattern is their species, and green ones are people. The features are DINOv2's."""

from pathlib import Path

import numpy as np
import pytest

from tests.inference.blobs import BlobBackend, ground, save_photo
from wildlife_det.inference.backends import onnx

SPECIES = ("striped", "spotted")
_ROWS, _COLUMNS = np.mgrid[:48, :48]
PATTERNS = {
    "striped": _ROWS % 12 < 6,
    "spotted": (_ROWS % 16 - 8) ** 2 + (_COLUMNS % 16 - 8) ** 2 < 20,
    "stump": _ROWS < 0,
    "stranger": np.random.default_rng(0).random((48, 48)) < 0.5,
}


class Site:
    """Makes photos and labels, and a detector that finds every patch."""

    def __init__(self):
        self.detector = BlobBackend(class_names=("animal", "person"))
        self.detector.description = "blobs"
        self.taken = 0
        Path("blobs.onnx").write_text("blobs")

    def photo(self, path, *things, labelled=SPECIES):
        self.taken += 1
        pixels, rows = ground(320, 160, seed=self.taken), []
        for place, thing in enumerate(things):
            left, top = 16 + 76 * place, 8 + 7 * self.taken % 96
            patch = pixels[top : top + 48, left : left + 48]
            patch[:] = (0, 255, 0) if thing == "person" else (255, 0, 0)
            patch[..., 2] = 255 * PATTERNS.get(thing, PATTERNS["striped"])
            if thing in labelled:
                rows.append(f"{labelled.index(thing)} {(left + 24) / 320} {(top + 24) / 160} 0.15 0.3\n")
        save_photo(Path(path), pixels)
        if "images" in Path(path).parts:
            label = Path(str(path).replace("images", "labels")).with_suffix(".txt")
            label.parent.mkdir(parents=True, exist_ok=True)
            label.write_text("".join(rows))

    def label(self, root="data", things=(*SPECIES, "stump", "person"), labelled=SPECIES):
        for split, count in (("train", 5), ("val", 2)):
            for number in range(count):
                self.photo(f"{root}/{split}/images/{split}{number}.png", *things, labelled=labelled)
        Path(root, "classes.txt").write_text("\n".join(labelled))
        model = ["model=few_shot", "model.detector=blobs.onnx", "model.crop_size=56"]
        return [f"data.root={root}", *model, "model.likeness=0.9", "plots=false"]  # all patches are much alike


@pytest.fixture
def site(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("WILDLIFE_DET_CACHE", str(tmp_path / "cache"))
    made = Site()
    monkeypatch.setattr(onnx, "load", lambda *_, **__: made.detector)
    return made
