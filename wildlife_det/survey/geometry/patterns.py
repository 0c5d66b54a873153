"""Finding the same animals in two photos, by the pattern in which they stand."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammainc

_MOST_VOTES = 20_000
_ROUNDS = 8
_CANDIDATES = 8
_SURROUNDINGS = 5  # in tolerances: the shifts around a candidate show how many votes chance would give it
_CHANCE = 0.01  # how many shifts as good as an accepted one would be expected among unrelated animals
_CHANCE_IF_FAR = 1e-5  # a long shift that is wrong would miscount the whole herd
_FAR_M = 5
_RIVAL_SHARE = 0.6
_SEARCHES = 3  # the candidates lie closer together than their tolerance, so chance has about this many tries at each


@dataclass(frozen=True, eq=False)
class Herd:
    """Animals that keep their pattern from one photo to another.

    Attributes:
        pairs: (N, 2) indices of the same animals in the first photo and in the second.
        shift: How far east and north they lie in the second from where they lie in the first, in metres.
        chance: How many matches this good unrelated animals would be expected to give.
    """

    pairs: np.ndarray
    shift: np.ndarray
    chance: float


def match_herds(first: np.ndarray, second: np.ndarray, *, tolerance: float, reach: float, area: float) -> list[Herd]:
    """Match two photos' (N, 2) ground positions, in groups that each have one shift.

    Every pair of animals votes for the shift between them. A shift is accepted when chance cannot explain its votes.
    A long shift is one of many that could have been tried, so it needs more animals than a short one.
    Where several shifts fit the same animals, as in rows of nests, only the shortest can be accepted.

    Args:
        first: Metres east and north.
        second: The same for the other photo.
        tolerance: By how many metres an animal may leave its place in the pattern.
        reach: The longest shift, in metres.
        area: The square metres that the smaller photo shows.
    """
    probes = np.random.default_rng(0).permutation(len(first))[: max(30, _MOST_VOTES // len(second))]
    voters = np.stack(np.meshgrid(probes, np.arange(len(second))), axis=-1).reshape(-1, 2)
    votes = second[voters[:, 1]] - first[voters[:, 0]]
    lengths, everyone, least_density = np.hypot(*votes.T), KDTree(votes), len(votes) / (2 * area)
    free, herds = [np.ones(len(first), bool), np.ones(len(second), bool)], []
    for _ in range(_ROUNDS):
        open_votes = votes[free[0][voters[:, 0]] & free[1][voters[:, 1]] & (lengths < reach)]
        if not len(open_votes):
            break
        tree = KDTree(open_votes)
        tries = [(*_best_shift(tree, everyone, radius, least_density), radius) for radius in (tolerance, tolerance / 3)]
        chance, shift, radius = min(tries, key=lambda each: each[0])
        length = float(np.hypot(*shift))
        if length > _FAR_M and chance > _CHANCE_IF_FAR:
            reach = _FAR_M
            continue
        if chance > _CHANCE:
            break
        indices = [np.flatnonzero(side) for side in free]
        pairs = _grow(first[indices[0]], second[indices[1]], shift, tolerance)
        pairs = np.column_stack([indices[0][pairs[:, 0]], indices[1][pairs[:, 1]]])
        if not len(pairs):
            break
        if length > tolerance:
            rivals = np.hypot(*_rivals(votes[np.isin(voters[:, 0], pairs[:, 0])], shift, radius).T)
            if (rivals < (np.inf if length > _FAR_M else length)).any():
                reach = min(_FAR_M, length - tolerance)
                continue
        free[0][pairs[:, 0]] = free[1][pairs[:, 1]] = False
        herds.append(Herd(pairs, np.median(second[pairs[:, 1]] - first[pairs[:, 0]], axis=0), chance))
    return herds


def _rivals(votes: np.ndarray, shift: np.ndarray, radius: float) -> np.ndarray:
    """Those of one herd's votes that are for another shift, and have nearly as much support."""
    tree = KDTree(votes)
    support = tree.query_ball_point(votes, radius, return_length=True)
    strong = support > _RIVAL_SHARE * tree.query_ball_point(shift, radius, return_length=True)
    return votes[strong & (np.hypot(*(votes - shift).T) > 3 * radius)]


def _best_shift(tree: KDTree, everyone: KDTree, radius: float, least_density: float) -> tuple[float, np.ndarray]:
    """The shift among the votes of ``tree`` that chance explains least, after how often chance would give it."""
    votes = tree.data
    counts, lengths = tree.query_ball_point(votes, radius, return_length=True), np.hypot(*votes.T)
    strongest = np.argsort(np.log(lengths + radius) / 2 - counts, kind="stable")[:_CANDIDATES]
    chosen = np.union1d(strongest, np.argsort(lengths, kind="stable")[:_CANDIDATES])
    near, around = (
        everyone.query_ball_point(votes[chosen], radius * times, return_length=True) for times in (1, _SURROUNDINGS)
    )
    expected = np.maximum((around - near) / (_SURROUNDINGS**2 - 1), least_density * np.pi * radius**2)
    chances = gammainc(counts[chosen], expected) * _SEARCHES * (1 + (lengths[chosen] / radius) ** 2)
    best = votes[chosen[chances.argmin()]]
    return float(chances.min()), votes[tree.query_ball_point(best, radius)].mean(axis=0)


def _grow(first: np.ndarray, second: np.ndarray, shift: np.ndarray, tolerance: float) -> np.ndarray:
    """(N, 2) indices of the animals that a shift pairs, once a slight turn and change of scale are allowed for."""
    start, targets = first @ [1, 1j], KDTree(second)
    moved = start + complex(*shift)
    for _ in range(3):
        points = np.column_stack([moved.real, moved.imag])
        distances, best = targets.query(points)
        ours = np.flatnonzero((distances < tolerance) & (KDTree(points).query(second[best])[1] == np.arange(len(best))))
        if len(ours) < 3:
            break
        offsets, gaps = start - start[ours].mean(), second[best[ours]] @ [1, 1j] - start[ours]
        damping = (10 * tolerance) ** 2  # a small group says little about a turn
        turn = np.vdot(offsets[ours], gaps) / (np.vdot(offsets[ours], offsets[ours]).real + damping)
        moved = start + gaps.mean() + turn * offsets
    return np.column_stack([ours, best[ours]])
