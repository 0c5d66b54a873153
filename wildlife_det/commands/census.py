"""The ``census`` command."""

import logging
from collections import Counter
from pathlib import Path

from wildlife_det.jobs.census import SurveyResult, make_census
from wildlife_det.options import CensusOptions
from wildlife_det.survey.report.document import format_area, format_number

log = logging.getLogger(__name__)


def run(options: CensusOptions) -> Path:
    """Make the census, and return its folder."""
    result = make_census(options)
    if result.not_animals:
        log.info("Left out, as they are not animals: %s.", result.not_animals)
    for survey in result.surveys:
        _summarise(survey)
    return result.folder


def _summarise(survey: SurveyResult) -> None:
    census = survey.census
    for note in census.notes:
        log.warning("%s", note)
    not_placed = [view for view in census.every_view if view.placed_by in ("none", "drone")]
    for note, count in Counter(view.note for view in not_placed).most_common(3):
        first = next(view.file.name for view in not_placed if view.note == note)
        log.warning("Not placed on the ground: %s%s: %s.", first, f" and {count - 1} more" * (count > 1), note)
    if near_horizon := sum(total.near_horizon for total in survey.totals):
        log.warning("Too near the horizon to place: %d. The report has the details.", near_horizon)
    if census.area_m2:
        aligned = sum(view.placed_by == "content" for view in census.views)
        matched = sum(view.matched for view in census.views)
        detail = f"; {aligned} of {len(census.views)} photos aligned by content" * (census.measure == "animals")
        detail += f", and {matched} matched by their animals" * (matched > 0)
        log.info("Covered %s%s.", format_area(census.area_m2), detail)
    for total in survey.totals:
        interval = "not reviewed"
        if total.low is not None and total.high is not None:
            interval = f"95% interval {total.low:,} to {total.high:,}; the detector counted {total.raw_count:,}"
        log.info("%s: %s %s (%s)", total.label, format_number(total.count), total.measure, interval)
    log.info("Wrote the census to %s", survey.folder)
    for line in survey.review.advice if survey.review else ():
        log.info("%s", line)
