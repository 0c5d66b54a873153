"""Testing on the pixels what file names suggest, so that a name alone never costs an image."""

import hashlib
from bisect import bisect
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from wildlife_det.io.cache import recall, store
from wildlife_det.labels.collection import Collection
from wildlife_det.labels.formats.paths import stem_of
from wildlife_det.labels.image_checks import map_images, unit_thumbnails
from wildlife_det.labels.splits.groups import COPIES, NO_SOURCE, PLACED_TILES, name_order, numbers_in, suggested_groups
from wildlife_det.labels.splits.relation import Groups, Relation, Strength
from wildlife_det.labels.splits.shared_pixels import View, share_pixels

Pair = tuple[int, int]

_LARGE_SHARE = 0.3  # keeping a smaller group together does a split no harm, so it needs no proof
_GROUP_PROBES, _SCHEME_PROBES = 6, 24
_SAMPLE_FROM, _SAMPLE = 400, 100  # pairs
_CACHE_FROM_PAIRS = 20


def relations_from_names(collection: Collection, *, will_split: bool) -> list[Relation]:
    """Copies, tiles and frames. Pixels are compared only where a group lies in two splits or would skew a new one."""
    count, relations = len(collection.samples), []
    for kind, groups in suggested_groups(collection.samples, collection.files).items():
        large = {reason for reason, group in groups.items() if will_split and len(group) > _LARGE_SHARE * count}
        open_cases = {
            reason: sorted(group, key=lambda index: name_order(collection.files[index]))
            for reason, group in groups.items()
            if reason in large or len({collection.places[index] for index in group}) > 1
        }
        proven = _proven_groups(collection, kind, groups, open_cases) if open_cases and kind != COPIES else {}
        pairs, reasons = set[Pair](), [""] * count
        for reason in open_cases.keys() - proven.keys():
            group = open_cases[reason]
            pairs.update(_pairs_across_splits(collection, group), pairwise(group) if reason in large else ())
            for index in group:
                reasons[index] = reason
        links = np.array(_matching(collection, sorted(pairs)), int).reshape(-1, 2)
        unproven = {reason: group for reason, group in groups.items() if reason not in proven and reason not in large}
        # Tiles that lie far apart in a photo show nothing in common, and few other files are named by such offsets.
        doubt = Strength.LOOSE if kind == PLACED_TILES else Strength.SUSPECTED
        relations += [
            Relation.of_groups(kind, Strength.FIRM, proven, count),
            Relation(kind, Strength.FIRM, np.arange(count), links, reasons),
            Relation.of_groups(kind, doubt, unproven, count),
        ]
    return relations


def _proven_groups(collection: Collection, kind: str, groups: Groups, open_cases: Groups) -> Groups:
    """The groups whose closest members share pixels, which shows that their names mean what they seem to."""

    def is_proven(probes: list[Pair]) -> bool:
        return 3 * len(_matching(collection, probes)) >= len(probes)

    if kind == PLACED_TILES and is_proven(_neighbours(collection, list(groups.values()), _SCHEME_PROBES)):
        return open_cases  # one tool cut them all

    def has_one_source(reason: str, group: list[int]) -> bool:
        stems = {stem_of(collection.files[index]) for index in group}
        return not reason.endswith(f" {NO_SOURCE}") and len(stems) == len(group)

    return {
        reason: group
        for reason, group in open_cases.items()
        if has_one_source(reason, group) and is_proven(_neighbours(collection, [group], _GROUP_PROBES))
    }


def _neighbours(collection: Collection, groups: Sequence[list[int]], most: int) -> list[Pair]:
    """The pairs within groups whose names' numbers differ least, leaving aside those that are clearly further apart."""
    files, gaps = collection.files, {}
    for group in groups:
        for first, second in pairwise(sorted(group, key=lambda index: name_order(files[index]))):
            numbers = zip(numbers_in(stem_of(files[first])), numbers_in(stem_of(files[second])), strict=False)
            gaps[first, second] = max(sum(abs(one - other) for one, other in numbers), 1)
    pairs = sorted(gaps, key=gaps.__getitem__)[:most]
    return [pair for pair in pairs if gaps[pair] < 2 * gaps[pairs[len(pairs) // 4]]]


def _pairs_across_splits(collection: Collection, group: list[int]) -> set[Pair]:
    """Each image with those of a later split that are next to it by name, or look most like it."""
    pairs = set()
    for split, later in (("train", ("val", "test")), ("val", ("test",))):
        own = [row for row, index in enumerate(group) if collection.places[index] == split]
        held = [row for row, index in enumerate(group) if collection.places[index] in later]
        if own and held:
            looks = unit_thumbnails(collection.scans[group]).reshape(len(group), 4, 4, 4, 4).mean(axis=(2, 4))
            looks = looks.reshape(len(group), -1)
            for row, alike in zip(own, KDTree(looks[held]).query(looks[own], eps=1)[1], strict=True):
                after = bisect(held, row)
                others = held if len(held) <= 3 else [held[alike], *held[max(after - 1, 0) : after + 1]]
                pairs |= {(group[row], group[other]) for other in others}
    return pairs


def _matching(collection: Collection, pairs: list[Pair]) -> list[Pair]:
    """The pairs that share pixels. Of very many, a sample may settle that none do or that all do."""
    if len(pairs) > _SAMPLE_FROM:
        sample = [pairs[row] for row in np.random.default_rng(0).choice(len(pairs), _SAMPLE, replace=False)]
        if (found := len(_matching(collection, sample))) in (0, _SAMPLE):
            return pairs if found else []
    times = collection.scans["time"]
    view = lru_cache(16)(lambda index: View(collection.samples[index].path))

    def is_match(pair: Pair) -> bool:
        is_other_day = abs(times[pair[0]] - times[pair[1]]) > 6 * 3600  # the same place, but not the same animals
        return not is_other_day and share_pixels(*map(view, pair))

    digests = collection.scans["digest"][np.array(pairs, int)]
    name = f"shared-1-{hashlib.sha256(digests.tobytes()).hexdigest()[:32]}"
    if len(pairs) < _CACHE_FROM_PAIRS or (verdicts := recall(name)) is None:
        verdicts = np.array(map_images(is_match, pairs, "Comparing related images", threads=len(pairs) > 8))
        if len(pairs) >= _CACHE_FROM_PAIRS:
            store(name, verdicts, outside=collection.data.root)
    return [pair for pair, verdict in zip(pairs, verdicts, strict=True) if verdict]
