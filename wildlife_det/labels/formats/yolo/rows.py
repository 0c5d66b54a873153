"""The rows of YOLO files.

After its class, a row has a box (4 values), a polygon or oriented box (6, 8, ...) or a box with keypoints, and then
perhaps a score and a track id. One row can fit several of these layouts, so the whole data set's rows decide.
"""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from wildlife_det.io.numbers import parse_number
from wildlife_det.io.tables import UnreadableFileError
from wildlife_det.labels.formats.entries import LARGEST_FRACTION, Box, Entry, Reading
from wildlife_det.labels.formats.folder import Folder
from wildlife_det.labels.formats.parsing import Corners, around, centred, read_text
from wildlife_det.labels.formats.yolo.keypoints import have_keypoints

_ANGLE = "its last value could be an angle, a score or a track id. Remove it, or give four corners"
_EXTRA_FIRST = "a score or a track id seems to stand before its box. Remove that column"
_POLYGON_OR_KEYPOINTS = (
    "it could be a polygon or a box with keypoints. Give kpt_shape in data.yaml for keypoints, or export as COCO"
)


class _Row(NamedTuple):
    entry: Entry
    line: int
    name: str
    values: Sequence[float]


class _Layout(NamedTuple):
    keypoints: bool = False
    scores: bool = False  # one value may follow a box or polygon
    tracks: bool = False  # two values may
    doubt: str = ""  # why rows of the ``doubtful_length`` cannot be read
    doubtful_length: int = 0


def read_rows(
    folder: Folder, files: Sequence[str], names: dict[int, str], reading: Reading, *, posed: tuple[str, ...]
) -> None:
    """Add an entry for each file. Those whose paths start with one of ``posed`` are declared to have keypoints."""
    longer: list[_Row] = []
    for file in files:
        folder.claimed.add(file)
        try:
            text = read_text(folder.path(file))
        except UnreadableFileError as error:
            reading.unreadable(file, error)
            continue
        reading.entries.append(entry := Entry(file, file))
        for line, written in enumerate(text.split("\n"), 1):
            cells = written.partition("#")[0].replace(";", " ").replace(", ", " ").split()
            cells = cells[0].rstrip(",").split(",") if len(cells) == 1 else cells
            if not any(cells):
                continue
            try:
                index, *values = map(parse_number, cells)
                name = _class_name(index, names)
                if len(values) <= 4 or file.startswith(posed):
                    entry.boxes.append(Box(name, _corners(values[:4], _Layout()), file, line, relative=True))
                else:
                    longer.append(_Row(entry, line, name, array("d", values)))
            except ValueError as error:
                reading.bad_row(entry, line, error)
    if longer:
        _add_longer_rows(longer, reading)


def _add_longer_rows(rows: list[_Row], reading: Reading) -> None:
    layout = _find_layout(rows)
    for entry, line, name, values in rows:
        try:
            entry.boxes.append(Box(name, _corners(values, layout), entry.source, line, relative=True))
        except ValueError as error:
            reading.bad_row(entry, line, error)
    for entry in reading.entries:
        entry.boxes.sort(key=lambda box: box.line or 0)
    if any(layout) and not layout.doubt:
        extra = "keypoints" if layout.keypoints else "a score or a track id"
        message = f"rows are read as ending in {extra}, which is not used; every box counts as a label"
        reading.report("extra_values", rows[0].entry.source, None, message)


def _class_name(index: float, names: dict[int, str]) -> str:
    if not index.is_integer() or index < 0 or (names and index not in names):
        raise ValueError(f"there is no class {index:g}" + (f" among the {len(names)} named" if names else ""))
    return names[int(index)] if names else str(int(index))


def _find_layout(rows: list[_Row]) -> _Layout:
    even = [row.values for row in rows if len(row.values) % 2 == 0]
    tracked = [values for values in even if _ends_in_track(values)]
    # A polygon may end on the image's edge, at 0 or 1, but not past it, and not every time.
    all_tracked = len(tracked) == len(even) > 0 and (len(even) >= 5 or all(len(values) == 6 for values in even))
    tracks = all_tracked or (2 * len(tracked) >= len(even) and any(max(values[-2:]) >= 2 for values in tracked))
    keypoints = not (tracks and len(even[0]) == 6) and have_keypoints([row.values for row in rows])
    if keypoints is None:
        return _Layout(doubt=_POLYGON_OR_KEYPOINTS, doubtful_length=len(rows[0].values))
    if keypoints:
        return _Layout(keypoints=True)
    # Among polygons, a row of odd length has lost a value.
    scores = len(rows) > len(even) and (tracks or len(rows) >= 2 * len(even))
    fives = [row for row in rows if len(row.values) == 5]
    doubt = _EXTRA_FIRST if _may_start_with_extra(fives) else _ANGLE if _may_be_angles(fives) else ""
    return _Layout(False, scores, tracks, doubt, 5 if doubt else 0)


def _may_start_with_extra(rows: list[_Row]) -> bool:
    """Whether boxes lie in the image only if the score or track id stands before them."""

    def outside(start: int) -> int:
        boxes = (centred(*row.values[start : start + 4]) for row in rows)
        return sum(min(box) < -0.02 or max(box) > 1.02 for box in boxes)

    return outside(0) > len(rows) / 4 and outside(1) <= len(rows) / 50


def _ends_in_track(values: Sequence[float]) -> bool:
    """Whether the last two values can be a score and a track id."""
    before, last = values[-2:]
    return (0 <= before <= 1 and last.is_integer()) or (0 <= last <= 1 and before.is_integer() and before >= 2)


def _may_be_angles(rows: list[_Row]) -> bool:
    """Whether the values after boxes are neither scores nor clearly track ids."""
    extras = [row.values[4] for row in rows if not 0 <= row.values[4] <= 1 and row.values[4] != -1]
    if not extras:
        return False
    if not all(value.is_integer() and value > 0 for value in extras):
        return True
    ids: dict[str, set[float]] = defaultdict(set)
    for row in rows:
        ids[row.entry.source].add(row.values[4])
    lasting = sum(len(first & second) for first, second in pairwise(ids.values()))
    return sum(map(len, ids.values())) < len(rows) or (20 < max(extras) <= 360 and lasting < len(rows) / 3)


def _corners(values: Sequence[float], layout: _Layout) -> Corners:
    if layout.doubt and len(values) == layout.doubtful_length:
        raise ValueError(layout.doubt)
    if layout.keypoints:
        values = values[:4]
    elif len(values) % 2 and layout.scores:
        values = values[:-1]
    elif layout.tracks and _ends_in_track(values):
        values = values[:-2]
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"it has {len(values) + 1} values, not a class with a box (4) or a polygon (6, 8, ...)")
    if max(values) > LARGEST_FRACTION or (len(values) > 4 and values[-1] == 2):
        raise ValueError(f"{max(values):g} is not a fraction of the image, as YOLO needs")
    return centred(*values) if len(values) == 4 else around(values[::2], values[1::2])
