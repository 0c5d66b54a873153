"""The ``census`` command."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.io.sources import Files, find_files, is_live, is_video
from wildlife_det.io.video.decoding import read_frame
from wildlife_det.jobs.census_inputs import CensusInputs, open_census
from wildlife_det.options import CensusOptions
from wildlife_det.survey.counting.photos import count_photos
from wildlife_det.survey.counting.videos import count_videos
from wildlife_det.survey.records import Census, Placing
from wildlife_det.survey.report.document import format_area, format_number, plural, write_report
from wildlife_det.survey.results import Total, make_totals, write_results
from wildlife_det.survey.review.correction import review_census
from wildlife_det.survey.review.table import ReviewFile

_REPORTED = ("source", "weights", "predictions", "tile_size", "stride", "ground_height", "focal_length_mm", "align")

log = logging.getLogger(__name__)


def run(options: CensusOptions) -> Path:
    """Make the census, and return its folder."""
    if is_live(options.source):
        raise UserError("census cannot use a camera or a stream. Give source= the recorded photos or video.")
    files = find_files(str(options.source))
    if all(map(is_video, files.names)):
        options.refuse(("review", "review_photos", "seed", "align"), "on video")
    else:
        options.refuse(("stride",), "on photos")
    filled = None if options.review is None else ReviewFile(Path(str(options.review)).expanduser())
    with open_census(options, files, check_classes=filled.check if filled else None) as inputs:
        return _count(inputs, files, options, filled)


def _count(inputs: CensusInputs, files: Files, options: CensusOptions, filled: ReviewFile | None) -> Path:
    folder, threshold = inputs.folder, inputs.threshold
    placing = Placing(options.ground_height, options.focal_length_mm, options.align)
    if all(map(is_video, files.names)):
        census, review = count_videos(inputs.examined, placing), None
    else:
        census = count_photos(inputs.examined, placing)
        review = review_census(census, placing, filled=filled, photos=options.review_photos, seed=options.seed)
    totals = make_totals(census, review)
    write_results(folder, census, review, totals, inputs.left_out)
    settings = {key: getattr(options, key) for key in _REPORTED if key in options.changed()} | {
        "threshold": f"{threshold:g}"
    }
    if inputs.non_animals:
        kinds = sorted(inputs.non_animals.items())
        settings["not counted"] = " and ".join(plural(count, f"{kind} detection") for kind, count in kinds)
        log.info("Left out, as they are not animals: %s.", settings["not counted"])
    write_report(
        folder / "report.html",
        census,
        review,
        totals,
        title=files.names[0] if len(files.names) == 1 else files.root.resolve().name,
        settings=settings,
        left_out=inputs.left_out,
        read_frame=read_frame,
    )
    _summarise(census, totals)
    log.info("Wrote the census to %s", folder)
    if review and len(review.drawn) > len(review.counts):
        waiting = plural(len(review.drawn) - len(review.counts), "photo")
        log.info("Next: check %s in %s, save review.csv, and run again with review=.", waiting, folder / "report.html")
    return folder


def _summarise(census: Census, totals: Sequence[Total]) -> None:
    not_placed = [view for view in census.every_view if view.placed_by in ("none", "drone")]
    for note, count in Counter(view.note for view in not_placed).most_common(3):
        first = next(view.file.name for view in not_placed if view.note == note)
        log.warning("Not placed on the ground: %s%s: %s.", first, f" and {count - 1} more" * (count > 1), note)
    if near_horizon := sum(total.near_horizon for total in totals):
        log.warning("Too near the horizon to place: %d. The report has the details.", near_horizon)
    if error := census.ground_error_m:
        log.warning("The photos show a surface about %+.0f m from the assumed ground. Check ground_height=.", error)
    if census.passes:
        log.warning(
            "No density: the video shows the same ground %.1f times, and animals count each time.", census.passes
        )
    if census.area_m2:
        aligned = sum(view.placed_by == "content" for view in census.views)
        detail = f"; {aligned} of {len(census.views)} photos aligned by content" * (census.measure == "animals")
        log.info("Covered %s%s.", format_area(census.area_m2), detail)
    for total in totals:
        sureness = "not reviewed"
        if total.low is not None and total.high is not None:
            sureness = f"95% interval {total.low:,} to {total.high:,}; the detector counted {total.raw_count:,}"
        log.info("%s: %s %s (%s)", total.label, format_number(total.count), total.measure, sureness)
