"""The cache for downloads and for slow checks of images. It never lies in the data folder."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from wildlife_det.io.files import replacing


def cache_folder() -> Path:
    """``WILDLIFE_DET_CACHE``, or else the user's cache folder."""
    return Path(os.environ.get("WILDLIFE_DET_CACHE") or user_cache_path("wildlife-det")).expanduser()


def recall(name: str) -> np.ndarray | None:
    """An array that was stored under this name, if it is still there and whole."""
    try:
        return np.load(cache_folder() / "checks" / f"{name}.npy")
    except (OSError, ValueError, EOFError):
        return None


def store(name: str, values: np.ndarray, *, outside: Path) -> None:
    """Keep an array for the next run. A cache that cannot be written, or lies in the data folder, only costs time."""
    folder = cache_folder() / "checks"
    with suppress(OSError):
        if not folder.resolve().is_relative_to(outside):
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / f"{name}.npy") as partial:
                np.save(partial, values)
