"""Drawing boxes on images."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

if TYPE_CHECKING:
    from wildlife_det.core.detections import Detections

Colour = tuple[int, int, int]


def class_colour(label: int) -> Colour:
    """A bright RGB colour that differs clearly from those of neighbouring labels."""
    red, green, blue = colorsys.hsv_to_rgb((0.13 + label * 0.381966) % 1, 0.7, 1.0)
    return round(red * 255), round(green * 255), round(blue * 255)


@lru_cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    # Pillow's own font has few accented letters; the one that comes with matplotlib has them.
    matplotlib = find_spec("matplotlib")
    if matplotlib is None or matplotlib.origin is None:
        return ImageFont.load_default(size)
    return ImageFont.truetype(Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def draw_boxes(
    pixels: np.ndarray, boxes: np.ndarray, colours: Sequence[Colour], captions: Sequence[str] | None = None
) -> np.ndarray:
    """A copy of an RGB image with boxes on it. Lines and text follow the size of each box, to leave it visible."""
    image = Image.fromarray(pixels)
    pen = ImageDraw.Draw(image)
    for index in reversed(range(len(boxes))):
        left, top, right, bottom = boxes[index].tolist()
        text_size = round(max(10, min(max(image.size) / 45, max(right - left, bottom - top) / 4)))
        pen.rectangle((left, top, right, bottom), outline=colours[index], width=max(2, text_size // 7))
        if captions is not None:
            font, text_height = _font(text_size), text_size * 1.25
            text_width = pen.textlength(captions[index].replace("\n", " "), font=font) + 4
            x, y = max(0, min(left, image.width - text_width)), max(0, top - text_height)
            pen.rectangle((x, y, x + text_width, y + text_height), fill=colours[index])
            pen.text((x + 2, y), captions[index].replace("\n", " "), fill=(0, 0, 0), font=font)
    return np.asarray(image)


def draw_detections(pixels: np.ndarray, found: "Detections", *, scale: float = 1.0) -> np.ndarray:
    """Draw detections with their names and scores; ``scale`` is the size of ``pixels`` over the image's true size."""
    captions = [f"{name} {score:.2f}" for name, score in zip(found.names, found.scores, strict=True)]
    return draw_boxes(pixels, found.boxes * scale, [class_colour(label) for label in found.labels], captions)
