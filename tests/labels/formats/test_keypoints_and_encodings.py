import numpy as np
import pytest

from wildlife_det.core.errors import UserError
from wildlife_det.labels.formats.yolo.keypoints import have_keypoints


def posed(random, count, points, sides):
    sizes = random.uniform(*sides, (count, 2))
    centres = random.uniform(sizes / 2, 1 - sizes / 2)
    places = centres[:, None] + random.uniform(-0.55, 0.55, (count, points, 2)) * sizes[:, None]
    return np.hstack([centres, sizes, places.clip(0, 1).reshape(count, -1)]).tolist()


@pytest.mark.parametrize("sides", [(0.02, 0.2), (0.5, 0.9)])
@pytest.mark.parametrize("points", [1, 2, 3, 5, 17])
def test_keypoints_are_never_taken_for_polygons(points, sides):
    random = np.random.default_rng(0)
    verdicts = {have_keypoints(posed(random, 12, points, sides)) for _ in range(20)}
    assert verdicts == {True} if points > 2 else False not in verdicts


@pytest.mark.parametrize("places", [(0.1, 0.9), (0.4, 0.6)])
@pytest.mark.parametrize("corners", [4, 5, 12])
def test_polygons_of_one_length_stay_polygons(corners, places):
    random = np.random.default_rng(0)
    angles = (np.arange(corners) + random.uniform(-0.2, 0.2, (12, corners))) * 2 * np.pi / corners
    radii = random.uniform(0.06, 0.1, (12, corners, 1))
    outlines = random.uniform(*places, (12, 1, 2)) + radii * np.stack([np.cos(angles), np.sin(angles)], axis=2)
    assert have_keypoints(outlines.reshape(12, -1).tolist()) is False


def test_a_large_animal_with_keypoints_keeps_its_box(made):
    files = {"a.jpg": None, "a.txt": "0 .5 .5 .6 .5 .3 .4 .7 .6 .4 .3 -1 -1", "classes.txt": "zebra"}
    assert made.read(files) == {"all:a.jpg": [("zebra", 20, 20, 80, 60)]}


def test_a_row_that_fits_both_is_refused_until_keypoints_are_declared(made):
    with pytest.raises(UserError, match=r"a\.txt, line 1: it could be a polygon or a box with keypoints"):
        made.read({"a.jpg": None, "a.txt": "0 .5 .5 .6 .5 .4 .4", "classes.txt": "zebra"})
    boxes = made.read({"data.yaml": "names: [zebra]\nkpt_shape: [1, 2]"})
    assert boxes == {"all:a.jpg": [("zebra", 20, 20, 80, 60)]}


def voc(name, encoding):
    box = "<bndbox><xmin>10</xmin><ymin>20</ymin><xmax>50</xmax><ymax>60</ymax></bndbox>"
    text = f'<?xml version="1.0" encoding="{encoding}"?><annotation><object><name>{name}</name>{box}</object>'
    return f"{text}</annotation>".encode(encoding)


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "windows-1252", "UTF-16", "UTF-8"])
def test_xml_is_read_in_the_encoding_that_it_declares(made, encoding):
    assert made.read({"a.jpg": None, "a.xml": voc("zèbre", encoding)}) == {"all:a.jpg": [("zèbre", 10, 20, 50, 60)]}


@pytest.mark.parametrize("content", [voc("斑马", "gbk"), voc("zebra", "ascii").replace(b"ascii", b"ANSI")])
def test_xml_in_another_encoding_is_to_be_saved_as_utf_8(made, content):
    with pytest.raises(UserError, match=r"a\.xml: .*Save it as UTF-8"):
        made.read({"a.jpg": None, "a.xml": content})


def test_a_leading_space_tells_two_images_and_their_labels_apart(made):
    files = {"a.jpg": None, " a.jpg": None, "a.txt": "0 .3 .5 .4 .5", " a.txt": "0 .5 .5 .6 .5", "classes.txt": "z"}
    assert made.read(files) == {"all:a.jpg": [("z", 10, 20, 50, 60)], "all: a.jpg": [("z", 20, 20, 80, 60)]}


@pytest.mark.parametrize("firsts", [(0.91, 0.88), (1, 2)])
def test_a_score_or_track_id_before_the_box_is_refused(made, firsts):
    rows = "0 {} .5 .5 .2 .2\n0 {} .2 .3 .1 .1".format(*firsts)
    with pytest.raises(UserError, match="seems to stand before its box"):
        made.read({"a.jpg": None, "a.txt": rows, "classes.txt": "zebra"})
