"""Dealing groups of images to splits at random, with each class in proportion."""

import random
from collections import Counter
from collections.abc import Sequence

from wildlife_det.labels.samples import Sample

_IMAGES, _BACKGROUND = -1, -2  # balanced like classes


def split_groups(
    samples: Sequence[Sample], groups: Sequence[Sequence[int]], shares: dict[str, float], *, seed: int
) -> dict[int, str]:
    """The split of each index in ``groups``. No split stays empty while there are enough groups."""
    contents = [Counter(key for index in group for key in _balanced_keys(samples[index])) for group in groups]
    totals: Counter[int] = Counter()
    for content in contents:
        totals.update(content)
    generator = random.Random(seed)
    # A few large groups can fall badly, so the best of several deals is taken.
    deals = [
        _deal(contents, totals, list(shares.values()), generator) for _ in range(max(1, min(20, 5000 // len(groups))))
    ]
    _, places = min(deals, key=lambda deal: deal[0])
    names = list(shares)
    return {index: names[place] for group, place in zip(groups, places, strict=True) for index in group}


def _balanced_keys(sample: Sample) -> list[int]:
    return [_IMAGES, *(sorted(set(sample.labels[~sample.ignored].tolist())) or [_BACKGROUND])]


def _deal(
    contents: list[Counter[int]], totals: Counter[int], shares: list[float], generator: random.Random
) -> tuple[float, list[int]]:
    """Give each group, in a random order, to the split furthest behind on what it holds. Returns the misfit too."""
    behind = [dict.fromkeys(totals, 0.0) for _ in shares]
    places = [0] * len(contents)
    sides = range(len(shares))
    for group in sorted(range(len(contents)), key=lambda _: generator.random()):
        needs = [0.0] * len(shares)
        for key, count in contents[group].items():
            for side in sides:
                behind[side][key] += count * shares[side]
                needs[side] += behind[side][key] * count / totals[key]
        places[group] = needs.index(max(needs))
        for key, count in contents[group].items():
            behind[places[group]][key] -= count
    for side in sides:
        sizes = Counter(places)
        fullest = max(sizes, key=sizes.__getitem__)
        if side not in sizes and sizes[fullest] > 1:
            group = min(
                (group for group, place in enumerate(places) if place == fullest),
                key=lambda group: contents[group][_IMAGES],
            )
            places[group] = side
            for key, count in contents[group].items():
                behind[fullest][key] += count
                behind[side][key] -= count
    misfit = 0.0
    for side, share in enumerate(shares):
        for key, total in totals.items():
            is_absent = key >= 0 and behind[side][key] > share * total - 0.5
            misfit += (behind[side][key] / total) ** 2 + is_absent * (1 if side else 10)
    return misfit, places
