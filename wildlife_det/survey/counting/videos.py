"""The census of videos: one animal for each track."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

import numpy as np
import shapely

from wildlife_det.core.boxes import box_centres
from wildlife_det.core.errors import UserError
from wildlife_det.survey.counting.photos import with_focal_length
from wildlife_det.survey.geometry.camera import Camera, Ground
from wildlife_det.survey.geometry.subtitles import Telemetry, find_subtitles, read_telemetry
from wildlife_det.survey.records import Animal, Census, Examined, Placing, View

_MOMENTS_PER_TRACK = 25
_FOOTPRINT_EVERY_S = 0.5
_REMEMBERED_FOOTPRINTS = 2  # a track outlasts about a second out of view
_MOST_PASSES = 1.1  # leaves room for a shaking camera


def count_videos(videos: Sequence[Examined], placing: Placing) -> Census:
    """Place each track by the subtitles beside its video."""
    flights = [_flight(video, placing) for video in videos]
    positions = [shot.position for telemetry, _ in flights for shot in telemetry.shots if shot.position]
    ground = Ground(positions) if positions else None
    views = [_view(video, *flight, ground, placing) for video, flight in zip(videos, flights, strict=True)]
    # A density needs every counted animal to lie on the measured ground.
    measured = all(
        view.placed_by == "metadata" and all(each.placed_by == "metadata" for each in view.animals) for view in views
    )
    area_m2 = shapely.union_all([view.own_ground for view in views]).area if measured else None
    # Ground that is shown again has its animals tracked again.
    if area_m2 and (passes := sum(view.swept_m2 for view in views) / area_m2) > _MOST_PASSES:
        return Census(measure="tracks", views=views, ground=ground, passes=passes)
    return Census(measure="tracks", views=views, ground=ground, area_m2=area_m2 or None)


def _flight(video: Examined, placing: Placing) -> tuple[Telemetry, str]:
    """A video's telemetry, or why there is none."""
    path = find_subtitles(video.path)
    if path is None:
        return Telemetry([], []), "no .SRT file beside it"
    try:
        telemetry = read_telemetry(path)
    except UserError as error:
        return Telemetry([], []), str(error).replace(str(path), path.name)
    end = max(1, bisect_right(telemetry.times_s, video.duration_s or np.inf))  # the video may have been cut short
    return Telemetry(telemetry.times_s[:end], [with_focal_length(shot, placing) for shot in telemetry.shots[:end]]), ""


def _view(video: Examined, telemetry: Telemetry, note: str, ground: Ground | None, placing: Placing) -> View:
    assert video.times_s is not None and video.tracks is not None

    def camera_at(time_s: float) -> Camera | None:
        shot = telemetry.at(time_s)
        if ground is None or shot.obstacle(placing.ground_height):
            return None
        return Camera.from_shot(shot, video.size, ground, ground_height=placing.ground_height)

    animals, near_horizon = [], np.zeros(len(video.found.class_names), int)
    centres, order = box_centres(video.found.boxes), np.argsort(video.tracks, kind="stable")
    for rows in np.split(order, np.unique(video.tracks[order], return_index=True)[1])[1:]:
        label = np.bincount(video.found.labels[rows], video.found.scores[rows]).argmax()
        best = int(rows[np.argmax(np.where(video.found.labels[rows] == label, video.found.scores[rows], -1))])
        moments = rows[:: max(1, len(rows) // _MOMENTS_PER_TRACK)]
        seen = [(camera, centres[[row]]) for row in moments if (camera := camera_at(video.times_s[row]))]
        points = [camera.to_ground(pixel)[0] for camera, pixel in seen if camera.in_range(pixel)[0]]
        drone = telemetry.at(video.times_s[best]).position
        if points:
            animals.append(Animal(best, np.median(points, axis=0), "metadata"))
        elif ground and drone and not seen:
            animals.append(Animal(best, ground.to_metres(np.array([drone]))[0], "drone"))
        else:
            animals.append(Animal(best, None, "none"))
            near_horizon[label] += bool(seen)

    steps = np.unique(np.array(telemetry.times_s) // _FOOTPRINT_EVERY_S, return_index=True)[1]
    cameras = [camera for step in steps if (camera := camera_at(telemetry.times_s[step]))]
    route = np.array([position for step in steps if (position := telemetry.shots[step].position)])
    if not cameras and not note:
        obstacles = Counter(shot.obstacle(placing.ground_height) for shot in telemetry.shots)
        note = f"its subtitles give {obstacles.most_common(1)[0][0]}"
    elif cameras and (lost := sum(each.placed_by != "metadata" for each in animals)):
        note = f"tracks that are near the horizon or outside the subtitles, and so not on the ground: {lost}"
    return View(
        file=video,
        animals=animals,
        placed_by="metadata" if cameras else "drone" if len(route) else "none",
        note=note,
        own_ground=shapely.union_all([shapely.Polygon(), *(camera.footprint for camera in cameras)]),
        near_horizon=near_horizon,
        route=ground.to_metres(route) if ground and len(route) else None,
        swept_m2=_swept_area([camera.footprint for camera in cameras]),
    )


def _swept_area(footprints: Sequence[shapely.Geometry]) -> float:
    """The sum of what each footprint adds to those just before it."""
    return sum(
        (
            footprint
            - shapely.union_all([shapely.Polygon(), *footprints[max(0, step - _REMEMBERED_FOOTPRINTS) : step]])
        ).area
        for step, footprint in enumerate(footprints)
    )
