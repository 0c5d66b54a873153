import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from wildlife_det import UserError
from wildlife_det.io.files import replacing
from wildlife_det.io.images import read_photo, read_size
from wildlife_det.io.tables import from_cell, to_cell

PATTERN = np.kron(np.random.default_rng(0).integers(0, 255, (2, 3, 3)), np.ones((32, 32, 1))).astype(np.uint8)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", [1, 3, 5, 6, 8])
def test_images_are_read_upright(tmp_path, suffix, orientation):
    image = Image.fromarray(PATTERN)
    exif = image.getexif()
    exif[0x0112] = orientation
    image.save(path := tmp_path / f"a.{suffix}", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(image))
    photo = read_photo(path)
    assert read_size(path) == (photo.width, photo.height) == expected.shape[1::-1]
    assert np.abs(photo.pixels.astype(int) - expected).mean() < 6


@pytest.mark.parametrize(("mode", "suffix"), [("L", "jpg"), ("CMYK", "jpg"), ("RGBA", "png"), ("P", "png")])
def test_any_mode_is_read_as_rgb(tmp_path, mode, suffix):
    image = Image.fromarray(PATTERN).convert(mode)
    image.save(path := tmp_path / f"a.{suffix}")
    assert np.abs(read_photo(path).pixels.astype(int) - np.asarray(image.convert("RGB"))).mean() < 4


def test_sixteen_bits_keep_their_contrast(tmp_path):
    Image.fromarray(np.array([[7000, 7200, 8000]], np.uint16)).save(tmp_path / "thermal.png")
    assert read_photo(tmp_path / "thermal.png").pixels[0, :, 0].tolist() == [0, 51, 255]


def test_a_cut_off_image_is_refused(tmp_path):
    Image.fromarray(PATTERN).save(path := tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(UserError, match=r"cut\.jpg"):
        read_photo(path)


def test_a_failed_write_leaves_the_good_file(tmp_path):
    (path := tmp_path / "best").write_text("good")
    with pytest.raises(KeyboardInterrupt), replacing(path) as partial:
        partial.write_text("ha")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["good"]


@given(st.text("'=+-@\t a1"))
def test_cells_are_never_formulas_and_read_back(text):
    assert not to_cell(text).startswith(("=", "+", "-", "@", "\t"))
    assert from_cell(to_cell(text)) == text
