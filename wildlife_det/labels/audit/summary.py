"""The quick audit: what every command that reads labels says about them."""

import logging
from collections import Counter

from wildlife_det.labels.classes import similar_names
from wildlife_det.labels.samples import LabelledData, Problem

_EXAMPLES = 3  # of each kind of problem

logger = logging.getLogger(__name__)


def log_summary(data: LabelledData) -> None:
    """Log the counts, the first faults of each kind, and the leaks."""
    names = ", ".join(data.class_names[:12]) + (", ..." if len(data.class_names) > 12 else "")
    logger.info(f"Read {data.root} as {data.format}. Classes ({len(data.class_names)}): {names}")
    for split, samples in data.splits.items():
        empty = Counter(sample.has_label for sample in samples if not len(sample.labels))
        notes = [f"{sum(len(sample.labels) for sample in samples):,} boxes"]
        notes += [f"{empty[True]:,} labelled as empty"] * bool(empty[True])
        notes += [f"{empty[False]:,} without a label"] * bool(empty[False])
        logger.info(f"  {split}: {len(samples):,} images, {', '.join(notes)}")
    by_kind: dict[str, list[Problem]] = {}
    for problem in data.problems:
        by_kind.setdefault(problem.kind, []).append(problem)
    for kind, problems in by_kind.items():
        shown = problems[: 20 if kind == "bad_box" else _EXAMPLES]
        for problem in shown:
            logger.warning(str(problem))
        if len(problems) > len(shown):
            logger.warning(
                f"{len(problems) - len(shown):,} more of the kind {kind}; wildlife-det audit lists them all."
            )
    for first, second in similar_names(data.class_names)[:_EXAMPLES]:
        logger.warning(f"The classes {first} and {second} look like one. If so, merge them with data.rename.")
    _log_leaks(data)


def _log_leaks(data: LabelledData) -> None:
    outcome = "They are left out of training" if data.left_out else "Training leaves them out"
    if leaked := data.leaked_copies():
        fate = "data.keep_splits keeps them in, which inflates scores" if data.keeps_splits else outcome
        logger.warning(f"{len(leaked)} train images repeat a val or test image, such as {leaked[0].name}. {fate}.")
    if data.relatives:
        logger.warning(
            f"{len(data.relatives)} train images share their photo, clip or burst with a val or test image, such as "
            f"{data.relatives[0].name}. {outcome}; data.keep_splits=true keeps them in."
        )
    gone = set(data.relatives)
    shared = [
        group
        for group in data.shared_groups
        if len({split for split, sample in group.members if sample not in gone}) > 1
    ]
    if shared:
        fix = "data.split_ratio=9:1 splits by group" if data.has_own_splits else "Label other photos or sites too"
        logger.warning(
            f"{len(shared)} groups of related images, such as {shared[0].reason}, lie in "
            f"more than one split, which inflates scores. {fix}."
        )
