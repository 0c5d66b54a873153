"""One way in which images are related, and so belong in one split."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Groups = dict[str, list[int]]  # indices of samples, by the reason that they belong together


class Strength(Enum):
    """What a relation may do. Every kind keeps images together in a split that we make."""

    SUSPECTED = auto()  # nothing more
    LOOSE = auto()  # it is also reported where splits divide it
    FIRM = auto()  # it is a leak, for which training leaves images out


@dataclass(frozen=True, eq=False)
class Relation:
    """Images at one spot are related, and so are those at two linked spots.

    Attributes:
        kind: Such as ``tiles of one photo``.
        spots: (N,) each sample's spot, or -1.
        links: (M, 2) pairs of spots.
        reasons: For each spot, what its group is called.
        positions: (N, 2) where each sample was taken, or NaN, for a relation on the ground.
    """

    kind: str
    strength: Strength
    spots: np.ndarray
    links: np.ndarray
    reasons: Sequence[str]
    positions: np.ndarray | None = None

    @classmethod
    def of_groups(cls, kind: str, strength: Strength, groups: Groups, count: int) -> Self:
        """Groups among ``count`` samples, each related throughout."""
        spots = np.full(count, -1)
        for spot, members in enumerate(groups.values()):
            spots[members] = spot
        return cls(kind, strength, spots, np.empty((0, 2), int), list(groups))

    @cached_property
    def groups(self) -> list[tuple[str, list[int]]]:
        """The sets of samples that chains of links join, each with its reason."""
        labels, members = components(len(self.reasons), self.links), np.flatnonzero(self.spots >= 0)
        found = defaultdict(list)
        for index, label in zip(members.tolist(), labels[self.spots[members]].tolist(), strict=True):
            found[label].append(index)
        return [(self.reasons[self.spots[group[0]]], group) for group in found.values() if len(group) > 1]

    def touching(self, chosen: np.ndarray) -> np.ndarray:
        """Which other samples are directly related to one that this mask chooses."""
        taken = np.zeros(len(self.reasons) + 1, bool)  # the last stands for no spot
        taken[self.spots[chosen]] = True
        near = taken.copy()
        near[self.links[:, ::-1][taken[self.links]]] = True
        return near[self.spots] & (self.spots >= 0) & ~chosen


def components(count: int, links: np.ndarray) -> np.ndarray:
    """A label for each of ``count`` nodes, equal for those that (M, 2) links join."""
    graph: Any = coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1] if count else np.empty(0, int)


def join(indices: Sequence[int], ties: Iterable[Sequence[int]]) -> list[list[int]]:
    """Divide the indices into the smallest groups that break no tie."""
    rows = {index: row for row, index in enumerate(indices)}
    tied = ([rows[index] for index in tie if index in rows] for tie in ties)
    links = np.array([(members[0], row) for members in tied for row in members[1:]], int).reshape(-1, 2)
    groups = defaultdict(list)
    for index, label in zip(indices, components(len(rows), links).tolist(), strict=True):
        groups[label].append(index)
    return list(groups.values())
