import os
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image, ImageOps

from wildlife_det.io.images import UnreadableImageError, as_photo, open_image, read_photo, read_size

pytestmark = pytest.mark.filterwarnings("ignore")

PICTURE = cv2.resize(np.random.default_rng(0).integers(10, 240, (6, 8, 3), np.uint8), (64, 48))
WIDE = PICTURE.astype(np.uint16)
THERMAL = 29_000 + 2 * WIDE[..., :1]


def write_tiff(path, values, *, descriptions=None, mask=None, tags=None, **options):
    height, width, count = values.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=values.dtype, **options) as raster:
        raster.write(np.moveaxis(values, -1, 0))
        if descriptions:
            raster.descriptions = descriptions
        if mask is not None:
            raster.write_mask(mask)
        if tags:
            raster.update_tags(**tags)
    return path


def pixels_of(path):
    photo = read_photo(path)
    assert read_size(path) == (photo.width, photo.height) == photo.pixels.shape[1::-1]
    return photo.pixels.astype(int)


def encoded(kind, pixels=PICTURE, **options):
    Image.fromarray(pixels).save(file := BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (WIDE, {"photometric": "RGB"}),
        (WIDE * 4, {"photometric": "RGB", "compress": "lzw", "predictor": 2}),
        (WIDE * 16, {"photometric": "RGB", "interleave": "band", "bigtiff": "yes"}),
        (WIDE * 16, {"nbits": 12}),
        (WIDE * 257, {"tiled": True, "compress": "zstd"}),
        (WIDE * 257, {"bigtiff": "yes", "endianness": "big"}),
        ((WIDE * 39.2).astype(np.int16), {}),
        (np.float32(WIDE / 255), {"photometric": "RGB"}),
        (np.float64(WIDE), {}),
        (np.dstack([WIDE, WIDE[..., :2]]) * 257, {}),
        (np.dstack([WIDE[..., ::-1], WIDE[..., :2]]) * 64, {"descriptions": ["Blue", "Green", "Red", "NIR", "Edge"]}),
        (np.dstack([PICTURE, PICTURE]), {}),
        (PICTURE, {"photometric": "MINISBLACK"}),
        (PICTURE, {"photometric": "MINISBLACK", "interleave": "band"}),
        (PICTURE, {"interleave": "band"}),
        (PICTURE, {"compress": "lerc"}),
    ],
)
def test_a_colour_tiff_of_any_layout_looks_like_its_8_bit_copy(tmp_path, values, options):
    assert np.abs(pixels_of(write_tiff(tmp_path / "a.tif", values, **options)) - PICTURE).max() <= 1


def test_a_16_bit_png_keeps_its_low_bytes_and_hides_what_is_transparent(tmp_path):
    values = np.dstack([WIDE[..., ::-1] * 4, np.full((48, 64), 65535, np.uint16)])
    values[:20] = 60_000, 50_000, 40_000, 0
    cv2.imwrite(path := tmp_path / "a.png", values)
    pixels = pixels_of(path)
    assert np.abs(pixels - PICTURE)[20:].max() <= 1
    assert np.abs(pixels[:20] - np.median(PICTURE[20:], axis=(0, 1))).max() <= 1


@pytest.mark.parametrize("rows", [0, 30], ids=["one pixel", "most pixels"])
@pytest.mark.parametrize(
    ("kind", "fill", "declared"),
    [
        (np.uint16, 0, "nodata"),
        (np.uint16, 28_900, "nodata"),
        (np.uint16, 28_900, "mask"),
        (np.uint16, 28_900, "alpha"),
        (np.uint16, 0, None),
        (np.uint16, 65_535, None),
        (np.float32, -10_000, "nodata"),
        (np.float32, np.nan, None),
        (np.float32, -np.inf, None),
        (np.float64, -1.7e308, None),
    ],
)
def test_no_data_leaves_the_rest_as_it_was(tmp_path, kind, fill, declared, rows):
    values, known = THERMAL.astype(kind), np.ones((48, 64), bool)
    known[:rows] = known[40, 5] = False
    expected = (values[known] - values[known].min()) / np.ptp(values[known]) * 255
    values[~known] = fill
    if declared == "alpha":
        values = np.dstack([values, known * np.uint16(65_535)])
    options = {"nodata": {"nodata": fill}, "mask": {"mask": known}, "alpha": {"alpha": "yes"}}.get(declared, {})
    assert np.abs(pixels_of(write_tiff(tmp_path / "a.tif", values, **options))[known] - expected).max() <= 1


def test_a_small_warm_animal_is_not_clipped_but_a_hot_pixel_is(tmp_path):
    values = np.random.default_rng(0).integers(29_000, 29_100, (300, 300), np.uint16)
    values[50:55, 50:55], values[60:65, 50:55], values[200, 200] = 29_200, 29_250, 29_500
    Image.fromarray(values).save(path := tmp_path / "a.png")
    assert pixels_of(path)[[52, 62, 200], [52, 52, 200], 0].tolist() == [204, 255, 255]


def test_white_is_zero_and_palettes(tmp_path):
    plain = pixels_of(write_tiff(tmp_path / "a.tif", THERMAL))
    assert (pixels_of(write_tiff(tmp_path / "b.tif", THERMAL, photometric="MINISWHITE")) == 255 - plain).all()
    with rasterio.open(tmp_path / "c.tif", "w", "GTiff", 2, 1, 1, dtype="uint16", photometric="PALETTE") as raster:
        raster.write(np.array([[[300, 1]]], np.uint16))
        raster.write_colormap(1, {1: (9, 8, 7), 300: (200, 100, 0)})
    assert pixels_of(tmp_path / "c.tif").tolist() == [[[200, 100, 0], [9, 8, 7]]]


