"""A stand-in for a network, which finds red and green blobs, and scenes for it to look at."""

import cv2
import numpy as np
from PIL import Image

from wildlife_det.core.model_info import ModelInfo

RED, GREEN = (255, 0, 0), (0, 255, 0)


class BlobBackend:
    """Red blobs are foxes and green ones frogs. A blob scores 0.9 at full brightness, and less as it dims."""

    def __init__(self, **facts):
        self.info = ModelInfo(**{"class_names": ("fox", "frog"), "image_size": 160, "threshold": 0.5, **facts})
        self.batch_sizes = []

    def __call__(self, inputs):
        self.batch_sizes.append(len(inputs))
        found = [list(self._blobs(image)) for image in inputs]
        boxes = np.zeros((len(inputs), max(1, *map(len, found)), 4), np.float32)
        scores = np.zeros((*boxes.shape[:2], 2), np.float32)
        for image, blobs in enumerate(found):
            for index, (box, label, score) in enumerate(blobs):
                boxes[image, index], scores[image, index, label] = box, score
        return boxes, scores

    def _blobs(self, image):
        for label in (0, 1):
            strength = cv2.subtract(image[..., label], image[..., 1 - label])
            for x, y, width, height, area in cv2.connectedComponentsWithStats(np.uint8(strength > 80))[2][1:]:
                if area >= 4:
                    peak = strength[y : y + height, x : x + width].max()
                    yield (x, y, x + width, y + height), label, 0.9 * peak / 255


def ground(width, height, seed=0):
    """Grey ground with a texture, by which a camera's motion can be told."""
    coarse = np.random.default_rng(seed).integers(40, 200, (height // 6 + 1, width // 6 + 1), dtype=np.uint8)
    return cv2.cvtColor(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2RGB)


def scene(width, height, foxes=(), frogs=(), *, on=None):
    pixels = np.full((height, width, 3), 90, np.uint8) if on is None else on.copy()
    for colour, boxes in ((RED, foxes), (GREEN, frogs)):
        for left, top, right, bottom in boxes:
            pixels[max(0, top) : max(0, bottom), max(0, left) : max(0, right)] = colour
    return pixels


def use_blobs(monkeypatch, folder, backend=None):
    """Make every model file open as a ``BlobBackend``, and return the option that names one."""
    monkeypatch.setattr("wildlife_det.inference.predictor.open_backend", lambda *_, **__: backend or BlobBackend())
    (folder / "blobs.onnx").write_text("blobs")
    return f"weights={folder / 'blobs.onnx'}"


def save_photo(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path
