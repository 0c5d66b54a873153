"""What a photo's EXIF and XMP say about when, where and with which camera it was taken."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from wildlife_det.io.images import UnreadableImageError, open_image

# An attribute or a child element, under whatever prefix an editor has given its namespace.
_XMP_FIELD = re.compile(r"""[\s<][\w-]{1,40}:(\w{1,40})\s{0,9}(?:=\s{0,9}["']|>)([^"'<>]{1,200})(?=["'<])""")
_ROLL_UNDONE_BY_ORIENTATION: dict[object, int] = {3: 180, 6: 90, 8: 270}
_MM_PER_RESOLUTION_UNIT: dict[object, float] = {2: 25.4, 3: 10}
_FILM_DIAGONAL_MM = math.hypot(36, 24)
_ONE_INCH_SENSOR_WIDTH = 5472  # pixels; DJI's only common 3:2 sensor
_LARGEST = 1e5  # no height, angle, focal length or picture side comes near this


@dataclass(frozen=True, kw_only=True)
class Shot:
    """What a camera recorded about one picture. A fact that is missing or makes no sense is None.

    Attributes:
        taken: The time on the camera's clock, without a time zone.
        position: Longitude and latitude in degrees, WGS 84.
        height_m: Above take-off.
        angles: The gimbal's yaw (clockwise from north), pitch (-90 is straight down) and roll, in degrees.
        heading: The aircraft's heading, in degrees clockwise from north.
        focal_mm: The 35 mm equivalent focal length.
        focal_px: The focal length in pixels of this file, where the camera gives it. It is preferred.
        zoom: The digital zoom. Cameras differ on whether the focal length includes it.
        model: The camera's make and model.
        serial: The serial number of the drone or the camera body.
        lens: Which of a drone's cameras took it, such as ``WideCamera`` or ``InfraredCamera``.
    """

    taken: datetime | None = None
    position: tuple[float, float] | None = None
    height_m: float | None = None
    angles: tuple[float, float, float] | None = None
    heading: float | None = None
    focal_mm: float | None = None
    focal_px: float | None = None
    zoom: float = 1
    model: str | None = None
    serial: str | None = None
    lens: str | None = None

    def focal_in_pixels(self, size: tuple[int, int]) -> float | None:
        """The focal length for a picture of this width and height, leaving ``zoom`` aside."""
        if self.focal_px or not self.focal_mm:
            return self.focal_px
        long, short = max(size), min(size)
        if long / short > 1.55:  # a crop of the sensor, to whose whole diagonal the 35 mm equivalent refers
            short = round(long * (2 / 3 if long == _ONE_INCH_SENSOR_WIDTH else 3 / 4))
        return self.focal_mm * math.hypot(long, short) / _FILM_DIAGONAL_MM


def read_shot(path: Path) -> Shot:
    """The facts of a photo, for its upright picture. It decodes no pixels, and an odd tag or file never raises."""
    try:
        with open_image(path) as image:
            return shot_of(image)
    except UnreadableImageError:  # whoever reads the pixels reports a damaged file
        return Shot()


def shot_of(image: Image.Image) -> Shot:
    """``read_shot`` for an image from ``open_image`` that has not been decoded."""
    # Asking a PNG for EXIF that it has not shown yet would decode its pixels.
    exif = Image.Exif() if image.format == "PNG" and "exif" not in image.info else _tags(image.getexif)
    packet, size = image.info.get("xmp", b""), image.size
    if not exif and not packet:
        return Shot()
    gps, tags = _tags(lambda: exif.get_ifd(IFD.GPSInfo)), _tags(lambda: exif.get_ifd(IFD.Exif))
    for key in (Base.Make, Base.Model, Base.Orientation):
        tags |= _tags(lambda: {key: exif[key]})  # noqa: B023
    text = packet.decode("latin-1") if isinstance(packet, bytes) else str(packet)
    xmp = {name.lower(): value.strip() for name, value in _XMP_FIELD.findall(text) if value.strip()}

    def number(*names: str) -> float | None:
        return next((value for name in names if (value := to_number(xmp.get(name))) is not None), None)

    roll = number("gimbalrolldegree") or 0
    angles = valid_angles(number("gimbalyawdegree"), number("gimbalpitchdegree"), roll)
    if angles:
        angles = (*angles[:2], roll - _ROLL_UNDONE_BY_ORIENTATION.get(to_number(tags.get(Base.Orientation)), 0))
    position = valid_position(
        _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef)),
        _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef)),
    )
    heading = number("flightyawdegree", "heading", "gimbalyawdegree")
    return Shot(
        taken=_time(tags.get(Base.DateTimeOriginal)) or _time(tags.get(Base.DateTimeDigitized)),
        position=position or valid_position(number("gpslongitude", "gpslongtitude"), number("gpslatitude")),
        height_m=number("relativealtitude", *["height"] * ("sensefly:" in text)),
        angles=angles,
        heading=to_number(gps.get(GPS.GPSImgDirection)) if heading is None else heading,
        focal_mm=_positive(tags.get(Base.FocalLengthIn35mmFilm)),
        focal_px=_focal_px(xmp, tags, size),
        zoom=max(1, to_number(tags.get(Base.DigitalZoomRatio)) or 1),
        model=" ".join(filter(None, (_text(tags.get(Base.Make)), _text(tags.get(Base.Model))))) or None,
        serial=xmp.get("droneserialnumber") or _text(tags.get(Base.BodySerialNumber)),
        lens=xmp.get("imagesource") or xmp.get("bandname"),
    )


def valid_position(longitude: float | None, latitude: float | None) -> tuple[float, float] | None:
    """The pair, if it is a place on Earth. A receiver without a fix writes 0, 0."""
    if longitude is None or latitude is None or longitude == latitude == 0:
        return None
    return (longitude, latitude) if abs(longitude) <= 180 and abs(latitude) < 90 else None


def valid_angles(yaw: float | None, pitch: float | None, roll: float) -> tuple[float, float, float] | None:
    """The gimbal's angles, if they were recorded. Drones that do not record them write 0 for all three."""
    return None if yaw is None or pitch is None or yaw == pitch == roll == 0 else (yaw, pitch, roll)


