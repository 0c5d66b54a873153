"""The ``audit`` command."""

import csv
import logging
import shlex
from pathlib import Path
from typing import Any

from wildlife_det.io.files import claim_output, write_json
from wildlife_det.io.tables import to_cell
from wildlife_det.labels.audit.plots import plot_audit
from wildlife_det.labels.audit.report import audit_report, input_sides
from wildlife_det.labels.loading import load_data
from wildlife_det.labels.samples import LabelledData
from wildlife_det.labels.tile_size import choose_tile_size
from wildlife_det.options import AuditOptions

_MOST_CLASSES = 40

logger = logging.getLogger(__name__)


def run(options: AuditOptions) -> Path:
    """Audit the data set, and return the output folder."""
    image_size, tile_size = options.image_size, options.tile_size
    data = load_data(options.data)
    if tile_size == "auto":
        tile_size = choose_tile_size(next(iter(data.splits.values())), image_size)
    folder = claim_output(options.output, "audit", outside=data.root)
    report = audit_report(data, image_size=image_size, tile_size=tile_size)
    write_json(folder / "audit.json", report)
    _write_problems(data, folder / "problems.csv")
    plot_audit(data, report, input_sides(data, image_size=image_size, tile_size=tile_size), folder)
    _log_counts(report)
    logger.info(f"Wrote the audit to {folder}")
    _log_advice(report["advice"], options)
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


def _log_advice(advice: list[dict[str, str]], options: AuditOptions) -> None:
    logger.info("\nAdvice:")
    for each in advice:
        logger.info(f"  {each['override']}: {each['reason']}")
    advised = [each["override"] for each in advice]
    replaced = {"output", *(override.partition("=")[0] for override in advised)}
    typed = [override for override in options.overrides if override.partition("=")[0] not in replaced]
    own_configs = ["--options-dir", options.config_dir] if options.config_dir else []
    logger.info(f"  {shlex.join(['wildlife-det', 'train', *typed, *advised, *own_configs])}")
