"""Running a detector over a mosaic, tile by tile, at the scale that it learnt."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import tee
from typing import TYPE_CHECKING

import numpy as np

from wildlife_det.core.boxes import box_centres, box_sizes, clip_boxes, overlapping_pairs
from wildlife_det.core.detections import Detections, concatenated
from wildlife_det.core.errors import UserError
from wildlife_det.core.model_info import SAME_SCALE, ModelInfo
from wildlife_det.core.photo import Photo
from wildlife_det.inference.prefetch import prefetched
from wildlife_det.inference.tiling import merge_tiles, tile_windows
from wildlife_det.inference.two_stage import TwoStage
from wildlife_det.io.images.mosaic import Mosaic, Window

if TYPE_CHECKING:
    from wildlife_det.inference.predictor import Predictor

_LARGEST_SEEN_WHOLE = 2048  # a longer raster is tiled even for a model that sees photos whole
_USUAL_TILE, _USUAL_STRIDE = 640, 32
_MOST_COARSER = 10
_LARGEST_MASK = 4096  # the side of the largest tile whose valid pixels are held in memory
_FEWEST_CELLS = 12  # along a tile; starting on coarser ones would take many more tiles
_CROPPED_AT_ONCE = 1024  # the side of the squares whose animals a classifier gets together


def mosaic_tile_size(info: ModelInfo, mosaic: Mosaic) -> int | None:
    """What ``tile_size=auto`` means for a mosaic: the ground that a tile spanned in training, where that is known."""
    if info.tile_size is None:
        is_small = max(mosaic.width, mosaic.height) <= max(_LARGEST_SEEN_WHOLE, 2 * info.image_size)
        return None if is_small else max(_USUAL_TILE, info.image_size)
    if not (info.ground_resolution_m and (pixel_m := mosaic.georeference.resolution_m)):
        return info.tile_size
    if (coarser := pixel_m / info.ground_resolution_m) > _MOST_COARSER:
        raise UserError(
            f"A pixel of {mosaic.path.name} spans {pixel_m:.3g} m, too much for weights that learnt at "
            f"{info.ground_resolution_m:.3g} m. Check its coordinate system, or give tile_size= to try it anyway."
        )
    return info.tile_size if abs(coarser - 1) < SAME_SCALE else max(32, round(info.tile_size / coarser))


class MosaicScan:
    """The tiles of a mosaic, or those of them that touch one of some ``parts``. Either way a tile sees the same pixels.

    Attributes:
        tile_size: How many pixels a tile spans; None if the mosaic is seen whole.
        windows: (T, 4), every tile, in the order in which they are read.
    """

    def __init__(self, predictor: "Predictor", mosaic: Mosaic, parts: Sequence[Window] | None = None) -> None:
        info, self._mosaic = predictor.info, mosaic
        self.tile_size = info.tile_size if predictor.tile_size_given else mosaic_tile_size(info, mosaic)
        self._predictor = predictor.changed(tile_size=self.tile_size)
        self._detector = self._predictor.first_stage()
        # A pixel in degrees may be far from square on the ground, so tiles are laid out in pixels that are.
        across, down = mosaic.georeference.pixel_size_m or (1, 1)
        wider = math.sqrt(across / down) if abs(across / down - 1) > SAME_SCALE else 1
        self._to_square = np.array([wider, 1 / wider] * 2)
        size = np.array([mosaic.width, mosaic.height])
        square = (size * self._to_square[:2]).round().clip(min=1).astype(int)
        # A box varies by a pixel or two with where its animal lies among the network's cells. Tiles that start on
        # whole cells all see it alike, and so do any that a user cuts from the same corner.
        cells = self._detector.info.image_size / (self._detector.info.pad_multiple or _USUAL_STRIDE)
        cell = self.tile_size / cells if self.tile_size and cells >= _FEWEST_CELLS else None
        windows = tile_windows(square[0], square[1], self.tile_size, predictor.tile_overlap, multiple=cell)
        self.windows = (windows * np.tile(size / square, 2)).round().astype(int)
        if parts is not None:
            self.windows = self.windows[np.unique(overlapping_pairs(self.windows, np.array(parts))[0])]

    def tiles(self, start: int = 0) -> Iterator[tuple[int, Detections]]:
        """The number and the detections of each tile that has data, from number ``start`` on."""
        with closing(prefetched(self._read(start), depth=4)) as read:
            ahead, behind = tee(read)
            outputs = self._detector.find_in_tiles(photo for _, photo, _ in ahead)
            for found, (number, photo, valid) in zip(outputs, behind, strict=True):
                window = self.windows[number]
                boxes = found.boxes * np.tile(box_sizes(window) / (photo.width, photo.height), 2)
                found = replace(found, boxes=boxes + np.tile(window[:2], 2))
                yield number, found if valid is None else found[_show_data(boxes, valid)]

    def as_tile(self, rows: Sequence[Sequence[float]]) -> Detections:
        """A tile's detections from rows of a box, a score and a label."""
        table = np.reshape(rows, (-1, 6))
        return Detections(table[:, :4], table[:, 4], table[:, 5], self._detector.info.class_names)

    def merge(self, tiles: Mapping[int, Detections]) -> Detections:
        """One result, best first, from all that ``tiles`` gave."""
        info, stages = self._predictor.info, self._predictor.backend
        if not tiles:
            return Detections.empty(info.class_names)
        found = merge_tiles([*tiles.values()], self.windows[[*tiles]]).above(self._detector.info.threshold)
        if not isinstance(stages, TwoStage):
            return found
        groups = defaultdict(list)
        for index, (column, row) in enumerate((box_centres(found.boxes) // _CROPPED_AT_ONCE).tolist()):
            groups[row, column].append(index)
        parts = [self._classified(stages, found[np.array(groups[key])]) for key in sorted(groups)]
        named = concatenated(parts, info.class_names)
        return named[np.argsort(-named.scores, kind="stable")].above(info.threshold)

    def _read(self, start: int) -> Iterator[tuple[int, Photo, np.ndarray | None]]:
        """Each tile with data, and its valid pixels unless all are."""
        mosaic = self._mosaic
        for number, window in enumerate(self.windows[start:], start):
            if mosaic.has_data(window):
                pixels = mosaic.read(window, long_side=4 * self._detector.decoded_size)
                size = (box_sizes(window) * self._to_square[:2]).round().clip(1, self.tile_size).astype(int)
                valid = mosaic.valid(window) if mosaic.is_masked and box_sizes(window).max() <= _LARGEST_MASK else None
                yield number, Photo(pixels, *size.tolist()), None if valid is None or valid.all() else valid

    def _classified(self, stages: TwoStage, found: Detections) -> Detections:
        margin = 0.1 * box_sizes(found.boxes).max() + 2
        around = np.hstack([found.boxes[:, :2].min(axis=0) - margin, found.boxes[:, 2:].max(axis=0) + margin])
        window = clip_boxes(around[None], self._mosaic.width, self._mosaic.height)[0].astype(int)
        photo = Photo(self._mosaic.read(window, long_side=4 * _CROPPED_AT_ONCE), *box_sizes(window).tolist())
        corner = np.tile(window[:2], 2)
        named = stages.classify(photo, replace(found, boxes=found.boxes - corner))
        return replace(named, boxes=named.boxes + corner)


def _show_data(boxes: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Which boxes hold or touch a valid pixel."""
    grown = (boxes + np.array([-1, -1, 2, 2])).clip(min=0).astype(int)
    return np.array([valid[top:bottom, left:right].any() for left, top, right, bottom in grown], bool)
