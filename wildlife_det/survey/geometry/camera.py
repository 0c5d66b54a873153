"""Cameras over flat ground. Ground coordinates are metres east and north, and the ground is at height 0."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from pyproj import Proj
from scipy.spatial.transform import Rotation

from wildlife_det.io.metadata import Shot

MIN_DEPRESSION_DEGREES = 10  # nearer the horizon, a degree of error moves a point by over half the flying height
MIN_HEIGHT_M = 1.0
_EARTH_RADIUS_M = 6_371_000


def obstacle(shot: Shot, ground_height: float) -> str | None:
    """Why a picture cannot be laid on ground that lies this far above take-off; None if it can."""
    if shot.position is None:
        return "no GPS position"
    advice = " (if the camera looked straight down, give pitch=-90)" * (shot.heading is not None)
    facts = {
        "height above take-off": shot.height_m,
        f"gimbal angles{advice}": shot.angles,
        "focal length (give focal_length_mm=)": shot.focal_px or shot.focal_mm,
    }
    if missing := [name for name, fact in facts.items() if fact is None]:
        return f"no {', '.join(missing)}"
    if shot.height_m is not None and shot.height_m - ground_height < MIN_HEIGHT_M:
        return f"a height of {shot.height_m - ground_height:.1f} m above the ground (check ground_height=)"
    return None


def on_globe(shots: Sequence[Shot]) -> np.ndarray:
    """(N, 3) metres from the Earth's centre, for the rough distances between shots that have a position."""
    longitude, latitude = np.radians([shot.position or () for shot in shots]).T
    level = np.cos(latitude)
    return _EARTH_RADIUS_M * np.column_stack([level * np.cos(longitude), level * np.sin(longitude), np.sin(latitude)])


def seconds(shots: Sequence[Shot]) -> np.ndarray:
    """When each shot was taken, in seconds on the cameras' clock; NaN where that is not known."""
    return np.array([(shot.taken - datetime.min).total_seconds() if shot.taken else np.nan for shot in shots])


class Ground:
    """A flat map in metres around the middle one of some (longitude, latitude) positions."""

    def __init__(self, positions: Sequence[tuple[float, float]]) -> None:
        longitude, latitude = sorted(positions)[len(positions) // 2]
        self._projection = Proj(proj="aeqd", lon_0=longitude, lat_0=latitude, ellps="WGS84")

    def to_metres(self, degrees: np.ndarray) -> np.ndarray:
        """(N, 2) longitudes and latitudes, on the map."""
        return np.column_stack(self._projection(*degrees.T.tolist()))

    def to_degrees(self, metres: np.ndarray) -> np.ndarray:
        """(N, 2) points of the map, as longitudes and latitudes."""
        return np.column_stack(self._projection(metres[:, 0].tolist(), metres[:, 1].tolist(), inverse=True))


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera.

    Attributes:
        position: (3,) east, north and height above the ground.
        rotation: (3, 3), from the picture's right, down and forward to east, north and up.
        focal_px: The focal length in pixels.
        size: The upright picture's width and height.
    """

    position: np.ndarray
    rotation: np.ndarray
    focal_px: float
    size: tuple[int, int]

    @classmethod
    def from_shot(cls, shot: Shot, size: tuple[int, int], ground: Ground, *, ground_height: float = 0) -> Self:
        """The camera of a shot that has no ``obstacle``. Its ``zoom`` multiplies its focal length."""
        assert shot.position and shot.angles and shot.height_m is not None
        here, south = ground.to_metres(np.array([shot.position, np.subtract(shot.position, (0, 1e-5))]))
        yaw, pitch, roll = shot.angles
        yaw += math.degrees(math.atan2(*(here - south)))  # away from the map's middle, north is not quite up
        # Aircraft axes: from forward, right and down to north, east and down.
        aircraft = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).as_matrix()
        rotation = aircraft[[1, 0, 2]][:, [1, 2, 0]] * [[1], [1], [-1]]
        focal_px = (shot.focal_in_pixels(size) or 0) * shot.zoom
        return cls(np.append(here, shot.height_m - ground_height), rotation, focal_px, size)

    @property
    def height(self) -> float:
        """Metres above the ground."""
        return float(self.position[2])

    @property
    def tilt(self) -> float:
        """Degrees from straight down."""
        return math.degrees(math.acos(np.clip(-self.rotation[2, 2], -1, 1)))

    @property
    def metres_per_pixel(self) -> float:
        """The ground resolution in the middle of ``frame``."""
        return math.hypot(*(self.centre - self.position[:2]), self.height) / self.focal_px

    def slopes(self, pixels: np.ndarray) -> np.ndarray:
        """How far east and north each of (N, 2) pixels' rays goes per metre of descent; NaN for a rising ray."""
        centred = (pixels - np.array(self.size) / 2) / self.focal_px
        rays = centred @ self.rotation[:, :2].T + self.rotation[:, 2]
        return rays[:, :2] / np.where(rays[:, 2:] < 0, -rays[:, 2:], np.nan)

    def in_range(self, pixels: np.ndarray) -> np.ndarray:
        """Which of (N, 2) pixels lie far enough below the horizon to be placed."""
        return np.hypot(*self.slopes(pixels).T) <= 1 / math.tan(math.radians(MIN_DEPRESSION_DEGREES))

    def to_ground(self, pixels: np.ndarray) -> np.ndarray:
        """Where (N, 2) pixels lie on the ground."""
        return self.position[:2] + self.height * self.slopes(pixels)

    def to_pixels(self, points: np.ndarray, heights: np.ndarray | float = 0) -> np.ndarray:
        """Where (N, 2) points in front of the camera, at these heights above the ground, lie in the picture."""
        seen = (np.column_stack([points, np.broadcast_to(heights, len(points))]) - self.position) @ self.rotation
        return seen[:, :2] / seen[:, 2:].clip(min=1e-3) * self.focal_px + np.array(self.size) / 2

    @cached_property
    def reach(self) -> shapely.Geometry:
        """The ground that is in range and in front of the camera, whether or not the picture shows it."""
        radius = self.height / math.tan(math.radians(MIN_DEPRESSION_DEGREES))
        disc = shapely.Point(self.position[:2]).buffer(radius)
        forward, rise = self.rotation[:2, 2], self.rotation[2, 2]
        level = float(np.hypot(*forward))
        if level < 0.1:
            return disc if rise < 0 else shapely.Polygon()
        edge = self.position[:2] + forward / level**2 * self.height * (rise + 0.05)
        return disc & half_plane(edge, forward, 4 * radius)

    @cached_property
    def frame(self) -> shapely.Geometry:
        """The part of the picture that can be placed, in pixels. Empty if it shows only sky and distance."""
        return shapely.box(0, 0, *self.size) & shapely.transform(self.reach, self.to_pixels)

    @cached_property
    def footprint(self) -> shapely.Geometry:
        """The ground under ``frame``."""
        return shapely.transform(self.frame, self.to_ground)

    @cached_property
    def centre(self) -> np.ndarray:
        """The ground point in the middle of ``frame``."""
        return self.to_ground(shapely.get_coordinates(self.frame.centroid))[0]


def half_plane(point: np.ndarray, towards: np.ndarray, extent: float) -> shapely.Polygon:
    """What lies beyond a point in one direction, as far as ``extent``."""
    ahead = towards / np.hypot(*towards) * extent
    aside = np.array([-ahead[1], ahead[0]])
    return shapely.Polygon(point + np.array([aside, aside + ahead, ahead - aside, -aside]))
