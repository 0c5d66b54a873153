"""Making a census: from photos or videos to totals, a map and a report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.io.sources import find_files, is_live, is_video
from wildlife_det.io.tables import write_table
from wildlife_det.io.video.decoding import read_frame
from wildlife_det.jobs.census_inputs import CensusInputs, open_census
from wildlife_det.options import CensusOptions
from wildlife_det.survey.counting.surveys import Survey, find_surveys
from wildlife_det.survey.records import Census, Placing
from wildlife_det.survey.report.document import plural, write_report
from wildlife_det.survey.results import Total, make_totals, write_results
from wildlife_det.survey.review.correction import Review, review_census
from wildlife_det.survey.review.sample_code import census_digest
from wildlife_det.survey.review.table import ReviewFile

_PLACING = [each.name for each in fields(Placing)]
_REPORTED = ("source", "weights", "predictions", "tile_size", "stride", *_PLACING)


@dataclass(frozen=True)
class SurveyResult:
    """One survey's census, and the ``folder`` with its files. ``name`` is empty for a source's only survey."""

    name: str
    folder: Path
    census: Census
    review: Review | None
    totals: list[Total]


@dataclass(frozen=True)
class CensusResult:
    """The output ``folder``, the ``surveys`` in it, and words for the detections that were ``not_animals``."""

    folder: Path
    surveys: list[SurveyResult]
    not_animals: str


def make_census(options: CensusOptions) -> CensusResult:
    """Count the animals of a source, and write the results.

    Several surveys get a subfolder each, beside a ``totals.csv`` that lists them all. With a review, only the survey
    that it belongs to is counted.
    """
    if is_live(options.source):
        raise UserError("census cannot use a camera or a stream. Give source= the recorded photos or video.")
    files = find_files(options.source)
    if all(map(is_video, files.names)):
        options.refuse(("review", "review_photos", "seed", "align", "pitch"), "on video")
    else:
        options.refuse(("stride",), "on photos")
    filled = None if options.review is None else ReviewFile(Path(options.review).expanduser())
    placing = Placing(**{name: getattr(options, name) for name in _PLACING})
    title = files.names[0] if len(files.names) == 1 else files.root.resolve().name

    with open_census(options, files, check_classes=filled.check if filled else None) as inputs:
        surveys, results = find_surveys(inputs.examined, placing), []
        if filled and len(surveys) > 1:
            reviewed = filled.listed([file.name for file in inputs.examined])
            surveys = [max(surveys, key=lambda survey: len(reviewed.intersection(survey.files)))]
        for survey in surveys:
            folder = inputs.folder / survey.name if len(surveys) > 1 else inputs.folder
            results.append(_count(survey, folder, placing, filled, options))
            _write(results[-1], inputs, options, title=f"{title} {survey.name}".strip())
        if len(results) > 1:
            _write_overview(inputs.folder / "totals.csv", results)
    return CensusResult(inputs.folder, results, _not_animals(inputs))


def _count(
    survey: Survey, folder: Path, placing: Placing, filled: ReviewFile | None, options: CensusOptions
) -> SurveyResult:
    census, review = survey.count(), None
    code = filled.code if filled else None
    if code and not code.content and not census.notes and code.census != census_digest(census, placing):
        # Release 0.1.0 did not follow animals, and its reviews are of the areas that were counted without that.
        census = survey.count(follow=False)
    if census.measure != "tracks":
        review = review_census(census, placing, filled=filled, photos=options.review_photos, seed=options.seed)
    return SurveyResult(survey.name, folder, census, review, make_totals(census, review))


def _write(result: SurveyResult, inputs: CensusInputs, options: CensusOptions, *, title: str) -> None:
    left_out = dict(sorted((inputs.left_out | result.census.strays).items()))
    settings = {key: getattr(options, key) for key in _REPORTED if key in options.changed()}
    settings["threshold"] = f"{inputs.threshold:g}"
    if inputs.non_animals:
        settings["not counted"] = _not_animals(inputs)
    result.folder.mkdir(exist_ok=True)
    write_results(result.folder, result.census, result.review, result.totals, left_out)
    write_report(
        result.folder / "report.html",
        result.census,
        result.review,
        result.totals,
        title=title,
        settings=settings,
        left_out=left_out,
        read_frame=read_frame,
    )


def _write_overview(path: Path, results: Sequence[SurveyResult]) -> None:
    rows = [[*asdict(total).values(), result.name] for result in results for total in result.totals]
    write_table(path, [*(each.name for each in fields(Total)), "survey"], rows)


def _not_animals(inputs: CensusInputs) -> str:
    return " and ".join(plural(count, f"{kind} detection") for kind, count in sorted(inputs.non_animals.items()))
