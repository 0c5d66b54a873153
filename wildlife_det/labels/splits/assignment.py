"""Settling each image's split: the data's own, or a seeded one that keeps related images on one side."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from scipy.cluster.hierarchy import DisjointSet

from wildlife_det.core.errors import UserError
from wildlife_det.labels.collection import Collection
from wildlife_det.labels.formats.paths import SPLITS
from wildlife_det.labels.options import DataOptions
from wildlife_det.labels.samples import UNSPLIT, LabelledData, Related
from wildlife_det.labels.splits.balancing import split_groups
from wildlife_det.labels.splits.groups import LOOSE_KINDS, Groups, named_groups, natural_groups

_DEFAULT_SHARES = {"train": 0.9, "val": 0.1}

logger = logging.getLogger(__name__)


def split_collection(collection: Collection, options: DataOptions, *, needs_val: bool) -> LabelledData:
    """The data with its splits. Without ``needs_val``, a split is made only where the options ask for one."""
    natural = natural_groups(collection.samples, collection.files)
    named: Groups | None = None
    if options.group_by is not None or options.group_pattern is not None:
        named = named_groups(collection.samples, collection.files, by=options.group_by, pattern=options.group_pattern)
        natural.pop("images of one location", None)  # the user's groups take its place
    is_parted = any(len({collection.places[index] for index in group}) > 1 for group in (named or {}).values())
    if options.keep_splits and collection.places[0] is None:
        raise UserError("data.keep_splits has no effect, as the data has no splits of its own. Leave it out.")
    if options.keep_splits and is_parted:
        raise UserError(
            "The data's own splits part the groups that you named. Leave out data.keep_splits or the groups."
        )
    shares, relatives = options.shares, set[int]()
    if is_parted and shares is None:
        logger.info("The data's own splits part some of the groups that you named, so it is split anew.")
    elif shares is None and not options.keep_splits:
        relatives, shares = _mend_leaks(collection, natural, named)
    if is_parted or shares is not None:
        collection = collection.pooled()
    samples, places = collection.samples, list(collection.places)
    pool = [index for index, place in enumerate(places) if place in (None, "train") and index not in collection.spares]
    is_wanted = needs_val or shares is not None or named is not None or options.split_seed != 0
    is_made = is_wanted and bool(pool) and "val" not in places
    if is_made:
        shares, seed = shares or _DEFAULT_SHARES, options.split_seed
        groups = _groups(pool, collection.repeats, named, natural, len(shares))
        for index, split in split_groups(samples, groups, shares, seed=seed).items():
            places[index] = split
        ratio = ":".join(f"{100 * share:.3g}" for share in shares.values())
        logger.info(f"Split {len(pool):,} images {ratio} in {len(groups):,} groups, with data.split_seed={seed}.")
    elif options.split_seed:
        raise UserError("data.split_seed has no effect, as the data has its own splits. Add data.split_ratio=9:1.")
    else:
        places = [place or UNSPLIT for place in places]

    def related(reason: str, group: Sequence[int]) -> Related:
        return Related(reason, tuple((split, samples[index]) for index in group if (split := places[index])))

    repeats = [
        related("identical" if len({samples[index].digest for index in group}) == 1 else "re-encoded", group)
        for group in collection.repeats
    ]
    shared = (related(reason, group) for groups in natural.values() for reason, group in groups.items())
    return replace(
        collection.data,
        splits={
            split: [sample for sample, place in zip(samples, places, strict=True) if place == split]
            for split in (*SPLITS, UNSPLIT)
            if split in places
        },
        has_own_splits=not is_made and UNSPLIT not in places,
        repeats=tuple(repeat for repeat in repeats if len(repeat.members) > 1),
        shared_groups=tuple(group for group in shared if group.is_leak),
        relatives=tuple(samples[index] for index in sorted(relatives) if places[index] == "train"),
        keeps_splits=options.keep_splits,
    )


def _mend_leaks(
    collection: Collection, natural: dict[str, Groups], named: Groups | None
) -> tuple[set[int], dict[str, float] | None]:
    """The train images with a relative in another split or, where those are most of train, shares for a new split.

    Neither, where the images are all one group.
    """
    places = collection.places
    ties = [group for kind, groups in natural.items() if kind not in LOOSE_KINDS for group in groups.values()]
    parted = (group for group in ties if len({places[index] for index in group}) > 1)
    relatives = {index for group in parted for index in group if places[index] == "train"}
    counts = Counter(places)
    if len(relatives) <= counts["train"] / 2:
        return relatives, None
    groups = _join(range(len(places)), [*ties, *collection.repeats, *(named or {}).values()])
    if len(groups) < 2:
        return set(), None
    logger.warning(
        f"{len(relatives):,} of {counts['train']:,} train images are related to a val or test image, such as "
        f"{collection.files[min(relatives)]}, so the data is split anew by group. data.keep_splits=true prevents that."
    )
    sizes: dict[str, float] = {split: counts[split] for split in SPLITS[: len(groups)]}
    if not sizes["val"]:
        sizes |= {split: share * counts["train"] for split, share in _DEFAULT_SHARES.items()}
    return set(), {split: size / sum(sizes.values()) for split, size in sizes.items() if size}


def _groups(
    pool: list[int], repeats: list[list[int]], named: Groups | None, natural: dict[str, Groups], needed: int
) -> list[list[int]]:
    """Groups for a split. A kind of tie that would leave fewer groups than splits is let go, with a warning."""
    ties = [*repeats, *(named or {}).values()]
    groups = _join(pool, ties)
    if named is not None and len(groups) < needed:
        raise UserError(
            f"The images form {len(groups)} of your groups, too few for {needed} splits. "
            "Give data.group_by or data.group_pattern a finer grouping."
        )
    for kind, found in natural.items():
        wider = _join(pool, [*ties, *found.values()])
        if len(wider) >= min(needed, len(groups)):
            ties, groups = [*ties, *found.values()], wider
        else:
            logger.warning(f"Keeping {kind} together leaves too few groups to split, so they are parted.")
    return groups


def _join(indices: Iterable[int], ties: Iterable[Sequence[int]]) -> list[list[int]]:
    """Part the indices into the smallest groups that break no tie."""
    sets = DisjointSet(indices)
    for tie in ties:
        members = [index for index in tie if index in sets]
        for index in members[1:]:
            sets.merge(members[0], index)
    return sorted(sorted(members) for members in sets.subsets())
