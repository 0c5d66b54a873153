"""Turn a flight's photos into a count, a map and a report.

Example:
  wildlife-det census source=flight weights=seals output=first
  wildlife-det census source=flight weights=seals review=review.csv output=final

Options:
  source=           a folder or pattern of photos, or of videos with their .SRT files
  weights=          a .safetensors file, a run folder, an exported model, or savanna or seals
  predictions=      in place of weights: a predict folder, detections.csv, COCO results or MegaDetector JSON
  review=           the filled review.csv of an earlier run; corrects the totals and gives them a 95% interval
  output=           a new folder (default: one under outputs/)

Detecting:
  threshold=        the lowest score to count (default: as in the weights or predict's job; else 0, or 0.2 for JSON)
  tile_size=auto    how many pixels of a photo one tile spans; auto is as trained, null sees photos whole
  stride=1          use one frame of a video in this many
  device=auto       cpu, cuda, cuda:1 and so on
  allow=[]          full names of your own components that the weights may build

Placing:
  ground_height=0   metres by which the surveyed ground lies above take-off; negative if it lies below
  focal_length_mm=  the 35 mm equivalent focal length (default: as recorded)
  align=true        match overlapping photos by their content; false is faster, and trusts the metadata

Review:
  review_photos=    how many photos to draw, from 5 to 500 (default: 40, or as in the review)
  seed=             picks the draw (default: 0, or as in the review)

Writes report.html, totals.csv, review.csv, files.csv, animals.geojson and footprints.geojson.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from omegaconf import DictConfig

from wildlife_det.core.errors import UserError, check_number
from wildlife_det.inference.predictor import Predictor
from wildlife_det.io.files import claim_output
from wildlife_det.io.sources import find_files, is_live
from wildlife_det.jobs.census_inputs import Inputs, read_frame
from wildlife_det.jobs.origin import job_settings
from wildlife_det.survey.counting.photos import count_photos
from wildlife_det.survey.counting.videos import count_videos
from wildlife_det.survey.records import Census, Placing
from wildlife_det.survey.report.document import format_area, format_number, plural, write_report
from wildlife_det.survey.results import Total, make_totals, write_results
from wildlife_det.survey.review.correction import review_census
from wildlife_det.survey.review.table import ReviewFile

_JSON_THRESHOLD = 0.2  # such files hold every faint guess, to be cut by whoever reads them
_DEFAULTS = {"tile_size": "auto", "stride": 1, "device": "auto", "ground_height": 0, "align": True}
_REPORTED = ("source", "weights", "predictions", "tile_size", "stride", "ground_height", "focal_length_mm", "align")

log = logging.getLogger(__name__)


def run(config: DictConfig) -> Path:
    """Make the census, and return its folder."""
    _check_options(config)
    files = find_files(str(config.source))
    inputs = Inputs(files)
    if inputs.is_video:
        _refuse(config, ("review", "review_photos", "seed", "align"), "on video")
    else:
        _refuse(config, ("stride",), "on photos")
    filled = None if config.review is None else ReviewFile(Path(str(config.review)).expanduser())
    folder, threshold = _examine(inputs, config, filled)

    placing = Placing(config.ground_height, config.focal_length_mm, config.align)
    if inputs.is_video:
        census, review = count_videos(inputs.examined, placing), None
    else:
        census = count_photos(inputs.examined, placing)
        review = review_census(census, placing, filled=filled, photos=config.review_photos, seed=config.seed)
    totals = make_totals(census, review)
    write_results(folder, census, review, totals, inputs.left_out)
    settings = {key: config[key] for key in _REPORTED if _is_set(config, key)} | {"threshold": f"{threshold:g}"}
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


def _examine(inputs: Inputs, config: DictConfig, filled: ReviewFile | None) -> tuple[Path, float]:
    """Get the detections, and return the output folder and the threshold."""
    if config.predictions is not None:
        path = Path(str(config.predictions)).expanduser()
        threshold = _read_predictions(inputs, path, config.threshold)
        if filled:
            filled.check(inputs.examined[0].found.class_names)
        return claim_output(config.output, "census"), threshold
    predictor = Predictor(
        str(config.weights),
        threshold=config.threshold,
        tile_size=config.tile_size,
        device=str(config.device),
        allow=config.allow,
    )
    if filled:
        filled.check(predictor.info.class_names)
    folder = claim_output(config.output, "census")
    inputs.detect(predictor, stride=config.stride)
    return folder, predictor.info.threshold


def _read_predictions(inputs: Inputs, path: Path, asked: float | None) -> float:
    """Take the detections from a file, and return the threshold that holds for them."""
    job = job_settings(path)
    if job is None:
        usual = _JSON_THRESHOLD if path.suffix.lower() == ".json" else 0
        threshold = usual if asked is None else asked
        inputs.read(path, threshold=threshold)
        return threshold
    if asked is None or f"{asked:g}" == f"{job.threshold:g}":
        inputs.read(path, threshold=0, made_in=job.root)  # a second cut would lose scores that were rounded down
        return job.threshold
    if asked < job.threshold:
        raise UserError(
            f"threshold={asked:g} is below the {job.threshold:g} at which {path} was made. "
            f"Leave it out, or run predict again with threshold={asked:g}."
        )
    inputs.read(path, threshold=asked, made_in=job.root)
    return asked


def _check_options(config: DictConfig) -> None:
    if (config.weights is None) == (config.predictions is None):
        raise UserError("census needs either weights= or predictions=. See: wildlife-det census --help")
    if config.predictions is not None:
        _refuse(config, ("tile_size", "stride", "device"), "with predictions=")
    if is_live(str(config.source)):
        raise UserError("census cannot use a camera or a stream. Give source= the recorded photos or video.")
    if not isinstance(config.align, bool):
        raise UserError(f"align={config.align} is not valid. Give true or false.")
    check_number("stride", config.stride, low=1, whole=True)
    check_number("ground_height", config.ground_height, low=-9000, high=9000)
    for option, low, high, whole in (
        ("threshold", 0, 1, False),
        ("focal_length_mm", 10, 5000, False),
        ("review_photos", 5, 500, True),
        ("seed", 0, float("inf"), True),
    ):
        if config[option] is not None:
            check_number(option, config[option], low=low, high=high, whole=whole)


def _is_set(config: DictConfig, option: str) -> bool:
    return config[option] != _DEFAULTS.get(option)


def _refuse(config: DictConfig, options: Sequence[str], where: str) -> None:
    for option in options:
        if _is_set(config, option):
            raise UserError(f"{option}= has no effect {where}. Leave it out.")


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
