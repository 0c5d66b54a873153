"""Photos that are only sorted into a folder for each species. A photo's label is one box around the whole of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from wildlife_det.io.names import clean_name, fold, non_animal_word
from wildlife_det.labels.formats.entries import Box, Entry, Reading
from wildlife_det.labels.formats.folder import Folder
from wildlife_det.labels.formats.paths import is_layout, parent_of, split_named

_MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)
_PLACE_WORD = re.compile(
    rf"{_MONTHS}|spring|summer|autumn|fall|winter|day|night|week|month|year|season|north|south|east|west|"
    r"traps?|card|sd|dcim|media|batch|part|roll|check|visit|new|old|folder|backup|raw|[a-z]"
)
_PLACE_START = re.compile(r"(cam|cameras?|site|station|location|deployment|plot|transect|flight|survey|trip)[a-z]?")
_CARD_FOLDER = re.compile(r"\d{3}[0-9A-Z_]{5}")  # as cameras name them: 100RECNX
_GROUPING = re.compile(r"animals?|wildlife|species|sorted|mammals|birds")
_UNDECIDED = re.compile(
    r"un(known|identified|identifiable|sorted|sure|certain|clear|labell?ed|classified|checked|reviewed|id)s?( .*)?|"
    r"others?( animals?| species)?|misc(ellaneous)?|mixed|multiple( species)?|not (sure|sorted|identified)|"
    r"(to ?)?(sort|do|check|review|label)|inbox|trash|corrupt(ed)?|duplicates?"
)


def read(folder: Folder, *, is_asked: bool) -> Reading:
    """Take each photo's species from its path, and remove those that are not yet sorted from the folder's images.

    Args:
        folder: The data folder.
        is_asked: Whether the user chose this format. Otherwise the reading is empty unless the folders are convincing.
    """
    sizes = Counter(map(parent_of, folder.images))
    undecided = {path for path in sizes if any(_UNDECIDED.fullmatch(_words(part)) for part in path.split("/"))}
    sizes = Counter({path: count for path, count in sizes.items() if path not in undecided})
    species = _species_of(sizes)
    if is_asked and not species:  # the classes may go by number or code
        species = {path: parts[0] for path in sizes if (parts := _own_parts(path))}
    reading, spellings = Reading(), dict[str, str]()
    classes = {name: spellings.setdefault(fold(clean_name(name)), name) for name in sorted(set(species.values()))}
    is_convincing = len(spellings) > 1 and 2 * sum(sizes[path] for path in species) > sizes.total()
    if not (is_asked or is_convincing):
        return reading
    for path in sorted(undecided):
        reading.report("missing_label", path, None, "the folder names no species, so its photos are left out")
    folder.images = [image for image in folder.images if parent_of(image) not in undecided]
    for image in folder.images:
        if name := species.get(parent_of(image)):
            box = Box(classes[name], (0, 0, 1, 1), image, None, relative=True)
            camera = "/".join(part for part in _own_parts(parent_of(image)) if part != name) or "."
            reading.entries.append(Entry(image, image, boxes=[box], fields={"camera": camera}, image=image))
    return reading


def shows_no_animal(name: str) -> bool:
    """Whether a folder of this name, such as ``empty`` or ``03_People``, holds photos without animals."""
    return non_animal_word(re.sub(r" (photos|images|pictures|frames)$", "", _words(name))) is not None


def _species_of(sizes: Mapping[str, int]) -> dict[str, str]:
    """The name of the species folder along each path that has one."""
    parts = {path: _own_parts(path) for path in sizes}
    places = _places({part for each in parts.values() for part in each})
    names = {path: _without_groupings([part for part in each if part not in places]) for path, each in parts.items()}
    names = {path: each for path, each in names.items() if each}
    while _lies_deeper(names.values()):
        names = {path: each[1:] for path, each in names.items()}
    return {path: next(filter(shows_no_animal, each), each[0]) for path, each in names.items()}


def _lies_deeper(paths: Collection[list[str]]) -> bool:
    """Whether the first folders name no species, as in ``export/deer`` or in ``river/deer`` beside ``river/empty``."""
    if any(len(path) == 1 for path in paths) or any(shows_no_animal(path[0]) for path in paths):
        return False
    second = {path[1] for path in paths}
    return len(second) > 1 and (len({path[0] for path in paths}) == 1 or any(map(shows_no_animal, second)))


def _places(names: Collection[str]) -> set[str]:
    """The names of cameras, sites and dates, and those that differ from another only by a number."""
    numbered = defaultdict(set)
    for name in names:
        if re.search(r"\d", name) and not shows_no_animal(name):
            numbered[_words(name)].add(fold(name))
    series = {name for members in numbered.values() if len(members) > 1 for name in members}
    return {name for name in names if _is_place(name) or fold(name) in series}


def _is_place(name: str) -> bool:
    words = _words(name).split()
    is_code = re.fullmatch(r"[A-Za-z]{1,2}[-_ ]?\d+[A-Za-z]?|[A-Z]{3,4}[-_ ]?\d+", name) or _CARD_FOLDER.fullmatch(name)
    is_place = is_code or all(map(_PLACE_WORD.fullmatch, words)) or _PLACE_START.fullmatch(words[0])
    return bool(is_place) and not shows_no_animal(name)


def _without_groupings(parts: list[str]) -> list[str]:
    """``animals/deer`` is a deer, and ``animals`` alone is a class."""
    return [part for part in parts if not _GROUPING.fullmatch(_words(part))] or parts[-1:]


def _own_parts(path: str) -> list[str]:
    """The folders of a path that do not just give the split or the layout."""
    return [part for part in path.split("/") if clean_name(part) and not is_layout(part) and not split_named(part)]


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", fold(name)))