def to_number(value: Any) -> float | None:
    """A recorded value as a number, if it is one of a believable size."""
    try:
        number = float(value)
    except (TypeError, ValueError, ArithmeticError):
        return None
    return number if abs(number) < _LARGEST else None


def _tags(read: Callable[[], Any]) -> Any:
    """What ``read`` gives, or no tags. Pillow parses tags lazily, and a bad one raises errors of many types."""
    try:
        return read()
    except Exception:
        return {}


def _focal_px(xmp: Mapping[str, str], tags: Mapping[int, Any], size: tuple[int, int]) -> float | None:
    """The calibration or the sensor's pixel pitch. Both are of the original, of which this may be a reduced copy."""
    focal_px, middle = _positive(xmp.get("calibratedfocallength")), _positive(xmp.get("calibratedopticalcenterx"))
    if focal_px and middle and abs(size[0] / (2 * middle) - 1) > 0.05:
        return focal_px * size[0] / (2 * middle)
    original = max(_positive(tags.get(key)) or 0 for key in (Base.ExifImageWidth, Base.ExifImageHeight))
    if not focal_px and not _positive(tags.get(Base.FocalLengthIn35mmFilm)):
        lens_mm, density = (_positive(tags.get(key)) for key in (Base.FocalLength, Base.FocalPlaneXResolution))
        unit_mm = _MM_PER_RESOLUTION_UNIT.get(to_number(tags.get(Base.FocalPlaneResolutionUnit, 2)))
        focal_px = lens_mm * density / unit_mm if lens_mm and density and unit_mm else None
    return focal_px and focal_px * max(size) / (original or max(size))


def _degrees(parts: Any, hemisphere: Any) -> float | None:
    try:
        sign = {"N": 1, "E": 1, "S": -1, "W": -1}[hemisphere[0].upper()]
        return sign * sum(float(part) / 60**index for index, part in enumerate(parts))
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
        return None


def _time(value: object) -> datetime | None:
    try:
        return datetime.strptime("".join(re.findall(r"\d", _text(value) or ""))[:14], "%Y%m%d%H%M%S")
    except ValueError:
        return None


def _text(value: object) -> str | None:
    return value.partition("\0")[0].strip() or None if isinstance(value, str) else None


def _positive(value: object) -> float | None:
    number = to_number(value)
    return number if number and number >= 1 else None
