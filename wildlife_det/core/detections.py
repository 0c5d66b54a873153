"""The result type that joins every part."""

from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from PIL import Image

from wildlife_det.core.drawing import draw_detections
from wildlife_det.core.errors import UserError
from wildlife_det.core.photo import Photo
from wildlife_det.core.preview import Preview, reduced

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["label", "score", "x_min", "y_min", "x_max", "y_max"]
_SHOWN_ROWS = 10
MOSAIC_PICTURE_SIDE = 8192


@dataclass(frozen=True, eq=False)
class Detections:
    """What was found in one image.

    Attributes:
        boxes: (N, 4) ``x_min, y_min, x_max, y_max`` in pixels of the upright image.
        scores: (N,) from 0 to 1.
        labels: (N,) indices into ``class_names``.
        class_names: Every class that the detector knows.
        source: What ``plot`` draws on: the image's file, or a small copy of an image that has none.
    """

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    class_names: tuple[str, ...]
    source: Path | Preview | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", np.asarray(self.boxes, dtype=np.float32).reshape(-1, 4))
        object.__setattr__(self, "scores", np.asarray(self.scores, dtype=np.float32).reshape(-1))
        object.__setattr__(self, "labels", np.asarray(self.labels, dtype=np.int64).reshape(-1))
        object.__setattr__(self, "class_names", tuple(self.class_names))
        if not len(self.boxes) == len(self.scores) == len(self.labels):
            raise ValueError("boxes, scores and labels differ in length")
        if len(self) and not 0 <= self.labels.min() <= self.labels.max() < len(self.class_names):
            raise ValueError("a label has no class name")

    @classmethod
    def empty(cls, class_names: tuple[str, ...]) -> Self:
        """No detections."""
        return cls(np.empty((0, 4)), np.empty(0), np.empty(0), class_names)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        return replace(self, boxes=self.boxes[index], scores=self.scores[index], labels=self.labels[index])

    @property
    def names(self) -> list[str]:
        """The class name of each detection."""
        return [self.class_names[label] for label in self.labels]

    def above(self, threshold: float) -> Self:
        """Those that score ``threshold`` or more."""
        return self[self.scores >= np.float32(threshold)]

    def counts(self) -> dict[str, int]:
        """How many of each class, zeros included."""
        totals = np.bincount(self.labels, minlength=len(self.class_names))
        return dict(zip(self.class_names, totals.tolist(), strict=True))

    def to_pandas(self) -> "pd.DataFrame":
        """A row per detection, with the columns ``label``, ``score``, ``x_min``, ``y_min``, ``x_max``, ``y_max``."""
        import pandas as pd

        columns = [pd.Series(self.names, dtype=str), self.scores, *self.boxes.T]
        return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))

    def plot(self, image: str | Path | np.ndarray | Image.Image | None = None) -> Image.Image:
        """The image with its boxes, names and scores, as a Pillow image that a notebook shows and ``save`` writes.

        Args:
            image: What to draw on, at full size. By default it is the image that ``Predictor`` was called with. Of
                an array or a Pillow image, only a copy of up to 1280 pixels was kept. A huge mosaic is reduced.
        """
        return Image.fromarray(self._draw(self._photo(image)))

    def _photo(self, image: str | Path | np.ndarray | Image.Image | None = None) -> Photo:
        from wildlife_det.io.images import as_photo, is_mosaic, read_photo

        source = self.source if image is None else image
        if source is None:
            raise UserError("These detections do not know their image. Give it, as in plot('photo.jpg').")
        if isinstance(source, str | Path) and is_mosaic(Path(source)):
            return read_photo(Path(source), long_side=MOSAIC_PICTURE_SIDE)
        return source.to_photo() if isinstance(source, Preview) else as_photo(source)

    def _draw(self, photo: Photo) -> np.ndarray:
        return np.asarray(draw_detections(Image.fromarray(photo.pixels), self, width=photo.width))

    def _repr_html_(self) -> str:
        """The counts, the picture where it can be had, and the first rows."""
        totals = ", ".join(f"{count} {name}" for name, count in self.counts().items() if count)
        page = f"<p>Detections: {escape(totals) or 'none'}</p>"
        with suppress(UserError):
            jpeg = Preview.of(Photo.from_array(self._draw(reduced(self._photo())))).jpeg
            address = f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"
            page += f'<img alt="The detections" style="max-width: 100%" src="{address}">'
        if len(self):
            page += self.to_pandas().to_html(max_rows=_SHOWN_ROWS, float_format="{:.2f}".format)
        # The classes keep Jupyter from typesetting a name with $ in it.
        return f'<div class="tex2jax_ignore mathjax_ignore">{page}</div>'


def concatenated(parts: Sequence[Detections], class_names: tuple[str, ...]) -> Detections:
    """The detections of several parts of one image, in their order."""
    columns = [(each.boxes, each.scores, each.labels) for each in (Detections.empty(class_names), *parts)]
    boxes, scores, labels = map(np.concatenate, zip(*columns, strict=True))
    return Detections(boxes, scores, labels, class_names)
