"""Reading any detector's results, for ``predictions=``: our ``detections.csv``, COCO results or MegaDetector JSON."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wildlife_det.core.detections import Detections
from wildlife_det.core.errors import UserError
from wildlife_det.io.names import match_names
from wildlife_det.results import layout
from wildlife_det.results.documents import read_document
from wildlife_det.results.listing import Listing, Row
from wildlife_det.results.tables import read_tables


@dataclass(frozen=True, eq=False)
class Tracks:
    """When each detection of a video was made, in the order of its ``Detections``.

    Attributes:
        frame: (N,) from 0.
        time_s: (N,) NaN where the file gives no time.
        track: (N,) -1 where the file gives no track.
    """

    frame: np.ndarray
    time_s: np.ndarray
    track: np.ndarray


@dataclass(frozen=True)
class Predictions:
    """A file of predictions, by the caller's names for the images.

    Attributes:
        class_names: Shared by all the detections.
        by_file: Has every expected name; no detections for a file that is empty, failed or missing.
        failed: The reason, for each expected file that is recorded as failed.
        unmatched: Names in the file that fit no expected name.
        missing: Expected files that were never looked at, where the format can tell that from an empty one.
        tracks: For each file whose detections have frame numbers.
        given_names: The file's own spelling of each expected name that it has.
        non_animals: The category and score of each detection that ``animals_only`` left out.
    """

    class_names: tuple[str, ...]
    by_file: dict[str, Detections]
    failed: dict[str, str]
    unmatched: list[str]
    missing: list[str]
    tracks: dict[str, Tracks]
    given_names: dict[str, str]
    non_animals: list[tuple[str, float]]


def read_predictions(
    path: Path,
    *,
    sizes: Mapping[str, tuple[int, int]],
    image_ids: Mapping[int | str, str] | None = None,
    categories: Mapping[int | str, str] | None = None,
    animals_only: bool = False,
) -> Predictions:
    """Read predictions for a known set of files.

    Args:
        path: The file, or a folder that ``predict`` wrote.
        sizes: The upright width and height of each expected file, by its relative name.
        image_ids: The expected name for each ``image_id`` of COCO results. Other ids are read as names or stems.
        categories: The class name for each ``category_id`` of COCO results.
        animals_only: Leave out MegaDetector's people and vehicles.
    """
    path = path / layout.DETECTIONS if path.is_dir() else path
    listing = _read(path, image_ids or {}, categories or {})
    matches = match_names(listing.rows, sizes, path)
    if listing.rows and not matches:
        raise UserError(
            f"No name in {path} fits a file here: it has {next(iter(listing.rows))}, where names like "
            f"{next(iter(sizes), 'none')} are expected. Give the predictions that were made for these files."
        )
    non_animals = []
    if animals_only:
        non_animals = [
            (row.non_animal, row.score) for given in matches for row in listing.rows[given] if row.non_animal
        ]
        listing.rows = {given: [row for row in each if not row.non_animal] for given, each in listing.rows.items()}
    rows: dict[str, list[Row]] = {name: [] for name in sizes}
    for given, name in matches.items():
        rows[name] += listing.rows[given]
    # A label typed in another letter case is that class, unless the file declares both spellings.
    labels = {name: label for label, name in enumerate(dict.fromkeys(listing.class_names))}
    class_names = list(labels)
    for name in dict.fromkeys(row.label for each in listing.rows.values() for row in each):
        if name not in labels:
            folded = [known.casefold() for known in class_names]
            labels[name] = folded.index(name.casefold()) if name.casefold() in folded else len(class_names)
            class_names += [name] * (labels[name] == len(class_names))
    by_file, tracks = {}, {}
    for name, found in rows.items():
        boxes = np.array([row.box for row in found]).reshape(-1, 4) * (sizes[name] * 2 if listing.in_fractions else 1)
        scores = np.array([row.score for row in found])
        by_file[name] = Detections(boxes, scores, np.array([labels[row.label] for row in found]), tuple(class_names))
        if any(row.frame >= 0 for row in found):
            tracks[name] = Tracks(
                *map(np.array, zip(*((row.frame, row.time_s, row.track) for row in found), strict=True))
            )
    return Predictions(
        class_names=tuple(class_names),
        by_file=by_file,
        failed={matches[given]: reason for given, reason in listing.failed.items() if given in matches},
        unmatched=[given for given in listing.rows if given not in matches],
        missing=sorted(set(sizes) - set(matches.values())) if listing.names_every_file else [],
        tracks=tracks,
        given_names={name: given for given, name in matches.items()},
        non_animals=non_animals,
    )


def _read(path: Path, image_ids: Mapping[int | str, str], categories: Mapping[int | str, str]) -> Listing:
    if path.with_name(layout.UNFINISHED).is_dir() and path.with_name(layout.JOB).is_file():
        raise UserError(f"{path} is from a job that has not ended. Run: wildlife-det predict resume={path.parent}")
    if path.suffix.lower() not in (".json", ".csv", ".tsv", ".txt"):
        raise UserError(
            f"predictions={path} is not a .csv or .json file. Give detections.csv, COCO or MegaDetector results."
        )
    try:
        return read_document(path, image_ids, categories) if path.suffix.lower() == ".json" else read_tables(path)
    except OSError as error:
        raise UserError(f"Cannot read predictions={path}: {error.strerror}. Check its name.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"Cannot read predictions={path} ({error}). Save it as UTF-8 (in Excel: CSV UTF-8).") from error
