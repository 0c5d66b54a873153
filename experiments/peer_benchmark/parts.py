"""The timed parts of the benchmark. Each returns rows with a figure per round."""

import statistics
import time
from typing import Any

import numpy as np
from workshop import PRESETS, Workshop

from wildlife_det.export.inputs import generated_inputs
from wildlife_det.inference.backends.runtimes import import_onnxruntime

Rows = list[dict[str, Any]]

COMMON_SIZE = 320
PEER_SIZE = 640  # its default
BATCH_SIZE = 16  # the default of both


def latency(workshop: Workshop) -> Rows:
    rows, runtime = _networks(workshop), import_onnxruntime()
    for _ in range(1 if workshop.options.quick else 3):
        for row in rows:
            session = runtime.InferenceSession(row["weights"], providers=["CPUExecutionProvider"])
            image = generated_inputs(row["size"], 1)
            if row["side"] == "peer":
                image = np.ascontiguousarray(image.transpose(0, 3, 1, 2), np.float32) / 255
            times = []
            while len(times) < 6 or sum(times[2:]) < 0.4:  # the first two warm up
                started = time.perf_counter()
                session.run(None, {session.get_inputs()[0].name: image})
                times.append(time.perf_counter() - started)
            row.setdefault("ms", []).append(round(statistics.median(times[2:]) * 1000, 2))
    return _without_paths(rows)


def training(workshop: Workshop) -> Rows:
    options, data = workshop.options, workshop.copy_of_data()
    common = {"size": COMMON_SIZE, "batch_size": BATCH_SIZE, "steps": 2 if options.quick else 12}
    peer = {"model": options.peer_model, "data": data / "data.yaml", **common}
    ours = {"data": data, "options": options.train_options, **common}
    turns = [
        ({"side": "ours", "model": " ".join(options.train_options) or "compact"}, ours),
        ({"side": "peer", "model": options.peer_model}, peer | {"all_cores": False}),
        ({"side": "peer", "model": options.peer_model, "all_cores": True}, peer | {"all_cores": True}),
    ]
    for row, arguments in turns if options.quick else [*turns, turns[0], turns[2]]:
        figures = workshop.run(row["side"], "training", **arguments)
        row |= {"gflops": round(figures["gflops"], 2), "threads": figures["threads"], **common}
        for name in ("images_per_second", "loading_share"):
            row.setdefault(name, []).append(round(figures[name], 3))
    return [row for row, _ in turns]


def _networks(workshop: Workshop) -> Rows:
    """Our trained model, the peer at its size and at ours, and every preset."""
    peer = workshop.options.peer_model
    wanted = [(workshop.name, workshop.image_size), (peer, PEER_SIZE), (peer, workshop.image_size)]
    wanted += [(name, COMMON_SIZE) for name in (["compact"] if workshop.options.quick else PRESETS)]
    rows = []
    for model, size in dict.fromkeys(wanted):
        if model == workshop.name:
            side, path = "ours", workshop.ours(workshop.weights)
        elif model in PRESETS:
            side, path = "ours", workshop.preset(model, size)
        else:
            side, path = "peer", workshop.peers(model, size, shape="fixed")
        rows.append({"side": side, "model": model, "size": size, "weights": path})
    return rows


def _without_paths(rows: Rows) -> Rows:
    return [{key: value for key, value in row.items() if key != "weights"} for row in rows]
