import pickle
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.inference.blobs import BlobBackend, save_photo, scene
from wildlife_det import Detections, Predictor, UserError
from wildlife_det.core.drawing import class_colour

BOX = (40, 60, 100, 120)
PIXELS = scene(320, 160, [BOX])


def test_paths_arrays_and_pillow_images_give_the_same_boxes(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    path = save_photo(tmp_path / "turned.png", np.rot90(PIXELS), exif=exif)
    predictor, opened = Predictor(BlobBackend(), batch_size=4), Image.open(path)
    results = predictor([path, str(path), PIXELS, opened, Image.fromarray(PIXELS).convert("RGBA")])
    assert predictor.backend.batch_sizes == [4, 1]
    for found in [*results, predictor(opened), *predictor(tmp_path.glob("*.png"))]:
        np.testing.assert_allclose(found.boxes, [BOX], atol=1)
    assert opened.size == (160, 320) and predictor([]) == []
    with pytest.raises(UserError, match="not int"):
        predictor(3)


def test_a_table_has_its_columns_even_when_empty():
    found = Predictor(BlobBackend())(PIXELS)
    assert found.to_pandas().to_numpy().tolist() == [["fox", pytest.approx(0.9), *BOX]]
    assert list(found.above(1).to_pandas()) == ["label", "score", "x_min", "y_min", "x_max", "y_max"]


def test_a_result_draws_itself_without_keeping_its_pixels(tmp_path):
    large = scene(2560, 1280, [np.multiply(BOX, 8)])
    path = save_photo(tmp_path / "a.bmp", large)
    of_file, of_array = Predictor(BlobBackend())([path, large])
    assert len(pickle.dumps(of_array)) < large.nbytes / 100
    for picture, scale in ((of_file.above(0.5).plot(), 8), (of_array.plot(), 4), (of_array.plot(path), 8)):
        assert picture.size == (320 * scale, 160 * scale)
        assert picture.getpixel((70 * scale, 120 * scale - 1)) == class_colour(0)
    with pytest.raises(UserError, match="do not know their image"):
        Detections.empty(("fox",)).plot()


def test_a_notebook_shows_names_as_text(tmp_path):
    path = save_photo(tmp_path / "a.png", PIXELS)
    found = Predictor(BlobBackend(class_names=("<script>", "frog")))(path)
    page = found._repr_html_()
    assert "<img" in page and "<script>" not in page and page.count("&lt;script&gt;") == 2
    path.unlink()
    assert "1 &lt;script&gt;" in found._repr_html_()


def test_importing_the_predictor_stays_light():
    heavy = "{'pandas', 'matplotlib', 'torch', 'scipy', 'rasterio', 'onnxruntime', 'av'}"
    code = f"import sys; from wildlife_det import Predictor; sys.exit(str({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.strip() == "set()"
