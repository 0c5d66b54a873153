"""Counting each followed animal once, and telling the reader how the animals moved."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely

from wildlife_det.core.boxes import box_centres
from wildlife_det.core.detections import Detections
from wildlife_det.survey.counting.individuals import Individual
from wildlife_det.survey.geometry.camera import Camera
from wildlife_det.survey.geometry.ownership import Share, bent, inside

_SAME_VELOCITY = 0.4  # this and the next are shares of the speed, and so of the distance walked
_STRAYING = 0.3
_HERD_REACH = 3  # flying heights
_NOTABLE_ANIMALS = 3
_NOTABLE_SHARE = 0.1
_NOTABLE_WAY = 0.06  # as a share of the flying height; lenses and slopes can feign less
_COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


class _Walk:
    """Where a walking animal was at the time of photos that did not match it, going by its herd's velocity."""

    def __init__(self, animal: Individual, walkers: np.ndarray, cameras: Sequence[Camera], times_s: np.ndarray) -> None:
        """``walkers`` has a row for each sighting of a walking animal: east, north, velocity, photo and class."""
        assert animal.velocity is not None
        self._animal, self._velocity, self._times_s = animal, animal.velocity, times_s
        self._speed, (photo, point) = np.hypot(*animal.velocity), next(iter(animal.points.items()))
        alike = np.hypot(*(walkers[:, 2:4] - animal.velocity).T) < _SAME_VELOCITY * self._speed
        near = np.hypot(*(walkers[:, :2] - point).T) < _HERD_REACH * cameras[photo].height
        self._herd = walkers[alike & near & (walkers[:, 5] == animal.label)]
        # The walk is believed to go on for as long again as the herd was watched.
        watched = times_s[self._herd[:, 4].astype(int)] if len(self._herd) else times_s[[photo]]
        self._start, self._end = 2 * watched.min() - watched.max(), 2 * watched.max() - watched.min()
        self.way = shapely.LineString(point + np.outer([self._start, self._end] - times_s[photo], animal.velocity))

    def at(self, photo: int) -> np.ndarray | None:
        """The position at the time of a photo, if it can be told."""
        nearest, seconds = self._since(photo)
        believed = self._start <= self._times_s[photo] <= self._end
        return self._animal.points[nearest] + self._velocity * seconds if believed else None

    def is_among_herd(self, photo: int, point: np.ndarray) -> bool:
        """Whether a photo bears a position out, by showing the herd about there."""
        distances = np.hypot(*(self._herd[self._herd[:, 4] == photo, :2] - point).T)
        return bool((distances < _STRAYING * self._speed * abs(self._since(photo)[1])).any())

    def _since(self, photo: int) -> tuple[int, float]:
        nearest = min(self._animal.seen, key=lambda each: abs(self._times_s[each] - self._times_s[photo]))
        return nearest, self._times_s[photo] - self._times_s[nearest]


