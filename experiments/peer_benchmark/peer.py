"""The peers' side, run in their environment through their documented APIs, with no weights of theirs or network."""

import os
import shutil
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from clocks import EnoughStepsError, StepClock, seconds_of, serve

_FROM_SCRATCH = {"pretrained": False, "device": "cpu", "plots": False}


def _refuse_network(event: str, _: Any) -> None:
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        raise OSError("The benchmark runs offline.")


def _open(model: str) -> Any:
    from ultralytics import YOLO, settings

    settings.update({"sync": False, "runs_dir": str(Path.cwd())})
    return YOLO(model, task="detect")


def _use_all_cores(*_: Any) -> None:
    import torch

    torch.set_num_threads(len(os.sched_getaffinity(0)))


def untrained(model: str, data: str, folder: str) -> None:
    """Random weights. One small step gives the head the data's classes, in place of COCO's 80."""
    network = _open(f"{model}.yaml")
    layout = Path(data)
    few = [str(path) for path in sorted((layout.parent / "train/images").iterdir())[:8]]
    Path("few.txt").write_text("\n".join(few))
    Path("few.yaml").write_text(layout.read_text().replace("train/images", "few.txt").replace("val/images", "few.txt"))
    network.train(data=str(Path("few.yaml").resolve()), epochs=1, imgsz=160, batch=8, **_FROM_SCRATCH)
    Path(folder).mkdir()
    shutil.copyfile(next(Path.cwd().rglob("last.pt")), Path(folder, "model.pt"))


def export(weights: str, size: int, dynamic: bool, folder: str) -> None:
    Path(folder).mkdir()
    _open(shutil.copy(weights, folder)).export(format="onnx", imgsz=size, dynamic=dynamic)


def predict(weights: str, size: int, source: str, pictures: bool = False, first: str | None = None) -> float | None:
    """Its command line draws pictures, and its Python call does not. ``first`` is a photo to warm up on."""
    network = _open(weights)

    def run(files: str) -> None:
        for _ in network.predict(files, imgsz=size, save=pictures, save_txt=True, stream=True, verbose=False):
            pass

    run(first or source)
    return None if first is None else seconds_of(partial(run, source))


def sahi(weights: str, photo: str, runtime: str) -> float:
    """From the JPEG file to merged boxes. SAHI has its own defaults, and our network, threshold and tile size."""
    import numpy as np
    from sahi.models.base import DetectionModel
    from sahi.predict import get_sliced_prediction
    from sahi.prediction import ObjectPrediction

    from wildlife_det import Predictor

    network = Predictor(weights, tile_size=None, runtime=runtime)
    side = network.backend.info.tile_size

    class Model(DetectionModel):
        def load_model(self) -> None:
            network(np.zeros((side, side, 3), np.uint8))

        def perform_inference(self, image: np.ndarray) -> None:
            self._original_predictions = network(image)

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

    model = Model(confidence_threshold=network.info.threshold, device="cpu")
    return seconds_of(lambda: get_sliced_prediction(photo, model, side, side, verbose=0))


def training(model: str, data: str, size: int, batch_size: int, steps: int, all_cores: bool) -> dict[str, float]:
    network, clock, trainers = _open(f"{model}.yaml"), StepClock(steps), []
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    network.add_callback("on_train_start", trainers.append)
    network.add_callback("on_train_batch_start", clock.start)
    network.add_callback("on_train_batch_end", clock.end)
    if all_cores:
        network.add_callback("on_train_start", _use_all_cores)
    with suppress(EnoughStepsError):
        network.train(data=data, imgsz=size, batch=batch_size, **_FROM_SCRATCH)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        trainers[0].model(torch.zeros(2, 3, size, size))  # as it trains, with any head that only training uses
    return clock.figures(batch_size) | {"gflops": counter.get_total_flops() / 2e9, "threads": torch.get_num_threads()}


if __name__ == "__main__":
    sys.addaudithook(_refuse_network)
    sys.modules["openvino_telemetry"] = None  # OpenVINO then reports nothing
    serve(globals())
