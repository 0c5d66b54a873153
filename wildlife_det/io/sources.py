"""What ``source=`` may name."""

import glob
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.io.files import OUTPUT_MARKER, walk_files
from wildlife_det.io.images import IMAGE_SUFFIXES

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv", ".asf", ".flv"}
)
STREAM_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "rtp", "udp", "tcp", "http", "https")
_READABLE = IMAGE_SUFFIXES | VIDEO_SUFFIXES
_UNREADABLE = frozenset({".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".gif"})

log = logging.getLogger(__name__)


class SourceGoneError(UserError):
    """The whole source has gone, which says nothing about any one of its files."""


@dataclass(frozen=True)
class Files:
    """Photos and videos, by their ``names`` relative to ``root``, in a fixed order."""

    root: Path
    names: list[str]


def is_video(name: str) -> bool:
    """Whether a file's name is that of a video."""
    return name[name.rfind(".") :].lower() in VIDEO_SUFFIXES


def is_live(source: str) -> bool:
    """Whether this is a stream's URL or a camera's number."""
    return bool(re.match(r"[A-Za-z][\w+]+://", source)) or (source.isdecimal() and not Path(source).exists())


def check_connected(root: Path) -> None:
    """Raise a ``SourceGoneError`` if the folder has gone, or is empty as a drive's mount point is without it."""
    with suppress(OSError):
        if any(root.iterdir()):
            return
    raise SourceGoneError(f"The files in {root} are no longer there. Connect that drive again.")


def find_files(source: str, *, option: str = "source") -> Files:
    """List a file, a folder with its subfolders, or what a pattern matches in any letter case."""
    path = Path(source).expanduser().absolute()
    if path.is_file():
        if path.suffix.lower() not in _READABLE:
            raise UserError(f"{option}={source} is not a photo or video. Give one of: {' '.join(sorted(_READABLE))}")
        return Files(path.parent, [path.name])
    # The part that exists is taken as it stands, so that a folder's name may hold brackets.
    root = next(folder for folder in (path, *path.parents) if folder.is_dir())
    if root != path and not glob.has_magic(str(path.relative_to(root))):
        raise UserError(f"{option}={source} does not exist. Give a photo, a video, a folder or a pattern.")
    wanted = _READABLE | _UNREADABLE
    names, passed_over = [], Counter[str]()
    for file in walk_files(root, wanted) if root == path else _matches(root, path.relative_to(root), wanted):
        if file.suffix.lower() in _READABLE:
            names.append(file.relative_to(root).as_posix())
        else:
            passed_over[file.suffix.lower()] += 1
    for suffix, count in passed_over.items():
        log.warning("Passed over %d %s files, which cannot be read. Export them as JPEG or TIFF.", count, suffix)
    if not names:
        raise UserError(f"{option}={source} holds no photos or videos. Give files such as .jpg, .png, .tif or .mp4.")
    return Files(root, names)


def _matches(root: Path, pattern: Path, suffixes: frozenset[str]) -> Iterator[Path]:
    def any_case(match: re.Match[str]) -> str:
        return match[0] if len(match[0]) > 1 else f"[{match[0].lower()}{match[0].upper()}]"

    seen = set()
    spelt = re.sub(r"\[.+?\]|[A-Za-z]", any_case, str(pattern))
    for name in sorted(glob.iglob(spelt, root_dir=root, recursive=True)):  # noqa: PTH207 - Path.glob finds hidden files
        path = root / name
        if any((root / folder / OUTPUT_MARKER).exists() for folder in (Path(name), *Path(name).parents[:-1])):
            continue
        for file in walk_files(path, suffixes) if path.is_dir() else [path]:
            if file.suffix.lower() in suffixes and str(file) not in seen:
                seen.add(str(file))
                yield file