def count_once(
    individuals: Sequence[Individual],
    shares: Sequence[Share],
    cameras: Sequence[Camera],
    found: Sequence[Detections],
    times_s: np.ndarray,
) -> list[Share]:
    """Bend the counted areas, so that an animal which crossed a border is counted in exactly one photo.

    An animal that the detector missed in the photo that should count it stays uncounted: the review corrects for it.
    """
    parts, grounds = [share.pixels for share in shares], shapely.STRtree([share.ground for share in shares])
    owned = [inside(part, each) for part, each in zip(parts, found, strict=True)]
    rows = [
        [*point, *each.velocity, photo, each.label]
        for each in individuals
        if each.velocity is not None
        for photo, point in each.points.items()
        if np.isfinite(times_s[photo])
    ]
    walkers = np.array(rows).reshape(-1, 6)

    def unmatched(animal: Individual) -> Iterator[tuple[int, bool | None, bool]]:
        """The photos that did not match the animal, though it crossed their ground.

        Each comes with whether it was that photo's to count (None if unknown), and whether its herd shows there.
        """
        timed = animal.velocity is not None and np.isfinite(times_s[list(animal.seen)]).all()
        walk = _Walk(animal, walkers, cameras, times_s) if timed else None
        owners = set(grounds.query(shapely.multipoints([*animal.points.values()]), "intersects").tolist())
        for photo in sorted({*owners, *(grounds.query(walk.way).tolist() if walk else ())} - animal.seen.keys()):
            if walk and (point := walk.at(photo)) is not None:
                pixel = cameras[photo].to_pixels(point[None], animal.height)[0]
                within = bool(shapely.intersects_xy(shares[photo].pixels, *pixel))
                earlier = times_s[photo] < times_s[list(animal.seen)].min()  # and so has first claim on all it shows
                claimed = earlier and photo in owners and shapely.intersects_xy(cameras[photo].frame, *pixel)
                yield photo, within or bool(claimed), within and walk.is_among_herd(photo, point)
            elif photo in owners:
                yield photo, None, False

    for animal in individuals:
        in_time = sorted(animal.seen, key=lambda photo: np.nan_to_num(times_s[photo]))
        counting = [photo for photo in in_time if owned[photo][animal.seen[photo]]]
        others = list(unmatched(animal)) if animal.velocity is not None or not counting else []
        counted_before = counting and any(shown and times_s[photo] < times_s[counting[0]] for photo, _, shown in others)
        for photo in counting[0 if counted_before else 1 :]:
            parts[photo] = bent(parts[photo], cameras[photo], found[photo], animal.seen[photo], around=False)
        if not counting and all(within is False for _, within, _ in others):
            pixels = {photo: box_centres(found[photo].boxes[[index]])[0] for photo, index in animal.seen.items()}
            photo = min(in_time, key=lambda each: np.hypot(*(pixels[each] / cameras[each].size - 0.5)))
            parts[photo] = bent(parts[photo], cameras[photo], found[photo], animal.seen[photo], around=True)
    return [replace(share, pixels=part) for share, part in zip(shares, parts, strict=True)]


def describe_movement(
    individuals: Sequence[Individual], cameras: Sequence[Camera], times_s: np.ndarray, *, change: int
) -> list[str]:
    """A note on the animals that moved, if enough did. ``change`` is what following them did to the count."""
    movers = [each for each in individuals if each.moved > _NOTABLE_WAY]
    if len(movers) < max(_NOTABLE_ANIMALS, _NOTABLE_SHARE * len(individuals)):
        return []
    order = times_s if np.isfinite(times_s).all() and np.ptp(times_s) else np.arange(len(cameras))
    ways = np.array(
        [np.subtract(*(each.points[end(each.seen, key=order.__getitem__)] for end in (max, min))) for each in movers]
    )
    drift = ways.mean(axis=0)
    followed = f"Following them from photo to photo changed the count by {change:+,}."
    if np.hypot(*drift) < 0.5 * np.hypot(*ways.T).mean():
        return [
            f"Animals moved during the flight, in no common direction. {followed} "
            "Any that could not be followed are as likely to be missed as to be counted twice."
        ]
    centres = np.array([camera.centre for camera in cameras])
    advance = np.linalg.lstsq(centres - centres.mean(axis=0), order - order.mean(), rcond=0.05)[0]
    agreement = drift @ advance / max(np.hypot(*drift) * np.hypot(*advance), 1e-12)
    bias = "across the flight's advance, so any that could not be followed hardly bias the count"
    if agreement > 0.3:
        bias = "the way that the flight advanced, so any that could not be followed make the count too high"
    elif agreement < -0.3:
        bias = "against the flight's advance, so any that could not be followed make the count too low"
    direction = _COMPASS[round(np.degrees(np.arctan2(*drift)) / 45) % 8]
    return [f"Animals moved {direction} during the flight. {followed} They went {bias}."]
