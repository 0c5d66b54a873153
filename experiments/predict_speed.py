"""Speed and peak memory of ``predict``, at one and at ten times the input. Linux only; use an idle machine.

python experiments/predict_speed.py video  savanna AFRICAN_WILDLIFE    1080p H.264, with and without annotation
python experiments/predict_speed.py photos savanna AFRICAN_WILDLIFE    the validation JPEGs
python experiments/predict_speed.py tiles  seals   GLACIER_BAY_SEALS   40-megapixel JPEGs
python experiments/predict_speed.py sahi   seals   GLACIER_BAY_SEALS   one such JPEG, against SAHI

Each takes a minute or two, and updates its part of predict_speed.json beside this file. Further arguments go to
``predict``. SAHI would bring a second OpenCV, so keep it apart, and name that folder in PYTHONPATH:
pip install --no-deps --target FOLDER sahi fire termcolor
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image
from seal_scenes import join, shaking_pass, validation_tiles, write_video

from wildlife_det import Predictor
from wildlife_det.core.letterbox import resize
from wildlife_det.io.images import read_photo

FRAMES = 60


def make_videos(root: Path, folder: Path) -> tuple[int, list[Path]]:
    """A shaking pass over a row of real photos, so that there are animals to track and draw."""
    strip = np.hstack([resize(read_photo(each.path).pixels, 1500, 1200) for each in validation_tiles(root)[::22]])
    for times in (1, 10):
        frames = (frame for frame, *_ in shaking_pass(strip, np.empty((0, 4)), (1920, 1080), speed=20))
        write_video(folder / f"{times}.mp4", islice(frames, FRAMES * times), preset="veryfast", crf="20")
    return FRAMES, [folder / "1.mp4", folder / "10.mp4"]


def make_photos(root: Path, folder: Path) -> tuple[int, list[Path]]:
    return _repeat([each.path for each in validation_tiles(root)], folder)


def make_large_photos(root: Path, folder: Path) -> tuple[int, list[Path]]:
    pixels = join(validation_tiles(root), 13, (0, 0))[0][:5120, :7808]
    Image.fromarray(pixels).save(folder / "large.jpg", quality=92)
    return _repeat([folder / "large.jpg"], folder)


def _repeat(paths: Sequence[Path], folder: Path) -> tuple[int, list[Path]]:
    for times in (1, 10):
        (folder / str(times)).mkdir()
        for index, path in enumerate([*paths] * times):
            (folder / str(times) / f"{index}.jpg").symlink_to(path.resolve())
    return len(paths), [folder / "1", folder / "10"]


def run_predict(*options: str) -> dict[str, float]:
    """Time the whole command, start-up included."""
    with TemporaryDirectory() as output:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "wildlife_det", "predict", f"output={output}", *options])
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit("predict failed")
        seconds = time.perf_counter() - start
    return {
        "seconds": round(seconds, 2),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "peak_mb": usage.ru_maxrss // 1024,
    }


def scaling(count: int, sources: Sequence[Path], *options: str) -> dict[str, Any]:
    once, tenfold = (run_predict(f"source={source}", *options) for source in sources)
    return {
        f"{count} inputs": once,
        f"{10 * count} inputs": tenfold,
        "per_second": round(10 * count / tenfold["seconds"], 2),
        "per_second_without_start_up": round(9 * count / (tenfold["seconds"] - once["seconds"]), 2),
    }


def against_sahi(weights: str, path: Path) -> dict[str, Any]:
    """From the JPEG file to merged boxes. SAHI has its own defaults, and our network, threshold and tile size."""
    import sahi
    from sahi.models.base import DetectionModel
    from sahi.predict import get_sliced_prediction
    from sahi.prediction import ObjectPrediction

    ours = Predictor(weights)
    network, side = Predictor(ours.backend, tile_size=None), ours.info.tile_size

    class Model(DetectionModel):
        def load_model(self) -> None:
            self.inputs = 0

        def perform_inference(self, image: np.ndarray) -> None:
            self._original_predictions, self.inputs = network(image), self.inputs + 1

        def _create_object_prediction_list_from_original_predictions(self, shift_amount_list, full_shape_list) -> None:
            shift, shape = (np.ravel(each).tolist() if each else None for each in (shift_amount_list, full_shape_list))
            found = self._original_predictions
            self._object_prediction_list_per_image = [
                [
                    ObjectPrediction(box, label, name, score=score, shift_amount=shift, full_shape=shape)
                    for box, label, name, score in zip(
                        found.boxes.tolist(), found.labels.tolist(), found.names, found.scores.tolist(), strict=True
                    )
                ]
            ]

    model = Model(confidence_threshold=ours.info.threshold, device="cpu")
    peer = f"sahi {sahi.__version__}"
    runs = {
        "wildlife-det": lambda: ours(path),
        peer: lambda: get_sliced_prediction(str(path), model, side, side, verbose=0).object_prediction_list,
    }
    seconds, counts = {name: [] for name in runs}, {}
    for _ in range(3):
        for name, run in runs.items():
            start = time.perf_counter()
            counts[name] = len(run())
            seconds[name].append(time.perf_counter() - start)
    inputs = {"wildlife-det": len(ours.windows(*Image.open(path).size)), peer: model.inputs // 3}
    table = {
        name: {"best_of_3_s": round(min(seconds[name]), 2), "inputs": inputs[name], "count": counts[name]}
        for name in runs
    }
    return {**table, "times_as_fast": round(min(seconds[peer]) / min(seconds["wildlife-det"]), 2)}


def main(part: str, weights: str, root: str, *options: str) -> None:
    make = {"video": make_videos, "photos": make_photos, "tiles": make_large_photos, "sahi": make_large_photos}[part]
    with TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as pool:  # a command's peak memory would otherwise start from ours
            count, sources = pool.submit(make, Path(root), Path(folder)).result()
        if part == "sahi":
            result = against_sahi(weights, sources[0] / "0.jpg")
        else:
            choices = ["annotate=false", *["annotate=true"] * (part != "tiles")]
            result = {choice: scaling(count, sources, f"weights={weights}", choice, *options) for choice in choices}
    print(json.dumps(result, indent=2))
    path = Path(__file__).with_suffix(".json")
    results = json.loads(path.read_text()) if path.exists() else {}
    results[" ".join([part, Path(weights).name, *options])] = {"cores": len(os.sched_getaffinity(0)), **result}
    path.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
