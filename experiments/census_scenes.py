"""Made-up flights with known animals, for the census tests and benchmarks."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image
from pyproj import Geod

HOME = (-135.9, 58.6)
GEOD = Geod(ellps="WGS84")
FOCAL_MM = 26


def to_degrees(east: float, north: float) -> tuple[float, float]:
    """The longitude and latitude of a point this many metres from ``HOME``."""
    return GEOD.fwd(*HOME, np.degrees(np.arctan2(east, north)), np.hypot(east, north))[:2]


def save_photo(
    path: Path, pixels: np.ndarray, position: tuple[float, float] | None, *, orientation=1, tags=(), **xmp
) -> None:
    """Write a JPEG as a DJI drone would. ``tags`` are EXIF's. Other keywords are XMP's, and None leaves one out."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    for name, value in ({"FocalLengthIn35mmFilm": FOCAL_MM} | dict(tags)).items():
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base[name]] = value
    if position:
        longitude, latitude = ((int(abs(x)), int(abs(x) * 60 % 60), abs(x) * 3600 % 60) for x in position)
        gps = {1: "NS"[position[1] < 0], 2: latitude, 3: "EW"[position[0] < 0], 4: longitude}
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(gps)
    fields = {"RelativeAltitude": 40, "GimbalYawDegree": 0, "GimbalPitchDegree": -90, "GimbalRollDegree": 0} | xmp
    written = {name: value if isinstance(value, str | None) else f"{value:+.2f}" for name, value in fields.items()}
    attributes = " ".join(f'drone-dji:{name}="{value}"' for name, value in written.items() if value is not None)
    packet = f'<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" {attributes}/>'
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "JPEG", exif=exif, xmp=packet.encode(), quality=85)


def save_detections(path: Path, rows: Iterable[Sequence[object]], *, side: float = 12) -> Path:
    """Write a ``detections.csv`` from rows of file, label, x and y."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "label", "score", "x_min", "y_min", "x_max", "y_max"])
        half = side / 2
        writer.writerows((name, label, 0.9, x - half, y - half, x + half, y + half) for name, label, x, y in rows)
    return path


def fly(
    folder: Path,
    animals: Mapping[str, np.ndarray],
    *,
    strips: int,
    photos: int,
    size: tuple[int, int] = (320, 240),
    water: bool = False,
    gps_error: float = 1.0,
    wrong_heading: float = 0,
    walk: tuple[float, float] = (0, 0),
    **recorded_facts,
) -> Path:
    """Photograph flat ground from 40 m, in strips 30 m apart that go north and south in steps of 15 m.

    ``animals`` are metres east and north of the first photo, by class. The second strip's recorded heading is off by
    ``wrong_heading``, and the animals ``walk`` so many metres from photo to photo. Other keywords go to ``save_photo``.
    Returns the ``detections.csv`` of a perfect detector.
    """
    random = np.random.default_rng(0)
    per_metre = FOCAL_MM * np.hypot(*size) / np.hypot(36, 24) / 40
    side = round(211 * per_metre)  # the ground repeats every 211 m
    layers = (cv2.resize(random.random((cells, cells), np.float32), (side, side)) for cells in (40, 120, 300))
    grass = (sum(layers)[..., None] * [55, 70, 40] + 10).astype(np.uint8)
    rows = []
    for strip in range(strips):
        for step in range(photos):
            name, place = f"strip{strip}/DJI_{step:04}.JPG", np.array([30 * strip, 15 * step])
            heading = 180 * (strip % 2) + random.normal(0, 3)
            cosine, sine = np.cos(np.radians(heading)), np.sin(np.radians(heading))
            axes = np.array([[cosine, -sine], [-sine, -cosine]])  # east and north to right and down, and back
            to_grass = np.column_stack([axes, place % 211 * per_metre - axes @ np.divide(size, 2)])
            pixels = cv2.warpAffine(
                grass, to_grass, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP
            )
            if water:
                pixels[:] = (30, 70, 110)
            for label, points in animals.items():
                seen = (points + np.multiply(walk, strip * photos + step) - place) @ axes * per_metre + np.divide(
                    size, 2
                )
                for x, y in seen[((seen > 0) & (seen < size)).all(axis=1)]:
                    rows.append((name, label, x, y))
                    if not water:
                        cv2.circle(pixels, (round(x), round(y)), round(per_metre / 2), (240, 230, 215), -1)
            recorded = heading + random.normal(0, 2 * gps_error) + wrong_heading * (strip == 1)
            position = to_degrees(*place + random.normal(0, gps_error, 2))
            save_photo(folder / name, pixels, position, **{"GimbalYawDegree": recorded} | recorded_facts)
    return save_detections(folder / "detections.csv", rows, side=1.5 * per_metre)
