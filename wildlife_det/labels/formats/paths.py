"""What the names of folders and files say: which split they hold, and which parts only give the layout."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from wildlife_det.io.images import IMAGE_SUFFIXES
from wildlife_det.io.names import fold

SPLITS = ("train", "val", "test")
_SPLIT_WORDS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLIT_WORDS |= {"val": "val", "valid": "val", "validation": "val"}
_LAYOUT_WORDS = {"image", "images", "img", "imgs", "jpegimages", "photos", "pictures"}
_LAYOUT_WORDS |= {"label", "labels", "annotation", "annotations", "ann", "anns", "instances", "bbox"}
_LAYOUT_WORDS |= {"xml", "xmls", "json", "jsons", "txt", "csv", "coco", "obj", "data", "set", "default"}


def split_named(part: str, *, loosely: bool = False) -> str | None:
    """The split that a name such as ``valid`` or ``instances_train2017.json`` stands for.

    ``loosely`` lets other words stand beside it, as in ``seals_train``.
    """
    words = re.findall(r"[^\W\d_]+", part.lower())
    splits = {_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS}
    plain = all(word in _SPLIT_WORDS or word in _LAYOUT_WORDS for word in words)
    return splits.pop() if len(splits) == 1 and (plain or loosely) else None


@lru_cache(maxsize=4096)
def split_along(path: str, *, loosely: bool = False) -> str | None:
    """The split of the innermost part of a path that names one."""
    return next(filter(None, (split_named(part, loosely=loosely) for part in reversed(path.split("/")))), None)


def is_layout(part: str) -> bool:
    """Whether a folder's name only tells images from labels."""
    return all(word in _LAYOUT_WORDS for word in re.split(r"[-_ ]", part.lower()))


def parent_of(path: str) -> str:
    """The folder of a path with forward slashes; empty at the top."""
    return path.rpartition("/")[0]


@lru_cache(maxsize=4096)
def folder_key(folder: str) -> tuple[str, ...]:
    """What tells a folder from others, so that ``labels/val`` and ``valid/images`` are alike."""
    parts = (part for part in fold(folder).split("/") if part not in ("", ".", "..") and not is_layout(part))
    return tuple(split_named(part) or part for part in parts)


def is_image(path: str) -> bool:
    """Whether a name ends in an image suffix."""
    return path[path.rfind(".") :].lower() in IMAGE_SUFFIXES


def stem_of(path: str) -> str:
    """A file's name without an image suffix. Other dots belong to the name."""
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] if is_image(name) else name


def file_key(path: str) -> tuple[str, ...]:
    """``folder_key`` and the folded stem."""
    return (*folder_key(parent_of(path)), fold(stem_of(path)))


def image_folder(images: Sequence[str]) -> str:
    """The start that images' paths share, as far as its last folder such as ``train`` or ``images``."""
    levels = zip(*(folder.split("/") for folder in set(map(parent_of, images))), strict=False)
    parts = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    ends = [end for end, part in enumerate(parts, 1) if is_layout(part) or split_named(part, loosely=True)]
    return "".join(f"{part}/" for part in parts[: max(ends, default=0)])
