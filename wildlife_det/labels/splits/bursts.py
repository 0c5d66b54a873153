"""Which photos belong to one burst of a camera, from their times."""

from collections.abc import Sequence

import numpy as np

from wildlife_det.labels.formats.paths import SPLITS, folder_key, parent_of
from wildlife_det.labels.image_checks import unit_thumbnails
from wildlife_det.labels.samples import Sample
from wildlife_det.labels.splits.relation import Relation, Strength, components

_QUICK_GAP_S, _SAME_SCENE_GAP_S = 5, 60
_SAME_SCENE = 0.8  # the correlation of two thumbnails
_LONGEST_BURST_S = 120  # a longer series is a chain of such stretches, each related to the next alone
_LOOK_BACK = 4  # other cameras of the same model may have fired in between
_MOST_IN_A_SECOND = 30  # more photos with one time show a clock that stands still


def bursts(samples: Sequence[Sample], scans: np.ndarray, files: Sequence[str], *, among: np.ndarray) -> Relation:
    """Link photos that one camera took seconds apart in one folder, or within a minute and of the same scene.

    Args:
        samples: All of them.
        scans: Their ``SCAN`` records.
        files: Their paths in the data folder.
        among: A mask of the samples to look at.
    """
    timed = np.flatnonzero(among & np.isfinite(scans["time"]))
    timed = timed[np.lexsort((scans["time"][timed], scans["camera"][timed]))]
    times, cameras, thumbnails = scans["time"][timed], scans["camera"][timed], unit_thumbnails(scans[timed])
    homes = np.unique(np.array([_home(samples[index], files[index]) for index in timed.tolist()]), return_inverse=True)[
        1
    ]
    _, moment, counts = np.unique(np.column_stack([cameras, times]), axis=0, return_inverse=True, return_counts=True)
    pairs = []
    for lag in range(1, _LOOK_BACK + 1):
        gaps = times[lag:] - times[:-lag]
        is_quick = (gaps <= _QUICK_GAP_S) & (homes[lag:] == homes[:-lag]) & (counts[moment[lag:]] <= _MOST_IN_A_SECOND)
        is_alike = (gaps <= _SAME_SCENE_GAP_S) & ((thumbnails[lag:] * thumbnails[:-lag]).sum(axis=1) > _SAME_SCENE)
        earlier = np.flatnonzero((cameras[lag:] == cameras[:-lag]) & (is_quick | is_alike))
        pairs.append(np.column_stack([earlier, earlier + lag]))
    series = components(len(timed), np.vstack(pairs))
    starts = times[np.unique(series, return_index=True)[1]]
    keys = np.column_stack([series, (times - starts[series]) // _LONGEST_BURST_S])
    stretches, firsts, spot_of = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    continued = np.flatnonzero(np.diff(stretches[:, 0]) == 0)
    spots = np.full(len(samples), -1)
    spots[timed] = spot_of
    reasons = [f"the burst of {files[index]}" for index in timed[firsts]]
    return Relation("photos of one burst", Strength.FIRM, spots, np.column_stack([continued, continued + 1]), reasons)


def _home(sample: Sample, file: str) -> str:
    folders = [part for part in folder_key(parent_of(file)) if part not in SPLITS]
    return "/".join([sample.fields.get("location", ""), *folders])
