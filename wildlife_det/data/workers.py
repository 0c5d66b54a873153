"""The processes that load images while the network computes."""

import sys
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import Any

import cv2


def worker_options(workers: int, *, needs_main_script: bool) -> dict[str, Any]:
    """A ``DataLoader``'s arguments for this many workers.

    Args:
        workers: With 0, the training process loads the images itself.
        needs_main_script: The data set holds objects whose classes are defined in the user's script.
    """
    if not workers:
        return {}
    spawn = SpawnContext() if needs_main_script else _ScriptlessContext()
    return {
        "num_workers": workers,
        "persistent_workers": True,
        "worker_init_fn": _one_thread,
        "multiprocessing_context": "fork" if sys.platform == "linux" else spawn,  # a fork shares the decoded photos
    }


class _ScriptlessProcess(SpawnProcess):
    """A spawned process first runs the main script again, which without a ``__main__`` guard would train anew."""

    def start(self) -> None:
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = script


class _ScriptlessContext(SpawnContext):
    Process = _ScriptlessProcess


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)
