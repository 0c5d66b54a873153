"""Which photos of a flight overlap on the ground, from their times, positions and cameras."""

from collections.abc import Sequence

import numpy as np
import shapely

from wildlife_det.labels.splits.relation import Relation, Strength

_EARTH_RADIUS_M = 6_378_137
_FLIGHT_GAP_S = 3600  # a change of batteries takes less
_FLIGHTS_APART_M = 1e8  # flights lie side by side in one plane, so that one search serves all
_LEAST_HEIGHT_M = 2
_USUAL_FOCAL = 0.69  # of the longer side: 24 mm on 35 mm film
_FURTHEST = 4  # heights; beyond that, animals in an oblique photo are specks
_SHRINK = 0.98  # photos that merely touch do not overlap
_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def overlapping_photos(scans: np.ndarray, files: Sequence[str]) -> Relation:
    """Link the photos of one flight whose footprints on level ground overlap. ``scans`` holds ``SCAN`` records."""
    placed = np.flatnonzero(np.isfinite(scans["position"][:, 0]))
    placed = placed[np.argsort(scans["time"][placed], kind="stable")]
    times = np.nan_to_num(scans["time"][placed], nan=1e12)  # photos without a time count as one flight
    flights = np.cumsum(np.diff(times, prepend=times[:1]) > _FLIGHT_GAP_S)
    longitude, latitude = np.radians(scans["position"][placed]).T
    # Mercator's projection keeps shapes, and stretches them by 1 / cos(latitude).
    centres = _EARTH_RADIUS_M * np.column_stack([longitude, np.arcsinh(np.tan(latitude))])
    centres[:, 0] += flights * _FLIGHTS_APART_M
    corners = _footprints(scans[placed]) / np.cos(latitude)[:, None, None]
    unknown = np.flatnonzero(np.isnan(corners[:, 0, 0]))
    for flight in np.split(unknown, np.flatnonzero(np.diff(flights[unknown])) + 1):
        corners[flight] = _CORNERS * _side_from_spacing(centres[flight], times[flight], np.cos(latitude[flight]))
    known = np.isfinite(corners[:, 0, 0])
    placed, centres, corners = placed[known], centres[known], corners[known]

    # Nearly equal footprints share a spot, or a hovering drone would give a link for every pair of its photos.
    outlines = centres[:, None] + corners * _SHRINK
    steps = 2 ** np.round(np.log2(np.linalg.norm(corners[:, 0] - corners[:, 2], axis=1) / 16))[:, None]
    keys = np.hstack([steps, np.round(outlines[:, ::2].reshape(-1, 4) / steps)])
    _, firsts, spot_of = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    shapes = shapely.polygons(outlines[firsts])
    links = shapely.STRtree(shapes).query(shapes, predicate="intersects").T
    spots, positions = np.full(len(scans), -1), np.full((len(scans), 2), np.nan)
    spots[placed], positions[placed] = spot_of, centres
    reasons = [f"overlapping photos of the flight of {files[index]}" for index in placed[firsts]]
    links = links[links[:, 0] < links[:, 1]]
    return Relation("overlapping photos of one flight", Strength.FIRM, spots, links, reasons, positions)


def _footprints(scans: np.ndarray) -> np.ndarray:
    """(N, 4, 2) corners in metres east and north of each camera, or NaN where its height is not known."""
    sizes = scans["size"].astype(float)
    focal = np.where(np.isnan(scans["focal_px"]), _USUAL_FOCAL * sizes.max(axis=1), scans["focal_px"])
    has_no_yaw = np.isnan(scans["angles"][:, :1])
    sizes = np.where(has_no_yaw, sizes.max(axis=1, keepdims=True), sizes)  # the longer side may lie either way
    yaw, pitch, roll = np.radians(np.where(has_no_yaw, (0, -90, 0), scans["angles"])).T[..., None]
    across, down = np.moveaxis(_CORNERS * (sizes / focal[:, None])[:, None], 2, 0)
    across, down = across * np.cos(roll) - down * np.sin(roll), across * np.sin(roll) + down * np.cos(roll)
    ahead, drop = np.cos(pitch) + down * np.sin(pitch), down * np.cos(pitch) - np.sin(pitch)
    heights = np.where(scans["height_m"] >= _LEAST_HEIGHT_M, scans["height_m"], np.nan)
    reach = heights[:, None] / np.maximum(drop, np.hypot(across, ahead) / _FURTHEST)
    east, north = ahead * np.sin(yaw) + across * np.cos(yaw), ahead * np.cos(yaw) - across * np.sin(yaw)
    corners = np.stack([east * reach, north * reach], axis=2)
    corners[(drop <= 0).all(axis=1)] = np.nan  # only sky
    return corners


def _side_from_spacing(centres: np.ndarray, times: np.ndarray, scales: np.ndarray) -> float:
    """A footprint's side for photos without a height: surveys overlap by two thirds. NaN for what is no flight."""
    if len(centres) < 2:
        return np.nan
    step, scale = np.median(np.linalg.norm(np.diff(centres, axis=0), axis=1)), np.median(scales)
    is_flight = 0 < np.median(np.diff(times)) <= 30 and step * scale > 1
    return float(np.clip(3 * step * scale, 20, 100) / scale) if is_flight else np.nan
