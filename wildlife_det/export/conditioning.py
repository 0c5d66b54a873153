"""Two changes to a float graph's weights that make it lose less in INT8, and cost nothing at run time.

Both follow Nagel et al., Data-Free Quantization Through Weight Equalization and Bias Correction, with the
statistics measured on images.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper

from wildlife_det.inference.backends.runtimes import import_onnxruntime

_LEAST_SHARE = 1 / 32  # of the widest channel's range; a channel that calibration found quiet may not stay so


@dataclass(eq=False)
class _Convolution:
    """A node's parameters, and its input's statistics by channel. ``weight`` is (groups, outputs, inputs, taps)."""

    node: onnx.NodeProto
    weight: np.ndarray
    bias: np.ndarray
    peak: np.ndarray
    mean: np.ndarray


def condition(graph: onnx.ModelProto, inputs: Sequence[np.ndarray], *, steps: int) -> None:
    """Even out the channels' ranges, and offset the mean error of rounding each filter to ``steps`` either way."""
    tensors = {tensor.name: tensor for tensor in graph.graph.initializer}
    readers = defaultdict(list)
    for node in graph.graph.node:
        for name in node.input:
            readers[name].append(node)
    nodes = [node for node in graph.graph.node if node.op_type == "Conv" and set(node.input[1:]) <= set(tensors)]
    statistics = _measure(graph, sorted({node.input[0] for node in nodes}), inputs)
    convolutions = {}
    for node in nodes:
        weight, *bias = (numpy_helper.to_array(tensors[name]).copy() for name in node.input[1:])
        peak, mean = (each.reshape(-1, 1, weight.shape[1], 1).copy() for each in statistics[node.input[0]])
        grouped = weight.reshape(len(peak), len(weight) // len(peak), weight.shape[1], -1)
        offsets = bias[0] if bias else np.zeros(len(weight), np.float32)
        convolutions[node.name] = _Convolution(node, grouped, offsets, peak, mean)

    for maker in convolutions.values():
        after = readers[maker.node.output[0]]
        if len(after) == 1 and after[0].op_type in ("Relu", "LeakyRelu"):  # a scale passes through these unchanged
            after = readers[after[0].output[0]]
        if after and all(node.name in convolutions for node in after):
            _equalise(maker, [convolutions[node.name] for node in after])
    for each in convolutions.values():
        each.bias -= (_rounding_error(each.weight, steps) * each.mean).sum(axis=(2, 3)).ravel()
        # New tensors, since layers with equal parameters share theirs.
        values = {"weight": each.weight.reshape(tensors[each.node.input[1]].dims), "bias": each.bias}
        made = [numpy_helper.from_array(value, f"{each.node.name}.{kind}") for kind, value in values.items()]
        graph.graph.initializer.extend(made)
        each.node.input[1:] = [tensor.name for tensor in made]
    for name in set(tensors) - {name for node in graph.graph.node for name in node.input}:
        graph.graph.initializer.remove(tensors[name])


def _equalise(maker: _Convolution, readers: list[_Convolution]) -> None:
    """Move part of each channel's range into the weights that read it, since all channels share one INT8 scale."""
    peaks = readers[0].peak.ravel()
    # How much each channel weighs in the filters that read it. Each filter has a scale of its own.
    shares = [np.abs(each.weight) / _filter_peaks(each.weight) for each in readers]
    weighs = np.max([share.max(axis=(1, 3)).ravel() for share in shares], axis=0)
    scale = np.sqrt((peaks / max(peaks.max(), 1e-12)).clip(min=_LEAST_SHARE) / weighs.clip(min=_LEAST_SHARE))
    maker.weight /= scale.reshape(*maker.weight.shape[:2], 1, 1)
    maker.bias /= scale
    for each in readers:
        each.weight *= scale.reshape(each.mean.shape)
        each.mean /= scale.reshape(each.mean.shape)


def _filter_peaks(weight: np.ndarray) -> np.ndarray:
    return np.abs(weight).max(axis=(2, 3), keepdims=True).clip(min=1e-12)


def _rounding_error(weight: np.ndarray, steps: int) -> np.ndarray:
    step = _filter_peaks(weight) / steps
    return np.round(weight / step) * step - weight


def _measure(
    graph: onnx.ModelProto, names: list[str], inputs: Sequence[np.ndarray]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The largest magnitude and the mean of each channel of these maps."""
    probe = onnx.ModelProto()
    probe.CopyFrom(graph)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = import_onnxruntime().InferenceSession(probe.SerializeToString(), providers=["CPUExecutionProvider"])
    peaks, means = defaultdict(list), defaultdict(list)
    for image in inputs:
        for name, maps in zip(names, session.run(names, {"images": image[None]}), strict=True):
            channels = maps.swapaxes(0, 1).reshape(maps.shape[1], -1)
            peaks[name].append(np.abs(channels).max(axis=1))
            means[name].append(channels.mean(axis=1))
    return {name: (np.max(peaks[name], axis=0), np.mean(means[name], axis=0)) for name in names}