@pytest.mark.parametrize("turn", range(1, 9))
@pytest.mark.parametrize(("suffix", "mode"), [("tif", "L"), ("tif", "I;16"), ("tif", "F"), ("png", "I;16")])
def test_every_depth_is_turned_alike(tmp_path, turn, suffix, mode):
    image = Image.fromarray(cv2.normalize(PICTURE[..., 0], None, 0, 255, cv2.NORM_MINMAX))
    (exif := image.getexif())[0x0112] = turn
    image.convert(mode).save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert (pixels_of(path)[..., 0] == np.asarray(ImageOps.exif_transpose(image))).all()
    assert (as_photo(Image.open(BytesIO(path.read_bytes()))).pixels == pixels_of(path)).all()


def test_a_tag_of_the_wrong_type_does_not_stop_the_turn(tmp_path):
    entries = b"\x01\x12\0\x03\0\0\0\x01\0\x06\0\0" + b"\x01\x1a\0\x02\0\0\0\x0372\0\0"  # the resolution is text
    (path := tmp_path / "a.jpg").write_bytes(
        encoded("JPEG", exif=b"Exif\0\0MM\0*\0\0\0\x08\0\x02" + entries + bytes(4))
    )
    assert np.abs(pixels_of(path) - np.rot90(PICTURE, -1)).mean() < 8


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(tmp_path, options):
    whole, path = encoded("JPEG", **options), tmp_path / "a.jpg"
    for data in (whole[:-1], whole[:-2], whole[:-2] + bytes(500), whole + b"more"):
        path.write_bytes(data)
        assert (pixels_of(path) == np.asarray(Image.open(BytesIO(whole)))).all()
    first_scan = whole.index(b"\xff\xda")
    markers = [at for at in range(first_scan, len(whole) - 2) if whole[at] == 0xFF and whole[at + 1]]
    cuts = [whole[:at] + tail for at in [*markers, *range(100, len(whole) - 20, 23)] for tail in (b"", bytes(3000))]
    for data in cuts if "progressive" in options else [*cuts, whole[:-200] + b"\xff\xd9"]:
        path.write_bytes(data)
        with pytest.raises(UnreadableImageError, match=r"a\.jpg"):
            read_photo(path, long_side=8)


def test_a_grey_corner_is_not_taken_for_missing_data(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(encoded("JPEG", np.full((40, 40, 3), 128, np.uint8)))
    assert (pixels_of(path) == 128).all()


def test_damaged_files_give_pixels_or_a_named_error(tmp_path):
    deep = write_tiff(tmp_path / "deep.tif", WIDE * 16, compress="deflate").read_bytes()
    originals = [deep, cv2.imencode(".png", WIDE)[1].tobytes(), *map(encoded, ("JPEG", "PNG", "TIFF", "WEBP", "BMP"))]
    random, path = np.random.default_rng(0), tmp_path / "a.tif"
    for original in originals:
        path.write_bytes(original[: len(original) // 2])
        with pytest.raises(UnreadableImageError):
            read_photo(path)
        for _ in range(20):
            data = np.frombuffer(original, np.uint8).copy()
            data[random.integers(200, size=2)] ^= np.uint8(1 << random.integers(4))
            data.tofile(path)
            try:
                if np.prod(read_size(path)) < 1e6:
                    pixels_of(path)
            except UnreadableImageError as error:
                assert "a.tif" in str(error) and "\n" not in str(error)


def test_deep_tiffs_have_metadata_and_read_in_threads_under_any_name(tmp_path):
    source = write_tiff(tmp_path / "a.tif", np.float32(WIDE), tags={"TIFFTAG_ARTIST": "Ada"})
    with open_image(source) as image:
        assert image.getexif()[315] == "Ada"
    path = source.rename(tmp_path / (os.fsdecode(b"zip:caf\xe9!?#.jpg") if sys.platform == "linux" else "é!#.jpg"))
    with ThreadPoolExecutor(4) as pool:
        assert all((pixels == PICTURE).all() for pixels in pool.map(pixels_of, [path] * 12))


def test_gdal_opens_no_other_file(tmp_path):
    path = write_tiff(tmp_path / "a.tif", WIDE)
    sidecar = '<PAMDataset><PAMRasterBand band="1"><ColorInterp>Alpha</ColorInterp></PAMRasterBand></PAMDataset>'
    (tmp_path / "a.tif.aux.xml").write_text(sidecar)
    assert (pixels_of(path) == PICTURE).all()
    write_tiff(tmp_path / "b.tif", WIDE, tags={"ns": "OVERVIEWS", "OVERVIEW_FILE": str(path)})
    with pytest.raises(UnreadableImageError, match="another file"):
        read_photo(tmp_path / "b.tif")


def test_only_deep_tiffs_need_rasterio(tmp_path, monkeypatch):
    plain, deep = write_tiff(tmp_path / "a.tif", PICTURE), write_tiff(tmp_path / "b.tif", WIDE)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    assert (pixels_of(plain) == PICTURE).all()
    with pytest.raises(UnreadableImageError, match="pip install rasterio"):
        read_photo(deep)


@pytest.mark.parametrize(("ground", "animal"), [(25, 240), (240, 30)])
def test_a_tiny_animal_on_even_ground_keeps_its_colours(tmp_path, ground, animal):
    values = np.random.default_rng(0).integers(ground - 2, ground + 3, (200, 200, 3), np.uint16)
    values[50:56, 50:56] = animal
    assert np.abs(pixels_of(write_tiff(tmp_path / "a.tif", values * 16)) - values).max() <= 1
