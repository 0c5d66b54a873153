"""Correcting the detector's total from a reviewed sample of photos, after DISCount (Perez, Maji and Sheldon, 2024)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, stdtrit

from wildlife_det.survey.review.sampling import Draw

_TAIL = 0.025
_LOST_HERDS = 0.05  # lets the upper end allow for an eighth more, in missed herds that no drawn photo gave away


@dataclass(frozen=True)
class Estimate:
    """A corrected ``count`` with its 95% interval."""

    count: int
    low: int
    high: int


@dataclass(frozen=True)
class _Part:
    """A number of animals in unchecked photos, and how far ``below`` and ``above`` it the truth may be."""

    count: float = 0
    below: float = 0
    above: float = 0


def estimate_total(detected: np.ndarray, draw: Draw, reviewed: np.ndarray) -> Estimate:
    """What the reviewer counted, plus an estimate for the photos that were not drawn.

    Args:
        detected: The detector's count of one class in every photo.
        draw: The sample.
        reviewed: The reviewer's count in each drawn photo.
    """
    unchecked = np.delete(detected, draw.indices)
    sampled, stands_for = detected[draw.indices], draw.weights - 1
    busy, quiet = (sampled > 0) & (stands_for > 0), sampled == 0
    counted = int(reviewed.sum())
    seen = _with_detections(unchecked[unchecked > 0], sampled[busy], reviewed[busy], stands_for[busy])
    herd = counted / max(1, int((reviewed > 0).sum()))
    missed = _without_detections(
        np.delete(draw.chances, draw.indices)[unchecked == 0],
        draw.chances[draw.indices][quiet],
        reviewed[quiet],
        herd=herd,
        rest=counted + seen.count,
    )
    total = counted + seen.count + missed.count
    low, high = total - math.hypot(seen.below, missed.below), total + math.hypot(seen.above, missed.above)
    return Estimate(round(total), max(counted, math.floor(low)), math.ceil(high))


def _with_detections(unchecked: np.ndarray, detected: np.ndarray, reviewed: np.ndarray, weights: np.ndarray) -> _Part:
    """Scale the unchecked detections by the sample's ratio of true animals to detections."""
    remaining = float(unchecked.sum())
    if not remaining:
        return _Part()
    if len(detected) < 2:  # no spread to go by: all may be false, or as many again missed several times over
        return _Part(remaining, remaining, 3 * remaining + 3)
    mass = weights * detected
    ratio, shares = (weights * reviewed).sum() / mass.sum(), mass / mass.sum()
    # Each error is taken against the other photos' ratio, as in a jackknife.
    errors = weights * (reviewed - ratio * detected) / (1 - shares) / mass.sum()
    # A sample that happens to show no error does not prove a perfect detector, so one photo's worth is added.
    unseen = (shares**2).sum() ** 2
    variance = ((errors**2 * (1 - shares) * (1 + 1 / weights)).sum() + unseen) * remaining**2
    freedom = max(1, 1 / (shares**2).sum() - 1)
    return _skewed(ratio * remaining, variance, freedom, jump=remaining * (shares**2).sum())


def _skewed(count: float, variance: float, freedom: float, *, jump: float) -> _Part:
    """A Student interval on the scale of logarithms, since a count can be too low by more than it can be too high."""
    margin = float(stdtrit(freedom, 1 - _TAIL)) * math.sqrt(variance)
    scale = count + jump
    spread = min(margin / scale, 2)
    return _Part(count, min(count, margin), max(margin, scale * math.expm1(spread)))


def _without_detections(
    unchecked: np.ndarray, drawn: np.ndarray, reviewed: np.ndarray, *, herd: float, rest: float
) -> _Part:
    """Misses in photos that seemed empty are rare events, so they get a gamma interval, which has width even at 0.

    Args:
        unchecked: The chances of such photos that were not drawn. Detections of other classes raise a chance.
        drawn: The chances of those that were.
        reviewed: The reviewer's counts in these.
        herd: The mean count of all reviewed photos that hold animals.
        rest: The estimate for the rest of the survey.
    """
    if not len(unchecked):
        return _Part()
    # The photos with the least chance, as a rule the wholly empty ones, are alike and of a known number, so the drawn
    # ones share the rest evenly. Any other photo stands for as many as its own chance says.
    least = drawn.min(initial=unchecked.min())
    even = (unchecked == least).sum() / max(1, (drawn == least).sum())
    stands_for = np.where(drawn == least, even, 1 / drawn - 1)
    count, variance = (stands_for * reviewed).sum(), (stands_for * (stands_for + 1) * reviewed**2).sum()
    others = unchecked[unchecked > least]
    weight = max(even, min(len(others), 1 / others.min(initial=1) - 1))  # the most that one photo could stand for
    # What one more find would add: a group like those found, or a herd that was missed whole.
    group = max(1, (reviewed**2).sum() / max(1, reviewed.sum()))
    jump = max(weight * group, min(weight * herd, _LOST_HERDS * rest))
    low = _gamma_quantile(count, variance, _TAIL) if count else 0
    high = _gamma_quantile(count + jump / 2, variance + jump**2 / 2, 1 - _TAIL)
    return _Part(count, count - low, high - count)


def _gamma_quantile(mean: float, variance: float, level: float) -> float:
    return float(gammaincinv(mean**2 / variance, level)) * variance / mean
