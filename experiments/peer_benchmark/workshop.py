"""The data and models that the parts use, made once, and the running of either side in a process of its own."""

import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import matplotlib
import torch

import wildlife_det
from wildlife_det.config.composition import resolve_config
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.export.inputs import generated_inputs
from wildlife_det.export.tracing import trace
from wildlife_det.labels.loading import load_data
from wildlife_det.models.detector import to_input
from wildlife_det.options.few_shot import FEW_SHOT
from wildlife_det.options.presets import CONFIG_FOLDER
from wildlife_det.weights.building import build_detector
from wildlife_det.weights.finding import HUB, find_weights
from wildlife_det.weights.storage import read_weights

HERE = Path(__file__).parent
_UNTRACED = {FEW_SHOT, "faster_rcnn", HUB}  # the first two have no single graph, and the last needs a download
PRESETS = sorted({file.stem for file in (CONFIG_FOLDER / "model").glob("*.yaml")} - _UNTRACED)


class Timing(NamedTuple):
    """A whole process. ``work`` is what its function returned, such as the seconds of the part that it timed."""

    seconds: float
    cpu_seconds: float
    peak_mb: int
    work: Any


class Workshop:
    """Each model is made on first use. Ours are named by their content, so that a change makes them anew."""

    def __init__(self, options: Namespace) -> None:
        self.options, self.folder = options, options.work.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.name = Path(options.weights).stem

    @cached_property
    def weights(self) -> Path:
        return find_weights(self.options.weights).resolve()

    @cached_property
    def tiled_weights(self) -> Path:
        return find_weights(self.options.tiled_weights).resolve()

    @cached_property
    def image_size(self) -> int:
        return read_weights(self.weights)[1].image_size

    @cached_property
    def data(self) -> Any:
        return load_data({"root": str(self.options.data)}, for_training=True)

    def copy_of_data(self) -> Path:
        """The images that we train and validate on, as YOLO. A copy, since the peer writes into its data folder."""

        def make(folder: Path) -> None:
            for split in ("train", "val"):
                images, labels = (folder / split / kind for kind in ("images", "labels"))
                images.mkdir(parents=True), labels.mkdir()
                for number, sample in enumerate(self.data.splits[split]):
                    shutil.copyfile(sample.path, images / f"{number:05}{sample.path.suffix.lower()}")
                    corners = sample.boxes.reshape(-1, 2, 2) / (sample.width, sample.height)
                    rows = (
                        "{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(label, *(near + far) / 2, *(far - near))
                        for label, (near, far) in zip(sample.labels, corners, strict=True)
                    )
                    (labels / f"{number:05}.txt").write_text("".join(rows))
            layout = {"train": "train/images", "val": "val/images", "names": self.data.class_names}
            (folder / "data.yaml").write_text(json.dumps(layout))

        return self.once(f"data-{_digest(str(self.options.data.resolve()).encode())}", make)

    def preset(self, name: str, size: int) -> Path:
        """A preset with random weights, as ONNX."""
        model = resolve_config("profile", [f"model={name}", f"image_size={size}"])["model"]

        def make(folder: Path) -> None:
            detector = build_detector(model, len(self.data.class_names), pretrained=False)
            for layer in detector.modules():
                if isinstance(layer, torch.nn.BatchNorm2d):
                    layer.momentum = 1.0
            with torch.no_grad():  # real statistics, or the activations fade into slow subnormal numbers
                detector.train()(to_input(torch.tensor(generated_inputs(size, 2))))
            folder.mkdir()
            (folder / "model.onnx").write_bytes(
                trace(detector, ModelInfo(class_names=(), image_size=size)).SerializeToString()
            )

        return self.once(f"{name}-{size}-{_digest(json.dumps(model).encode())}", make) / "model.onnx"

    def ours(self, weights: Path) -> Path:
        """A trained model as ONNX."""
        name = f"{weights.stem}-onnx-{_digest(weights.read_bytes())}"
        return find_weights(self.once(name, lambda folder: wildlife_det.export_model(weights=weights, output=folder)))

    def peers(self, model: str, size: int, *, shape: Literal["fixed", "open"] | None = None) -> Path:
        """One of the peer's architectures, untrained: for torch, or as ONNX with this kind of input ``shape``."""
        data = self.copy_of_data() / "data.yaml"
        start = self.once(model, lambda folder: self.run("peer", "untrained", model=model, folder=folder, data=data))
        if shape is None:
            return start / "model.pt"
        settings = {"weights": start / "model.pt", "size": size, "dynamic": shape == "open"}
        name = f"{model}-{size}-{shape}"
        return self.once(name, lambda folder: self.run("peer", "export", folder=folder, **settings)) / "model.onnx"

    def command(self, side: str, task: str, **arguments: Any) -> list[Any]:
        """The command that calls a function of ours.py or peer.py."""
        python = self.options.peer_python.absolute() if side == "peer" else sys.executable
        return [python, HERE.resolve() / f"{side}.py", task, json.dumps(arguments, default=str)]

    def run(self, side: str, task: str, **arguments: Any) -> Any:
        """What such a function returns."""
        return self.timed(self.command(side, task, **arguments)).work

    def timed(self, command: list[Any]) -> Timing:
        """Run a command in an empty folder, with each side's own defaults."""
        environment = os.environ | self._peer_environment | {"PYTHONPATH": str(HERE.resolve().parents[1])}
        for name in ("OMP_NUM_THREADS", "GOMP_SPINCOUNT", "MPLBACKEND", "PYTHONDONTWRITEBYTECODE"):
            environment.pop(name, None)
        with TemporaryDirectory(dir=self.folder) as scratch:
            timer = [sys.executable, HERE.resolve() / "clocks.py", *command]
            done = subprocess.run(timer, cwd=scratch, env=environment, capture_output=True, text=True, check=False)
            if done.returncode:
                raise SystemExit(f"{command} failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
            result = Path(scratch, "result.json")
            work = json.loads(result.read_text()) if result.exists() else None
            return Timing(*json.loads(Path(scratch, "timing.json").read_text()), work)

    def setting(self) -> dict[str, Any]:
        """The hardware and software."""
        cpuinfo = Path("/proc/cpuinfo").read_text()
        named = re.search(r"model name\s*: (.+)", cpuinfo)
        return {
            "processor": named[1] if named else platform.machine(),
            "cores": len(os.sched_getaffinity(0)),
            "instructions": [flag for flag in ("avx2", "avx512_vnni", "avx512_bf16", "amx_int8") if flag in cpuinfo],
            "versions": {name: version(name) for name in ("torch", "onnxruntime")} | self._peer_version,
            "quick": self.options.quick,
        }

    @cached_property
    def _peer_version(self) -> dict[str, str]:
        code = "from importlib.metadata import version; print(version('ultralytics'), version('sahi'))"
        numbers = subprocess.check_output([self.options.peer_python, "-c", code], text=True).split()
        return dict(zip(("ultralytics", "sahi"), numbers, strict=True))

    @cached_property
    def _peer_environment(self) -> dict[str, str]:
        """Settings of its own, with a font in place of the one that it would download."""
        home = self.folder / "peer-settings"
        (home / "Ultralytics").mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), home / "Ultralytics/Arial.ttf")
        switches = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1"}
        return {"YOLO_CONFIG_DIR": str(home), **switches}

    def once(self, name: str, make: Callable[..., Any], *arguments: Any) -> Path:
        """A folder of this name, which ``make`` writes on first use."""
        folder, partial = self.folder / name, self.folder / f"{name}.partial"
        if not folder.exists():
            print(f"Making {name}", flush=True)
            shutil.rmtree(partial, ignore_errors=True)
            make(partial, *arguments)
            partial.rename(folder)
        return folder


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]
