import io
import json
import zlib

import numpy as np
import pytest
from PIL import Image

from wildlife_det.labels.loading import load_data


def picture(seed, size=(100, 80)):
    coarse = np.random.default_rng(seed).integers(30, 226, (10, 12, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def write_files(root, files):
    """None stands for a 100x80 picture of its own; a dict or list is JSON."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            content = picture(zlib.crc32(name.encode()))
        if isinstance(content, Image.Image):
            content.save(path)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=1)).encode())
    return root


class Made:
    """Makes data folders, loads them, and gives the result in a form that is easy to compare."""

    picture = staticmethod(picture)
    write_in = staticmethod(write_files)

    def __init__(self, root):
        self.root = root

    def write(self, files):
        return write_files(self.root, files)

    def load(self, files=None, *, for_training=False, as_it_lies=False, **options):
        return load_data({"root": self.write(files or {}), **options}, for_training=for_training, as_it_lies=as_it_lies)

    def read(self, files=None, **options):
        """Boxes by split and image, with no split made."""
        self.data = self.load(files, as_it_lies=True, **options)
        return self.boxes(self.data)

    def problems(self):
        return [(problem.kind, problem.file, problem.line) for problem in self.data.problems]

    @staticmethod
    def boxes(data):
        return {
            f"{split}:{sample.name}": [
                (data.class_names[label] + "?" * ignored, *(round(value, 2) for value in box))
                for label, box, ignored in zip(
                    sample.labels, sample.boxes.tolist(), sample.ignored.tolist(), strict=True
                )
            ]
            for split, samples in data.splits.items()
            for sample in samples
        }

    @staticmethod
    def encoded(image, **options):
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", **options)
        return buffer.getvalue()


@pytest.fixture
def made(tmp_path, monkeypatch):
    monkeypatch.setenv("WILDLIFE_DET_CACHE", str(tmp_path / "cache"))
    return Made(tmp_path / "my data (é)")
