"""Files that hold more than a picture, and names that start with a space."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from wildlife_det.io.images import UnreadableImageError, read_photo
from wildlife_det.io.names import match_names
from wildlife_det.io.tables import Table, write_table

PIXELS = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


def test_what_follows_a_progressive_jpeg_does_not_fail_it(tmp_path):
    Image.fromarray(PIXELS).save(whole := BytesIO(), "JPEG", progressive=True)
    path = tmp_path / "a.jpg"
    path.write_bytes(whole.getvalue() + b"a clip \xff\xc2 of a motion photo" + bytes(64))
    assert (read_photo(path).pixels == np.asarray(Image.open(whole))).all()
    path.write_bytes(whole.getvalue().rpartition(b"\xff\xc4")[0])
    with pytest.raises(UnreadableImageError, match="cut off"):
        read_photo(path)


@pytest.mark.parametrize(("fourth", "is_kept"), [(90, True), (255, False)])
def test_near_infrared_that_is_called_alpha_hides_nothing(tmp_path, fourth, is_kept):
    band = np.full(PIXELS.shape[:2], fourth, np.uint8)
    band[:20] = 0
    Image.fromarray(np.dstack([PIXELS, band])).save(tmp_path / "a.tif")
    assert (read_photo(tmp_path / "a.tif").pixels == PIXELS).all() == is_kept


def test_names_that_differ_by_a_leading_space_come_back_apart(tmp_path):
    names = [" a.jpg", "a.jpg", "' a.jpg"]
    write_table(tmp_path / "a.csv", ["file"], [[name] for name in names])
    given = [cells[0] for _, cells in Table.with_columns(tmp_path / "a.csv", ["file"]).rows()]
    assert match_names(given, names, Path()) == {name: name for name in names}
    assert match_names([" b.jpg "], ["b.jpg"], Path()) == {" b.jpg ": "b.jpg"}
