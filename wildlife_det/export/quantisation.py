"""From a float graph to INT8, as the quantise and dequantise nodes that all three runtimes read."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnx

from wildlife_det.export.conditioning import condition
from wildlife_det.export.tracing import quietly
from wildlife_det.inference.backends.runtimes import import_onnxruntime


def quantise(graph: onnx.ModelProto, inputs: Sequence[np.ndarray], *, for_cpu: bool) -> onnx.ModelProto:
    """Quantise the network, with ranges measured on ``inputs``. Decoding stays in float.

    Args:
        graph: The float32 graph, whose weights are rescaled on the way.
        inputs: (H, W, 3) uint8 inputs like those that the model will see.
        for_cpu: False centres activations on zero and leaves biases in float, as TensorRT needs.
    """
    import_onnxruntime()
    from onnxruntime.quantization import QuantType, quantize_static

    # x86 processors without VNNI add pairs of products in 16 bits, which full 8-bit weights overflow.
    condition(graph, inputs, steps=64 if for_cpu else 127)
    feeds = ({"images": image[None]} for image in inputs)
    with TemporaryDirectory() as folder, quietly(""):
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(graph, source)
        quantize_static(
            source,
            target,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            per_channel=True,
            reduce_range=for_cpu,
            activation_type=QuantType.QUInt8 if for_cpu else QuantType.QInt8,
            nodes_to_quantize=_between_convolutions(graph),
            extra_options={"ActivationSymmetric": not for_cpu, "QuantizeBias": for_cpu},
        )
        return onnx.load(target)


def _between_convolutions(graph: onnx.ModelProto) -> list[str]:
    """The names of the convolutions and of the nodes on a path from one to another."""
    after: set[str] = set()
    before: set[str] = set()
    for node in graph.graph.node:
        if node.op_type == "Conv" or after.intersection(node.input):
            after.update(node.output)
    for node in reversed(graph.graph.node):
        if node.op_type == "Conv" or before.intersection(node.output):
            before.update([*node.input, *node.output])
    return [node.name for node in graph.graph.node if node.output[0] in after & before]
