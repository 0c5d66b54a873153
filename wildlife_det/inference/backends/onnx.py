"""Running an exported model with ONNX Runtime."""

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np

from wildlife_det.core.errors import UserError
from wildlife_det.core.model_info import METADATA_KEY, ModelInfo
from wildlife_det.inference.backends.runtimes import import_onnxruntime

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

logger = logging.getLogger(__name__)


class OnnxBackend:
    """An ONNX Runtime session."""

    def __init__(self, session: Any, info: ModelInfo) -> None:
        self.session, self.info = session, info
        self.on_cpu = session.get_providers() == [_CPU]
        device = "the CPU" if self.on_cpu else f"cuda:{session.get_provider_options()[_CUDA]['device_id']}"
        self.description = f"{device} with ONNX Runtime, in {info.precision}"

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # One image's maps fit in a CPU's cache, and a batch's do not.
        parts = images[:, None] if self.on_cpu else [images]
        boxes, scores = zip(*(self.session.run(["boxes", "scores"], {"images": part}) for part in parts), strict=True)
        return np.concatenate(boxes), np.concatenate(scores)


def choose_device(device: str) -> list[Any]:
    """The execution providers for ``device=``; ``auto`` is a CUDA GPU if ONNX Runtime was built for one."""
    has_cuda = _CUDA in import_onnxruntime().get_available_providers()
    if device == "cpu" or (device == "auto" and not has_cuda):
        return [_CPU]
    if has_cuda and (named := re.fullmatch(r"auto|cuda(?::(\d+))?", device)):
        return [(_CUDA, {"device_id": int(named[1] or 0), "use_tf32": 0}), _CPU]
    raise UserError(f"device={device} is not available to ONNX Runtime. Use device=cpu; cuda needs onnxruntime-gpu.")


def load(path: Path, *, device: str) -> OnnxBackend:
    """Open an ``.onnx`` file. A GPU is used only once it has run the network."""
    if (providers := choose_device(device)) == [_CPU]:
        return _open(path, providers)
    import_onnxruntime().preload_dlls()  # CUDA and cuDNN from pip's packages are on no search path
    try:
        backend = _open(path, providers)
        backend(np.zeros((1, *backend.info.input_shape, 3), np.uint8))
        if _CUDA in backend.session.get_providers():  # it falls back on the CPU by itself after some errors
            return backend
    except Exception:  # a GPU for which it has no kernels fails only here
        logger.debug("ONNX Runtime failed on the GPU.", exc_info=True)
    backend = _open(path, [_CPU])  # this raises if the file is at fault
    problem = "ONNX Runtime could not start on the GPU. Check that onnxruntime-gpu suits the GPU, its driver and CUDA"
    if device != "auto":
        raise UserError(f"{problem}, or use device=cpu.")
    logger.warning(f"{problem}.")
    return backend


def _open(path: Path, providers: list[Any]) -> OnnxBackend:
    runtime = import_onnxruntime()
    options = runtime.SessionOptions()
    options.log_severity_level = 3
    # Threads that spin between runs would take the cores from those that decode the next photos.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = runtime.InferenceSession(str(path), options, providers=providers)
    except Exception as error:  # its errors share no base class
        cause = " ".join(str(error).split())
        raise UserError(f"ONNX Runtime cannot open {path} ({cause}). Copy or export it again.") from error
    return OnnxBackend(
        session, ModelInfo.from_json(session.get_modelmeta().custom_metadata_map.get(METADATA_KEY), path)
    )
