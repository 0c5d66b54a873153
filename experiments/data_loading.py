"""Time and memory to open a labelled data set, the search for duplicates included, as it grows tenfold.

    python experiments/data_loading.py [--images 100000] [--side 96] [--formats yolo coco]

The images are made up: distinct smooth JPEGs with five boxes each, of which one in a hundred is a re-encoded copy and
one in ten is a frame of a fixed camera. Every load runs in a new process with an empty cache. Small images measure
the bookkeeping; decoding real photos adds to it, once. Results go to data_loading.json beside this script.
"""

import argparse
import json
import os
import platform
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from wildlife_det.labels.loading import load_data


def make_data(folder: Path, count: int, side: int) -> None:
    """One set of images with both YOLO and COCO labels."""
    generator = np.random.default_rng(0)
    images, annotations = [], []

    def scene() -> np.ndarray:
        coarse = generator.integers(40, 216, (12, 12, 3), np.uint8)
        return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)

    camera = pixels = scene()
    for index in range(count):
        name = f"site{index // 1000}/photo{index}"
        if index % 1000 == 0:
            for kind in ("images", "labels"):
                (folder / kind / name).parent.mkdir(parents=True)
        if index % 10 == 5:
            pixels = camera.copy()
            left, top = generator.integers(side - side // 5, size=2)
            pixels[top : top + side // 5, left : left + side // 5] = scene()[: side // 5, : side // 5]
        elif index % 100 != 99:
            pixels = scene()
        quality = 70 if index % 100 == 99 else 90
        cv2.imwrite(str(folder / f"images/{name}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
        boxes = list(
            zip(generator.integers(4, size=5).tolist(), *generator.uniform(0.1, 0.9, (2, 5)).tolist(), strict=True)
        )
        (folder / f"labels/{name}.txt").write_text(
            "".join(f"{label} {x:.6f} {y:.6f} 0.1 0.1\n" for label, x, y in boxes)
        )
        images.append({"id": index, "file_name": f"{name}.jpg", "width": side, "height": side})
        for label, x, y in boxes:
            box = [round(value * side, 2) for value in (x - 0.05, y - 0.05, 0.1, 0.1)]
            annotations.append(
                {"id": len(annotations), "image_id": index, "category_id": label, "bbox": box, "iscrowd": 0}
            )
    names = ["buffalo", "elephant", "rhino", "zebra"]
    categories = [{"id": label, "name": name} for label, name in enumerate(names)]
    (folder / "classes.txt").write_text("\n".join(names))
    (folder / "all.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )


def measure(folder: Path, label_format: str) -> dict[str, object]:
    with TemporaryDirectory() as os.environ["WILDLIFE_DET_CACHE"]:
        start, cpu_start = time.perf_counter(), time.process_time()
        data = load_data({"root": folder, "format": label_format}, for_training=True)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    return {
        "format": label_format,
        "images": sum(map(len, data.splits.values())),
        "repeats": len(data.duplicates),
        "seconds": round(seconds, 1),
        "cpu_seconds": round(cpu_seconds, 1),
        "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 10**6),  # Linux counts KiB
    }


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--side", type=int, default=96)
    parser.add_argument("--formats", nargs="+", default=["yolo"], choices=["yolo", "coco"])
    parser.add_argument("--results", type=Path, default=Path(__file__).with_suffix(".json"))
    options = parser.parse_args()
    runs = []
    for count in (options.images // 10, options.images):
        with TemporaryDirectory() as folder:
            in_new_process(make_data, Path(folder), count, options.side)
            for label_format in options.formats:
                runs.append(in_new_process(measure, Path(folder), label_format))
                print(runs[-1], flush=True)
    machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    options.results.write_text(json.dumps({"machine": machine, "side": options.side, "runs": runs}, indent=2) + "\n")


if __name__ == "__main__":
    main()
