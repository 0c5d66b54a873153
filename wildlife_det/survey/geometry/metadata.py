"""Reading a still's position, height, gimbal angles and focal length from its EXIF and DJI XMP."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from wildlife_det.io.images import open_image
from wildlife_det.survey.geometry.camera import Shot, valid_position

# An attribute or a child element, under whatever prefix an editor has given DJI's namespace.
_XMP_NUMBER = re.compile(rb"""[\s<][\w-]+:(\w+)\s*(?:=\s*["']|>)\s*([-+]?\d+(?:\.\d*)?)\s*["'<]""")
_ROLL_UNDONE_BY_ORIENTATION = {3: 180, 6: 90, 8: 270}


def read_shot(path: Path) -> Shot:
    """The facts of a photo, for its upright picture."""
    with open_image(path) as image:
        exif, long_side = image.getexif(), max(image.size)
        gps, camera = exif.get_ifd(IFD.GPSInfo), exif.get_ifd(IFD.Exif)
        xmp = {name.decode().lower(): float(value) for name, value in _XMP_NUMBER.findall(image.info.get("xmp", b""))}
        stored_width = image.width

    position = valid_position(
        _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef)),
        _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef)),
    ) or valid_position(xmp.get("gpslongitude", xmp.get("gpslongtitude")), xmp.get("gpslatitude"))

    angles = None
    if "gimbalyawdegree" in xmp and "gimbalpitchdegree" in xmp:
        roll = xmp.get("gimbalrolldegree", 0) - _ROLL_UNDONE_BY_ORIENTATION.get(exif.get(Base.Orientation, 1), 0)
        angles = (xmp["gimbalyawdegree"], xmp["gimbalpitchdegree"], roll)

    # The calibration is in pixels of the original, of which this file may be a reduced copy.
    focal_px = _positive(xmp, "calibratedfocallength")
    middle, original = _positive(xmp, "calibratedopticalcenterx"), _positive(camera, Base.ExifImageWidth)
    if focal_px and middle and abs(stored_width / (2 * middle) - 1) > 0.05:
        focal_px *= stored_width / (2 * middle)
    elif focal_px and original:
        focal_px *= long_side / max(original, _positive(camera, Base.ExifImageHeight) or 0)

    return Shot(
        position=position,
        height_m=xmp.get("relativealtitude"),
        angles=angles,
        focal_mm=_positive(camera, Base.FocalLengthIn35mmFilm),
        focal_px=focal_px,
    )


def _degrees(parts: Any, hemisphere: Any) -> float | None:
    try:
        sign = {"N": 1, "E": 1, "S": -1, "W": -1}[hemisphere[0].upper()]
        return sign * sum(float(part) / 60**index for index, part in enumerate(parts))
    except (TypeError, ValueError, LookupError, AttributeError, ZeroDivisionError):
        return None


def _positive(fields: Mapping[Any, Any], key: object) -> float | None:
    value = fields.get(key)
    return float(value) if isinstance(value, int | float) and 0 < value < math.inf else None
