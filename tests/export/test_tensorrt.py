"""Our side of the TensorRT path, against a stand-in that runs on ONNX Runtime. It says nothing of TensorRT itself."""

import ctypes
import sys
from dataclasses import replace
from enum import IntEnum
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from wildlife_det import UserError
from wildlife_det.export.formats import FORMATS
from wildlife_det.export.inputs import generated_inputs
from wildlife_det.inference.backends import open_backend
from wildlife_det.inference.backends.runtimes import import_onnxruntime
from wildlife_det.inference.backends.tensorrt import shared_logger

Status = IntEnum("Status", ["cudaSuccess", "cudaErrorNoDevice"])


class Engine:
    def __init__(self, content):
        name, _, graph = content.partition(b"\0")
        self.name, self.session = name.decode(), import_onnxruntime().InferenceSession(graph)
        self.addresses = {}
        self.set_tensor_address = self.addresses.__setitem__

    def create_execution_context(self):
        return self

    def set_input_shape(self, name, shape):
        assert name == "images" and 1 <= shape[0] <= 8
        self.images = np.zeros(shape, np.uint8)

    def get_tensor_shape(self, name):
        return self.session.run([name], {"images": self.images})[0].shape

    def execute_async_v3(self, stream):
        ctypes.memmove(self.images.ctypes.data, self.addresses["images"], self.images.nbytes)
        names = ["boxes", "scores"]
        for name, output in zip(names, self.session.run(names, {"images": self.images}), strict=True):
            ctypes.memmove(self.addresses[name], output.ctypes.data, output.nbytes)
        return True


@pytest.fixture
def stand_in(monkeypatch):
    tensorrt = Mock(__version__="10.3.0", NetworkDefinitionCreationFlag=SimpleNamespace(STRONGLY_TYPED=1))
    parse = tensorrt.OnnxParser().parse
    tensorrt.Builder().build_serialized_network = lambda network, _: (
        f"{network.name[:4095]}\0".encode() + parse.call_args[0][0]
    )
    tensorrt.Runtime().deserialize_cuda_engine = lambda content: Engine(content) if content else None
    memory, done = [], (Status.cudaSuccess,)
    cuda = Mock(
        cudaError_t=Status,
        cudaGetDeviceCount=lambda: (*done, 1),
        cudaSetDevice=lambda _: done,
        cudaStreamCreate=lambda: (*done, 7),
        cudaStreamSynchronize=lambda _: done,
        cudaMalloc=lambda size: memory.append(np.empty(size, np.uint8)) or (*done, memory[-1].ctypes.data),
        cudaMemcpyAsync=lambda target, source, size, *_: ctypes.memmove(target, source, size) and done,
    )
    monkeypatch.setitem(sys.modules, "tensorrt", tensorrt)
    monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", cuda)
    yield tensorrt, cuda
    shared_logger.cache_clear()


def test_an_engine_keeps_its_facts_and_takes_a_batch_over_its_limit(cli, trained, exported, graph, stand_in):
    cli("export", f"weights={trained.folder}", "format=tensorrt", "output=engine")
    engine, reference, inputs = open_backend("engine"), open_backend(exported[0]), generated_inputs(96, 11)
    assert engine.info.class_names == reference.info.class_names
    for output, expected in zip(engine(inputs), reference(inputs), strict=True):
        np.testing.assert_allclose(output, expected, atol=1e-3)


@pytest.mark.parametrize(("classes", "files"), [(3, ["model.engine"]), (2000, ["model.engine", "model.json"])])
def test_an_engine_keeps_any_number_of_class_names(tmp_path, exported, graph, stand_in, classes, files):
    info = replace(open_backend(exported[0]).info, class_names=tuple(f"Żubr {number}" for number in range(classes)))
    FORMATS["tensorrt"].write(graph, info, tmp_path / "model.engine", "auto")
    assert sorted(path.name for path in tmp_path.iterdir()) == files
    assert open_backend(tmp_path).info == info
    for name in files[1:]:
        (tmp_path / name).write_text(replace(info, class_names=info.class_names[::-1]).to_json())
        with pytest.raises(UserError, match="Copy both files"):
            open_backend(tmp_path)


def test_what_tensorrt_cannot_do_is_explained(cli, scenes, stand_in):
    def refusal(*options):
        return cli("predict", "weights=model.engine", f"source={scenes / 'val/images'}", *options, status=1).err

    tensorrt, cuda = stand_in
    Path("model.engine").touch()
    assert "another GPU" in refusal()
    assert "not available" in refusal("device=cuda:1")
    cuda.cudaGetDeviceCount = lambda: (Status.cudaErrorNoDevice, 0)
    assert "cudaErrorNoDevice" in refusal()
    tensorrt.__version__ = "8.6.1"
    assert "too old" in refusal()
