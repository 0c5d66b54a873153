"""The review of a census: which photos a person checks, and the totals that follow from their counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from wildlife_det.core.errors import UserError
from wildlife_det.survey.records import Census, Placing, View
from wildlife_det.survey.review.advice import (
    MAX_REVIEW_PHOTOS,
    TARGET_MARGIN,
    correction_note,
    photos_needed,
    wide_classes,
)
from wildlife_det.survey.review.estimation import Estimate, estimate_total
from wildlife_det.survey.review.pools import Pool, make_pools
from wildlife_det.survey.review.sample_code import SampleCode, census_digest, content_digest
from wildlife_det.survey.review.table import ReviewFile

DEFAULT_REVIEW_PHOTOS = 40


@dataclass(frozen=True, eq=False)
class Review:
    """The sample that the report asks for, and the result of what has been reviewed.

    Attributes:
        code: Names the sample.
        sampled: Its photos.
        counts: The reviewer's counts so far, by photo and in the order of the classes.
        estimates: For each class of the main total; None before a review.
        unplaced_estimates: The same for the sightings in unplaced photos.
        notes: By class name, where the review says little about that class's detections.
        too_wide: Sentences on the intervals that are too wide to rely on, and on what would narrow them.
    """

    code: SampleCode
    sampled: list[View]
    counts: dict[str, list[int]] = field(default_factory=dict)
    estimates: list[Estimate] | None = None
    unplaced_estimates: list[Estimate] | None = None
    notes: dict[str, str] = field(default_factory=dict)
    too_wide: list[str] = field(default_factory=list)

    @property
    def waiting(self) -> int:
        """How many sampled photos have no counts yet."""
        return len(self.sampled) - len(self.counts)

    @property
    def advice(self) -> list[str]:
        """Sentences for a summary: what to know about the totals, and what to do next."""
        lines = [*(f"{name}: {note}." for name, note in self.notes.items()), *self.too_wide]
        if self.waiting:
            photos = f"{self.waiting} photo{'s' * (self.waiting > 1)}"
            lines.append(f"Next: check {photos} in report.html, save review.csv, and run again with review=.")
        return lines


def review_census(
    census: Census, placing: Placing, *, filled: ReviewFile | None, photos: int | None, seed: int | None
) -> Review:
    """Sample the photos and, with a ``filled`` review, correct the totals.

    ``photos`` and ``seed`` default to those of the filled review. More photos extend it: the totals rest on what has
    been reviewed, and the new sample holds those photos and more.
    """
    earlier = filled.code if filled else None
    photos = photos or (earlier.photos if earlier else DEFAULT_REVIEW_PHOTOS)
    seed = (earlier.seed if earlier else 0) if seed is None else seed
    pools = make_pools(census, seed=seed, guided=earlier.guided if earlier else True)
    if filled and not earlier and not filled.lists([view.file.name for view in _sampled(pools, photos)]):
        pools = make_pools(census, seed=seed, guided=False)  # with no code, only its photos tell how it was sampled
    sampled, guided = _sampled(pools, photos), any(pool.is_guided for pool in pools)
    code = SampleCode(photos, seed, census_digest(census, placing), content_digest(sampled), guided)
    if filled is None:
        return Review(code, sampled)

    earlier = earlier or code
    _check_same_census(filled, earlier, code)
    checked = _sampled(pools, earlier.photos)
    counts = filled.counts([view.file.name for view in checked], census.class_names)
    if earlier.content and earlier.content != (code.content if checked == sampled else content_digest(checked)):
        raise UserError(
            f"{filled.path} belongs to another census, whose photos have the same names but other content. Give this "
            "survey's review.csv or, if only the photos' tags have been edited since, remove its draw column and add "
            f"seed={earlier.seed} review_photos={earlier.photos}."
        )
    main, *unplaced = (_estimates(pool, earlier.photos, counts) for pool in pools)
    notes = dict(zip(census.class_names, map(correction_note, main, *unplaced), strict=True))
    notes = {name: note for name, note in notes.items() if note}
    review = Review(code, sampled, counts, main, unplaced[0] if unplaced else None, notes)
    return replace(review, too_wide=_width_advice(review, pools, census.class_names))


def _sampled(pools: Sequence[Pool], photos: int) -> list[View]:
    return [view for pool in pools for view in pool.sampled(photos)]


def _estimates(pool: Pool, photos: int, counts: dict[str, list[int]]) -> list[Estimate]:
    sample, by_class = pool.sample(photos), zip(pool.detected.T, pool.reviewed(photos, counts).T, strict=True)
    return [estimate_total(detected, sample, reviewed) for detected, reviewed in by_class]


def _check_same_census(filled: ReviewFile, earlier: SampleCode, code: SampleCode) -> None:
    if earlier.seed != code.seed or earlier.photos > code.photos:
        raise UserError(
            f"{filled.path} was sampled with seed={earlier.seed} review_photos={earlier.photos}. "
            "Leave those options out."
        )
    if earlier.census != code.census:
        raise UserError(
            f"{filled.path} belongs to another census: the photos, the detections or the placing differ. Repeat the "
            "source, weights or predictions, and options shown in that census's report, or review the new sample."
        )
    if earlier.guided and not code.guided:
        raise UserError(
            f"{filled.path} was sampled with the help of detections under the threshold, which these predictions "
            "lack. Repeat the weights or predictions shown in that census's report."
        )


def _width_advice(review: Review, pools: Sequence[Pool], class_names: Sequence[str]) -> list[str]:
    """A sentence for each class whose interval is too wide, and the step that follows."""
    assert review.estimates
    pool, photos, lines, sizes = pools[0], review.code.photos, [], []
    for label in wide_classes(review.estimates, pool.detected):
        estimate = review.estimates[label]
        lines.append(f"The interval for {class_names[label]} is wide: {estimate.low:,} to {estimate.high:,}.")
        if review.waiting:
            continue
        reviewed = pool.reviewed(photos, review.counts)[:, label]
        size = photos_needed(pool.detected[:, label], pool.sizes, pool.sample, photos, reviewed)
        sizes.append(min(size or MAX_REVIEW_PHOTOS, sum(len(each.sizes) for each in pools)))
        if more := len(_sampled(pools, sizes[-1])) - len(review.sampled):
            effect = "should bring it within about" if size else "would narrow it, though probably not to"
            lines[-1] += f" Reviewing {more} more photo{'s' * (more > 1)} {effect} ±{TARGET_MARGIN:.0%}."
    if max(sizes, default=0) > photos:
        lines.append(f"Run again with this review and review_photos={max(sizes)}. The counts made so far are kept.")
    elif sizes:
        lines.append("A review can be no larger, so quote the interval. Only a better detector would narrow it.")
    return lines
