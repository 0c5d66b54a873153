"""The census of a set of photos."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from wildlife_det.core.boxes import box_centres
from wildlife_det.survey.geometry.alignment import align_cameras, heading_change, triangulate
from wildlife_det.survey.geometry.camera import Camera, Ground, Shot
from wildlife_det.survey.geometry.matching import Link, link_photos
from wildlife_det.survey.geometry.metadata import read_shot
from wildlife_det.survey.geometry.ownership import inside, settle_borders, share_ground
from wildlife_det.survey.records import Animal, Census, Examined, Placing, View

_NOTABLE_TURN_DEGREES = 15


def count_photos(photos: Sequence[Examined], placing: Placing) -> Census:
    """Count each patch of ground once. Photos that cannot be placed give sightings instead."""
    shots = [with_focal_length(read_shot(photo.path), placing) for photo in photos]
    positions = [shot.position for shot in shots if shot.position]
    ground = Ground(positions) if positions else None
    placed, cameras, unplaced = [], [], []
    for photo, shot in zip(photos, shots, strict=True):
        obstacle = shot.obstacle(placing.ground_height)
        if ground and not obstacle:
            camera = Camera.from_shot(shot, photo.size, ground, ground_height=placing.ground_height)
            if camera.frame.area >= 1:
                placed.append(photo)
                cameras.append(camera)
                continue
        unplaced.append(_sightings(photo, obstacle or "shows nothing well below the horizon"))
    if not placed:
        return Census(measure="sightings", views=unplaced)
    links = link_photos([photo.path for photo in placed], cameras) if placing.align else []
    views = count_placed(placed, cameras, links)
    area_m2 = sum(view.own_ground.area for view in views)
    return Census(measure="animals", views=views, unplaced=unplaced, ground=ground, area_m2=area_m2)


def with_focal_length(shot: Shot, placing: Placing) -> Shot:
    """The shot with the user's focal length, if one was given."""
    return replace(shot, focal_mm=placing.focal_length_mm, focal_px=None) if placing.focal_length_mm else shot


def count_placed(photos: Sequence[Examined], recorded: Sequence[Camera], links: Sequence[Link]) -> list[View]:
    """Align the photos, share out the ground, and count what lies in each photo's own part."""
    cameras, links = align_cameras(recorded, links)
    shares = settle_borders(share_ground(cameras, links), cameras, links, [photo.found for photo in photos])
    surfaces = {}
    for link in links:
        heights = triangulate(cameras[link.first], cameras[link.second], link.pixels)[0]
        surfaces[link.first] = surfaces[link.second] = float(np.median(heights))
    views = []
    for index, (photo, camera, share) in enumerate(zip(photos, cameras, shares, strict=True)):
        placed_by = "content" if index in surfaces else "metadata"
        found, turn = photo.found, heading_change(recorded[index], camera)
        own = np.flatnonzero(inside(share.pixels, found)).tolist()
        positions = camera.to_ground(box_centres(found.boxes[own]))
        far = np.bincount(found.labels[~inside(camera.frame, found)], minlength=len(found.class_names))
        notes = {
            f"its recorded heading was {turn:.0f}° off": turn > _NOTABLE_TURN_DEGREES,
            f"detections too near the horizon to place: {far.sum()}": far.any(),
            "other photos cover all its ground": share.pixels.is_empty,
        }
        views.append(
            View(
                file=photo,
                animals=[Animal(*each, placed_by) for each in zip(own, positions, strict=True)],
                placed_by=placed_by,
                note="; ".join(note for note, holds in notes.items() if holds),
                own_pixels=share.pixels,
                own_ground=share.ground,
                camera=camera,
                near_horizon=far,
                surface_m=surfaces.get(index),
            )
        )
    return views


def _sightings(photo: Examined, reason: str) -> View:
    animals = [Animal(index, None, "none") for index in range(len(photo.found))]
    return View(file=photo, animals=animals, placed_by="none", note=reason, own_pixels=shapely.box(0, 0, *photo.size))
