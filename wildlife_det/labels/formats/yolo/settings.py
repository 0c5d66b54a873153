"""What a YOLO data set says beside its rows: ``data.yaml``, lists of classes and lists of images."""

import os
import re
from collections.abc import Iterator
from typing import Any

import yaml

from wildlife_det.io.names import class_key, clean_name, fold
from wildlife_det.io.tables import UnreadableFileError
from wildlife_det.labels.formats.entries import Reading
from wildlife_det.labels.formats.folder import Folder
from wildlife_det.labels.formats.parsing import read_text
from wildlife_det.labels.formats.paths import parent_of, split_named

NAME_FILE = re.compile(r"(_?classes|labels|(class|obj)[_.]?names)\.txt|.*\.(names|labels)")


def read_settings(
    folder: Folder, files: list[str], reading: Reading
) -> tuple[dict[int, str], set[str], tuple[str, ...]]:
    """Fill in the reading's ``split_lists``.

    Returns:
        The class names by number, those of the text ``files`` that list images, and the folders with keypoints.
    """
    name_files = [file for file in folder.files(".names", ".labels") + files if NAME_FILE.fullmatch(_name(file))]
    exports = _exports(folder, reading)
    declared = {source: names for source, settings in exports.items() if (names := _declared_names(settings))}
    homes = {source: _home(source, folder) for source in exports}
    outside = [file for file in name_files if not any(file.startswith(homes[source]) for source in declared)]
    if listed := _listed_names(folder, outside, reading):
        declared[outside[0]] = listed
    posed = tuple(homes[source] for source, settings in exports.items() if "kpt_shape" in settings)
    return _agreed_names(declared, reading), _read_split_lists(folder, reading, exports, files), posed


def _name(file: str) -> str:
    return file.rpartition("/")[2].lower()


def _exports(folder: Folder, reading: Reading) -> dict[str, dict[str, Any]]:
    """The settings in each YAML file of a data set, the topmost first. One above the folder lends its names only."""
    files = sorted(folder.files(".yaml", ".yml"), key=lambda file: (file.count("/"), _name(file) != "data.yaml"))
    above = [file for file in ("../data.yaml", "../../data.yaml") if os.path.isfile(folder.path(file))]  # noqa: PTH113
    has_list = any(NAME_FILE.fullmatch(_name(file)) for file in folder.files(".txt", ".names", ".labels"))
    exports: dict[str, dict[str, Any]] = {}
    for file in files + ([] if has_list else above):
        if exports and file not in files:
            break
        text = ""
        try:
            settings = _parse_settings(file, text := read_text(folder.path(file)))
        except UnreadableFileError as error:
            if not exports or _name(file) == "data.yaml" or "names:" in text.lower():
                reading.fail(file, error)
            continue
        if "names" in settings or ("train" in settings and not exports):
            exports[file] = settings if file in files else {"names": settings.get("names")}
    return exports


def _parse_settings(file: str, text: str) -> dict[str, Any]:
    try:
        content = yaml.load(text, yaml.BaseLoader)  # all text: a class may be called "no"
    except (yaml.YAMLError, RecursionError) as error:
        line = error.problem_mark.line + 1 if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark else None
        raise UnreadableFileError(file, "it is not valid YAML. Correct or remove it", line) from error
    return {key.lower(): value for key, value in content.items()} if isinstance(content, dict) else {}


def _home(source: str, folder: Folder) -> str:
    """The start of the paths that a YAML file speaks for: its own folder if that holds images, or else all."""
    home = f"{parent_of(source)}/"
    return home if any(f"{name}/".startswith(home) for name in folder.image_folders) and home != "/" else ""


def _agreed_names(declared: dict[str, dict[int, str]], reading: Reading) -> dict[int, str]:
    """The names that every file gives. Rows hold only numbers, so two sets of names cannot be read as one."""
    first, names = next(iter(declared.items()), ("", {}))
    for file, others in declared.items():
        if others.keys() != names.keys() or any(_differ(others[index], names[index]) for index in names):
            reason = f"its classes differ from those in {first}. Make them agree, or give data.root= one of the two"
            reading.fail(file, UnreadableFileError(file, reason))
    return names


def _differ(first: str, second: str) -> bool:
    return fold(class_key(first)) != fold(class_key(second))


def _declared_names(settings: dict[str, Any]) -> dict[int, str]:
    names = settings.get("names")
    pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [])
    return {
        int(index): clean_name(name)
        for index, name in pairs
        if re.fullmatch(r"\d{1,9}", str(index)) and isinstance(name, str)
    }


def _listed_names(folder: Folder, files: list[str], reading: Reading) -> dict[int, str]:
    """Names from ``classes.txt``. A labelling tool leaves one in each folder, and a later one may be longer."""
    longest: list[str] = []
    for file in files:
        try:
            names = list(filter(None, map(clean_name, read_text(folder.path(file)).split("\n"))))
        except UnreadableFileError as error:
            reading.fail(file, error)
            continue
        if any(map(_differ, names, longest)):
            reading.fail(
                file, UnreadableFileError(file, f"its classes differ from those in {files[0]}. Make them agree")
            )
        longest = max(longest, names, key=len)
    return dict(enumerate(longest))


def _read_split_lists(
    folder: Folder, reading: Reading, exports: dict[str, dict[str, Any]], files: list[str]
) -> set[str]:
    """Fill in ``split_lists``, and return the text files that are lists of images."""
    plain = [file for file in files if _name(file)[:-4].isalpha() and not folder.has_namesake(file)]
    lists = {file: named for file in plain if (named := split_named(_name(file)))}
    firsts = {parent_of(source): source for source in reversed(exports)}  # others in a folder are other folds of it
    for source in (source for source in exports if source in firsts.values()):
        places = list(_places(exports[source]))
        if len(firsts) > 1 and not places:
            reading.unlisted.append(_home(source, folder))
        for split, place in places:
            if len(firsts) > 1 and split == "val" and ("train", place) in places:
                continue
            if place.lower().endswith(".txt"):
                name = _name(place.replace("\\", "/"))
                named_so = [file for file in files if _name(file) == name and file.startswith(_home(source, folder))]
                lists |= {file: split for file in named_so if file not in lists}
            else:
                reading.split_lists.append((split, source, f"{place}/"))
    for file, split in lists.items():
        reading.add_image_list(folder, file, split)
    return set(lists)


def _places(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if split := split_named(key):
            places = value if isinstance(value, list) else [value]
            yield from ((split, place) for place in places if isinstance(place, str) and place not in ("", "null", "~"))
