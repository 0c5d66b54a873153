"""Splitting one large group, such as a single flight or clip, into stretches of ground or of time."""

from collections.abc import Sequence

import numpy as np

from wildlife_det.labels.samples import Sample
from wildlife_det.labels.splits.relation import Relation

_ATTEMPTS = 150
_FAR = 1e7


def split_into_stretches(
    samples: Sequence[Sample],
    units: Sequence[Sequence[int]],
    positions: np.ndarray,
    leaks: Sequence[Relation],
    shares: dict[str, float],
    *,
    seed: int,
) -> dict[int, str]:
    """Give val the units nearest to some point, and test the furthest. The best of several points is taken.

    Args:
        samples: All of them.
        units: Sets of indices that stay together; at least one for each split.
        positions: (N, 2) each sample's place on the ground or along a line.
        leaks: Train images that these tie to another split will be left out, which counts against a choice.
        shares: Of the boxes, for each split.
        seed: Chooses the points.
    """
    members = np.concatenate(units)
    unit_of = np.repeat(np.arange(len(units)), [len(unit) for unit in units])
    labels = [samples[index].labels[~samples[index].ignored] for index in members]
    boxes = np.array([len(each) for each in labels])
    classes, owners = np.concatenate(labels), np.repeat(np.arange(len(members)), boxes)
    weights = boxes + 1e-6  # images without boxes decide only where there are no others
    weights = weights / weights.sum()
    unit_weights, centres = np.bincount(unit_of, weights), positions[[unit[0] for unit in units]]
    unit_sizes = np.bincount(unit_of) / len(members)
    starts = np.unique(unit_of[boxes > 0] if boxes.any() else unit_of)
    generator, wanted = np.random.default_rng(seed), np.array(list(shares.values()))

    def attempt(number: int) -> np.ndarray:
        start = centres[generator.choice(starts)] + (number % 2) * generator.normal(0, _FAR, 2)
        order = np.argsort(np.linalg.norm(centres - start, axis=1), kind="stable")
        if number % 3 == 2 and len(starts) >= len(shares):  # empty ground before the animals would swell a stretch
            order = order[np.isin(order, starts)]
        sides = np.zeros(len(units), int)
        for side in range(1, len(shares)):
            # A third of the attempts continue until the stretch also has its share of the images, empty ones included.
            measures = (unit_weights, unit_sizes)[: 1 + number % 3 % 2]
            enough = max(np.searchsorted(np.cumsum(each[order]), wanted[side] - 1e-5) for each in measures) + 1
            taken = min(int(enough), len(order) - (len(shares) - side))
            sides[order[:taken]], order = side, order[taken:][::-1]
        return sides[unit_of]

    def misfit(sides: np.ndarray) -> float:
        is_held = np.zeros(len(samples), bool)
        is_held[members[sides > 0]] = True
        kept = sides == 0
        for relation in leaks:
            kept &= ~relation.touching(is_held)[members]
        is_used = kept | (sides > 0)
        box_shares = np.bincount(sides[is_used], weights[is_used], len(shares))
        image_shares = np.bincount(sides[is_used], minlength=len(shares)) / len(members)
        unlearnt = len(np.setdiff1d(classes, classes[kept[owners]]))
        return float(abs(box_shares - wanted).sum() + abs(image_shares - wanted).sum() / 2 + unlearnt)

    best = min(map(attempt, range(_ATTEMPTS)), key=misfit)
    return dict(zip(members.tolist(), np.array(list(shares))[best].tolist(), strict=True))
