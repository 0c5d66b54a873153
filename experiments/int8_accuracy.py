"""What fp16 and INT8 cost in accuracy and gain in speed, on each CPU runtime. Use an idle machine.

python experiments/int8_accuracy.py savanna AFRICAN_WILDLIFE
python experiments/int8_accuracy.py seals   GLACIER_BAY_SEALS

Each takes about two minutes, and replaces its model's section of int8_accuracy.md beside this file.
"""

import json
import os
import statistics
import sys
import time
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from wildlife_det import export_model
from wildlife_det.export.inputs import generated_inputs
from wildlife_det.inference.backends import Backend, open_backend

RESULTS = Path(__file__).with_suffix(".md")
EXPORTS = [("onnx", "fp32"), ("onnx", "int8"), ("openvino", "fp32"), ("openvino", "fp16"), ("openvino", "int8")]
HEADER = """# Accuracy and speed by precision

Written by `python experiments/int8_accuracy.py WEIGHTS DATA`. Each export has the default settings, and is scored on
the validation split. The loss is in points of mAP50-95, against the original in torch. Latency is the median for one
input, over rounds in which the exports take turns. OpenVINO computes fp16 in bfloat16 where the processor can.
"""


def latencies(backends: list[Backend]) -> list[float]:
    """In milliseconds."""
    square, times = generated_inputs(backends[0].info.image_size, 1), [[] for _ in backends]
    for _ in range(5):
        for backend, taken in zip(backends, times, strict=True):
            for _ in range(30):
                started = time.perf_counter()
                backend(square)
                taken.append(time.perf_counter() - started)
    return [statistics.median(taken) * 1000 for taken in times]


def main(weights: str, root: str, results: str | Path = RESULTS) -> None:
    with TemporaryDirectory() as scratch:
        common = (f"weights={weights}", f"data.root={root}", "device=cpu", "max_map_loss=1")
        folders = [
            export_model(*common, f"format={kind}", f"precision={precision}", f"output={scratch}/{kind}-{precision}")
            for kind, precision in EXPORTS
        ]
        checks = [json.loads((folder / "parity.json").read_text()) for folder in folders]
        sizes = [sum(file.stat().st_size for file in folder.glob("model.*")) / 1e6 for folder in folders]
        speeds = latencies([open_backend(folder, device="cpu") for folder in folders])
    name, original = Path(weights).stem, checks[0]["original"]
    lines = [
        f"{name}\n",
        f"{Path(root).name}, {checks[0]['images']} images. The original scores {original['map']:.3f} and finds"
        f" {original['found_count']} animals. {len(os.sched_getaffinity(0))} cores; onnxruntime"
        f" {version('onnxruntime')}, openvino {version('openvino')}.\n",
        "| Format | Precision | mAP50-95 | Loss | Animals found | ms | MB |",
        "|---|---|---|---|---|---|---|",
    ]
    lines += [
        f"| {check['format']} | {check['precision']} | {check['exported']['map']:.3f} |"
        f" {check['map_loss'] * 100:z.2f} | {check['exported']['found_count']} | {speed:.1f} | {size:.1f} |"
        for check, speed, size in zip(checks, speeds, sizes, strict=True)
    ]
    print(section := "\n".join(lines) + "\n")
    path = Path(results)
    earlier = path.read_text().split("\n## ")[1:] if path.exists() else []
    path.write_text("\n## ".join([HEADER, *sorted([section, *(s for s in earlier if s.split("\n")[0] != name)])]))


if __name__ == "__main__":
    main(*sys.argv[1:])
