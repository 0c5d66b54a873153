"""Giving each label its image, and finding the images whose label could not be paired."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from wildlife_det.io.names import fold, spellings
from wildlife_det.labels.formats.entries import Entry, Reading
from wildlife_det.labels.formats.folder import Folder
from wildlife_det.labels.formats.paths import stem_of


def pair_with_images(reading: Reading, folder: Folder) -> None:
    """Set each entry's ``image``. Entries without one are reported and dropped."""
    matches = [folder.find(entry.reference, entry.source, hint=entry.alias) for entry in reading.entries]
    taken = {images[0] for images, firm in matches if firm and len(images) == 1}
    for index, entry in enumerate(reading.entries):
        if not matches[index][0] and entry.alias:
            matches[index] = folder.find(entry.alias, entry.source)[0], False
    wanted = {
        (images[0], entry.reference) for entry, (images, _) in zip(reading.entries, matches, strict=True) if images
    }
    suitors = Counter(image for image, _ in wanted)
    for entry, (images, firm) in zip(reading.entries, matches, strict=True):
        name = "" if entry.reference == entry.source else f" {entry.reference}"
        if len(images) > 1:
            message = f"its image{name} could be {images[0]} or {images[1]}; the labels are left out"
            reading.report("orphan_label", entry.source, entry.line, message)
        elif images and (firm or (images[0] not in taken and suitors[images[0]] == 1)):
            entry.image = images[0]
        else:
            reading.report("orphan_label", entry.source, entry.line, f"its image{name} is not in the data folder")
    unpaired = [(entry, images) for entry, (images, _) in zip(reading.entries, matches, strict=True) if not entry.image]
    # Rows that name only "a.jpg" may be the rest of the animals of "x/a.jpg", which the same file labels.
    open_claims = {
        (entry.source, id(images)): images
        for entry, (images, firm) in zip(reading.entries, matches, strict=True)
        if firm and not entry.image and entry.boxes and entry.reference != entry.source
    }
    doubtful = {(source, image) for (source, _), images in open_claims.items() for image in images}
    reading.entries = [entry for entry in reading.entries if entry.image]
    for entry in reading.entries if doubtful else ():
        entry.has_bad_rows |= (entry.source, entry.image) in doubtful
    _dispute_unlabelled(unpaired, reading, folder)


def _dispute_unlabelled(unpaired: list[tuple[Entry, Sequence[str]]], reading: Reading, folder: Folder) -> None:
    """Find the images without a label that an unpaired, unknown or other format's label may belong to."""
    labelled = {entry.image for entry in reading.entries}
    if bare := [image for image in folder.images if image not in labelled]:
        reading.problems += [
            problem for problem in reading.not_understood if _may_label(problem.file, folder, labelled)
        ]
        strays = reading.other_formats + [Entry(problem.file, problem.file) for problem in reading.not_understood]
        claims = unpaired + [(entry, folder.find(entry.reference, entry.source)[0]) for entry in strays]
        for entry, images in {id(images): (entry, images) for entry, images in claims}.values():  # namesakes share one
            reading.disputed |= dict.fromkeys(images, entry.source)
        reading.disputed |= _by_similar_name([entry for entry, images in unpaired if not images], bare)


def _may_label(file: str, folder: Folder, labelled: set[str]) -> bool:
    """Whether a file is not just a sidecar of an image that has its label."""
    return not labelled.issuperset(folder.find(file, file)[0][:20] or [""])


def _by_similar_name(orphans: list[Entry], images: list[str]) -> dict[str, str]:
    """The label file for each image whose name, in words and numbers, starts or ends an orphan's, or the reverse."""
    whole: dict[tuple[str, ...], list[str]] = defaultdict(list)
    partial: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for image in images if orphans else ():
        whole[words := _words(image)].append(image)
        for part in _starts_and_ends(words):
            if any(map(str.isdecimal, part)):  # "zebra.txt" is not the label of "zebra 12.jpg"
                partial[part].append(image)
    found: dict[str, str] = {}
    for entry in orphans:
        words = _words(entry.source.rpartition(".")[0] if entry.reference == entry.source else entry.reference)
        for similar in (partial.pop(words, ()), *(whole.pop(part, ()) for part in _starts_and_ends(words))):
            found.update(dict.fromkeys(similar, entry.source))
    return found


def _words(path: str) -> tuple[str, ...]:
    words = re.findall(r"\d+|[^\W\d_]+", fold(stem_of(spellings(path)[-1])[:255]))
    return tuple(word.lstrip("0") or "0" for word in words)


def _starts_and_ends(words: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [part for length in range(len(words), 0, -1) for part in (words[:length], words[-length:])]
