import csv
from pathlib import Path

import numpy as np
import pytest

from experiments.census_scenes import save_detections, save_photo


@pytest.fixture
def table():
    def read(path):
        with Path(path).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture
def traps(tmp_path):
    """Makes photos without a position, from {name: {class: detections}}, and returns the options that count them."""

    def make(counts):
        for name in counts:
            save_photo(tmp_path / "traps" / name, np.full((48, 64, 3), 90, np.uint8), None)
        rows = [
            (name, label, 8 + 5 * index, 20)
            for name, found in counts.items()
            for label, count in found.items()
            for index in range(count)
        ]
        return f"source={tmp_path / 'traps'}", f"predictions={save_detections(tmp_path / 'found.csv', rows)}"

    return make
