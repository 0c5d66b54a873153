"""wildlife-det audit: check a labelled data set for faults and leaks, and get options to train it with.

Options:
  data.root=PATH           The folder of images and labels, or one label file in it (required)
  data=folder              Or african_wildlife or voc, which are downloaded
  data.format=auto         yolo, voc, coco, labelme, open_images or table
  data.classes=null        The classes to keep, in this order: '[zebra,rhino]'
  data.rename=[]           Renames and merges: '[Zebra:zebra,foal:zebra]'
  data.unlabelled=auto     Images without a label: background or skip. auto is background for YOLO only
  data.split_ratio=null    Split anew, such as 9:1 or 6:2:2. null keeps the data's own splits, or else is 9:1
  data.split_seed=0        Chooses the split; seed= does not change it
  data.keep_splits=false   true uses the data's own splits untouched, even where they leak
  data.group_by=null       Keep on one side each folder (folder), or each value of a label field (its name)
  data.group_pattern=null  Keep on one side the images whose names give the same match of a regular expression
  image_size=320           The input size at which to measure the boxes
  tile_size=auto           As in train: auto, the photo pixels in a tile, or null for whole photos
  output=null              The folder for audit.json, problems.csv and plots; a new one under outputs/ by default

Example:
  wildlife-det audit data.root=my-animals
"""

import csv
import logging
import shlex
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from wildlife_det.core.errors import check_number
from wildlife_det.io.files import claim_output, write_json
from wildlife_det.io.spreadsheet import to_cell
from wildlife_det.labels.audit.plots import plot_audit
from wildlife_det.labels.audit.report import audit_report, input_sides
from wildlife_det.labels.loading import load_data
from wildlife_det.labels.samples import LabelledData
from wildlife_det.labels.tile_size import choose_tile_size

_MOST_CLASSES = 40

logger = logging.getLogger(__name__)


def run(config: DictConfig) -> Path:
    """Audit the data set, and return the output folder."""
    image_size, tile_size = config.image_size, config.tile_size
    check_number("image_size", image_size, low=32, high=8192, whole=True)
    if tile_size not in ("auto", None):
        check_number("tile_size", tile_size, low=32, whole=True)
    data = load_data(OmegaConf.to_container(config.data, resolve=True))  # type: ignore[arg-type]
    if tile_size == "auto":
        tile_size = choose_tile_size(next(iter(data.splits.values())), image_size)
    folder = claim_output(config.output, "audit", outside=data.root)
    report = audit_report(data, image_size=image_size, tile_size=tile_size)
    write_json(folder / "audit.json", report)
    _write_problems(data, folder / "problems.csv")
    plot_audit(data, report, input_sides(data, image_size=image_size, tile_size=tile_size), folder)
    _log_counts(report)
    logger.info(f"Wrote the audit to {folder}")
    _log_advice(report["advice"], config)
    return folder


def _write_problems(data: LabelledData, path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = [
            (problem.kind, to_cell(problem.file), problem.line, to_cell(problem.message)) for problem in data.problems
        ]
        csv.writer(file).writerows([("kind", "file", "line", "message"), *rows])


def _log_counts(report: dict[str, Any]) -> None:
    names = report["class_names"][:_MOST_CLASSES]
    width = max(map(len, ["Boxes (images)", *names]))
    logger.info(f"\n{'Boxes (images)':<{width}}" + "".join(f"{split:>20}" for split in report["splits"]))
    for name in names:
        cells = ["{boxes:,} ({images:,})".format(**split["per_class"][name]) for split in report["splits"].values()]
        logger.info(f"{name:<{width}}" + "".join(f"{cell:>20}" for cell in cells))
    if len(report["class_names"]) > len(names):
        logger.info("The other classes are in audit.json.")
    logger.info(
        f"\nFaults: {len(report['problems']):,}. Pictures repeated across splits: {len(report['leaks']):,}, "
        f"within a split: {len(report['repeats_within_a_split']):,}."
    )


def _log_advice(advice: list[dict[str, str]], config: DictConfig) -> None:
    logger.info("\nAdvice:")
    for each in advice:
        logger.info(f"  {each['override']}: {each['reason']}")
    advised = [each["override"] for each in advice]
    replaced = {"output", *(override.partition("=")[0] for override in advised)}
    typed = [override for override in config.overrides if override.partition("=")[0] not in replaced]
    own_configs = ["--config-dir", config.config_dir] if config.config_dir else []
    logger.info(f"  {shlex.join(['wildlife-det', 'train', *typed, *advised, *own_configs])}")
