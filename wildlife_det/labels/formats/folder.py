"""The files of a data folder, and finding the image that a label means."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import yaml

from wildlife_det.core.errors import UserError
from wildlife_det.io.files import walk_files
from wildlife_det.io.images import IMAGE_SUFFIXES
from wildlife_det.labels.formats.entries import LabelFileError
from wildlife_det.labels.formats.parsing import MAX_MEGABYTES, read_text
from wildlife_det.labels.formats.paths import file_key, fold, folder_key, is_layout, parent_of, split_named, stem_of

_MOST_NAMESAKES = 20


class Folder:
    """One listing of a data folder. Every path is relative to ``root``, with forward slashes.

    Args:
        root: The folder.
        only: The one file of its type to read, where the user named one.
    """

    def __init__(self, root: Path, *, only: str | None = None) -> None:
        self.root, self.only = root, only
        self.images: list[str] = []
        self.claimed: set[str] = set()  # label files that a reader has recognised, and others need not parse
        self._files: dict[str, list[str]] = defaultdict(list)
        depth = len(root.parts)
        for path in walk_files(root, IMAGE_SUFFIXES | MAX_MEGABYTES.keys()):
            suffix = path.suffix.lower()
            (self.images if suffix in IMAGE_SUFFIXES else self._files[suffix]).append("/".join(path.parts[depth:]))
        self.passed_over: list[str] = []  # the other files of that one's type
        if only is not None:
            suffix = Path(only).suffix.lower()
            self.passed_over = [file for file in self._files[suffix] if file != only]
            self._files[suffix] = [only]
        self._by_key: dict[tuple[str, ...], list[str]] = {}
        self._by_tail: dict[tuple[str, ...], list[str]] = {}
        for image in self.images:
            key = file_key(image)
            self._by_key.setdefault(key, []).append(image)
            for start in range(len(key)):
                self._by_tail.setdefault(key[start:], []).append(image)
        self.image_folders = {parent_of(image) for image in self.images}
        self._homes = {folder_key(folder) for folder in self.image_folders}
        self._folder_names = {part for home in self._homes for part in home}

    @classmethod
    def at(cls, location: str | Path) -> "Folder":
        """The folder that ``data.root`` means: itself or, for a label file, the one that holds its images."""
        path = Path(location).expanduser().absolute()
        if path.is_dir():
            return cls(path.resolve())
        if not path.is_file():
            raise UserError(f"data.root={location} does not exist. Give the folder that holds the images and labels.")
        if path.suffix.lower() not in (".json", ".csv", ".tsv", ".yaml", ".yml"):
            raise UserError(f"data.root={location} is a file. Give a folder of images and labels; unpack an archive.")
        file = path.parent.resolve() / path.name
        root = _images_for(file)
        return cls(root, only=Path(os.path.relpath(file, root)).as_posix())

    def files(self, *suffixes: str) -> list[str]:
        """The files with these suffixes that no reader has claimed."""
        return [file for suffix in suffixes for file in self._files[suffix] if file not in self.claimed]

    def path(self, file: str) -> str:
        """A file's full path."""
        return f"{self.root}/{file}"

    def has_namesake(self, label_file: str) -> bool:
        """Whether some image has the same stem as a label file."""
        return (fold(stem_of(label_file.rpartition(".")[0])),) in self._by_tail

    def find(self, reference: str, source: str, *, hint: str = "") -> tuple[Sequence[str], bool]:
        """The images that a label file may mean by a name, and whether the match is firm.

        A match is loose when only the end of the path agrees, as when the labels were made on another computer.

        Args:
            reference: The name, or ``source`` itself for an image's own label file.
            source: The label file.
            hint: A file name that decides between ``a.jpg`` and ``a.png``.
        """
        beside = folder_key(parent_of(source))
        homes: list[tuple[str, ...]] = [()]
        if reference == source:
            reference = source.rpartition(".")[0]
        else:
            reference, split = reference.strip().replace("\\", "/"), split_named(source.rpartition("/")[2])
            homes = [*([(*beside, split)] if split else []), beside, ()]
        key = file_key(reference)
        for home in homes:
            if exact := self._by_key.get(home + key):
                return _narrow(exact, reference, source, hint), True
        for start in range(len(key)):
            if found := self._by_tail.get(key[start:]):
                if start and key[start - 1] in self._folder_names and len(file_key(found[0])) > len(key) - start:
                    break  # it names one of our folders, and the image is not in that one
                firm = not start and not any(home and home in self._homes for home in homes)
                return (_narrow(found, reference, source, hint) if len(found) <= _MOST_NAMESAKES else found), firm
        return (), False


def _images_for(file: Path) -> Path:
    """A label file's own folder if it holds images; else the ``path`` in a YAML file, or the one above ``images``."""
    if next(walk_files(file.parent, IMAGE_SUFFIXES), None):
        return file.parent
    if file.suffix.lower() in (".yaml", ".yml"):
        with suppress(LabelFileError, yaml.YAMLError, TypeError, KeyError, OSError):
            return (file.parent / yaml.safe_load(read_text(str(file)))["path"]).resolve(strict=True)
    beside = (entry.name for entry in file.parent.parent.iterdir() if entry.is_dir())
    return file.parent.parent if any(is_layout(name) or split_named(name) for name in beside) else file.parent


def _narrow(images: list[str], reference: str, source: str, hint: str) -> list[str]:
    if len(images) == 1:
        return images
    names = {fold(name.replace("\\", "/").rpartition("/")[2]) for name in (reference, hint)}
    split = split_named(source.rpartition("/")[2], loosely=True)
    preferences = (
        lambda image: stem_of(image) == stem_of(reference),
        lambda image: fold(image.rpartition("/")[2]) in names,
        lambda image: parent_of(image) == parent_of(reference),
        lambda image: image.startswith(f"{parent_of(source)}/"),
        lambda image: image.startswith(f"{parent_of(parent_of(source))}/"),
        lambda image: split and any(split_named(part, loosely=True) == split for part in image.split("/")[:-1]),
    )
    for prefer in preferences:
        images = [image for image in images if prefer(image)] or images
    return images
