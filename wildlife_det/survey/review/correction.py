"""The review of a census: which photos a person checks, and the totals that follow from their counts."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from wildlife_det.core.errors import UserError
from wildlife_det.survey.records import Census, Placing, View
from wildlife_det.survey.review.estimation import Estimate, estimate_total
from wildlife_det.survey.review.sampling import Draw, draw_photos, importance, lots
from wildlife_det.survey.review.table import DrawCode, ReviewFile

DEFAULT_REVIEW_PHOTOS = 40
_LEAST_PER_POOL = 10


@dataclass(frozen=True, eq=False)
class Review:
    """The sample that the report asks for, and the result of what has been reviewed.

    Attributes:
        code: Names the sample.
        drawn: Its photos.
        counts: The reviewer's counts so far, by photo and in the order of the classes.
        estimates: For each class of the main total; None before a review.
        unplaced_estimates: The same for the sightings in unplaced photos.
    """

    code: DrawCode
    drawn: list[View]
    counts: dict[str, list[int]]
    estimates: list[Estimate] | None
    unplaced_estimates: list[Estimate] | None


@dataclass(frozen=True, eq=False)
class _Sample:
    """A draw from photos whose counts add up to one total. ``detected`` is (photos, classes)."""

    detected: np.ndarray
    draw: Draw
    drawn: list[View]

    def estimates(self, counts: dict[str, list[int]]) -> list[Estimate]:
        reviewed = np.array([counts[view.file.name] for view in self.drawn])
        return [estimate_total(each, self.draw, true) for each, true in zip(self.detected.T, reviewed.T, strict=True)]


def review_census(
    census: Census, placing: Placing, *, filled: ReviewFile | None, photos: int | None, seed: int | None
) -> Review:
    """Draw the sample and, with a ``filled`` review, correct the totals.

    ``photos`` and ``seed`` default to those of the filled review. More photos extend it: the totals rest on what has
    been reviewed, and the new sample holds those photos and more.
    """
    earlier = filled.code if filled else None
    code = DrawCode(
        photos or (earlier.photos if earlier else DEFAULT_REVIEW_PHOTOS),
        (earlier.seed if earlier else 0) if seed is None else seed,
        _digest(census, placing),
    )
    drawn = [view for sample in _samples(census, code) for view in sample.drawn]
    if filled is None:
        return Review(code, drawn, {}, None, None)
    if earlier and (earlier.seed != code.seed or earlier.photos > code.photos):
        raise UserError(
            f"{filled.path} was drawn with seed={earlier.seed} review_photos={earlier.photos}. Leave those options out."
        )
    if earlier and earlier.digest != code.digest:
        raise UserError(
            f"{filled.path} belongs to another census: the photos, the detections or the placing differ. Repeat the "
            "source, weights or predictions, and options shown in that census's report, or review the new draw."
        )
    samples = _samples(census, earlier or code)
    counts = filled.counts([view.file.name for sample in samples for view in sample.drawn], census.class_names)
    main, *unplaced = (sample.estimates(counts) for sample in samples)
    return Review(code, drawn, counts, main, unplaced[0] if unplaced else None)


def _samples(census: Census, code: DrawCode) -> list[_Sample]:
    pools = [[view for view in views if _owns_something(view)] for views in (census.views, census.unplaced) if views]
    total = sum(map(len, pools))
    least = min(_LEAST_PER_POOL, code.photos)
    return [_sample(pool, max(least, round(code.photos * len(pool) / total)), code.seed) for pool in pools]


def _owns_something(view: View) -> bool:
    return view.own_pixels is not None and not view.own_pixels.is_empty


def _sample(views: Sequence[View], count: int, seed: int) -> _Sample:
    detected = np.array([view.counts for view in views])
    draw = draw_photos(importance(detected), lots([view.file.name for view in views], seed), count)
    return _Sample(detected, draw, [views[index] for index in draw.indices])


def _digest(census: Census, placing: Placing) -> str:
    """Changes with whatever changes a photo's chance or its own part, and not with where the files are kept."""
    facts = [
        (view.file.name, view.placed_by, sorted(pair for pair in _named_counts(view) if pair[1]))
        for view in census.every_view
    ]
    options = [float(option or 0) for option in astuple(placing)]
    return hashlib.sha256(json.dumps([sorted(facts), options]).encode()).hexdigest()[:10]


def _named_counts(view: View) -> list[tuple[str, int]]:
    return list(zip(view.file.found.class_names, view.counts.tolist(), strict=True))
