"""Rotated boxes, CVAT, Label Studio, and the layouts of YOLO rows. Images are 100x80."""

import math

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from wildlife_det.core.errors import UserError

ZEBRA = {"all:a.jpg": [("zebra", 10, 20, 50, 60)]}
BOX = '<box label="zebra" xtl="10" ytl="20" xbr="50" ybr="60"/>'
RECTANGLE = {"x": 10, "y": 25, "width": 40, "height": 50, "rectanglelabels": ["zebra"]}
SIZE = {"original_width": 100, "original_height": 80}


def cvat(shapes):
    return f'<annotations><image id="0" name="a.jpg" width="100" height="80">{shapes}</image></annotations>'


def annotation(*values, **facts):
    return {"result": [{"id": "r", **SIZE, "value": value} for value in values], **facts}


def task(*annotations, image="/data/upload/3/0a1b2c3d-a.jpg"):
    return {"id": 1, "data": {"image": image}, "annotations": list(annotations), "predictions": [annotation(RECTANGLE)]}


def rotated(degrees):
    """A 40x10 box, centred on (50, 40), in each format."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = ((-20, -5), (20, -5), (20, 5), (-20, 5))
    corners = [(50 + x * cos - y * sin, 40 + x * sin + y * cos) for x, y in offsets]
    coco = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "zebra"}]}
    box = {"image_id": 1, "category_id": 1, "bbox": [30, 35, 40, 10], "attributes": {"rotation": degrees}}
    upright = "<bndbox><xmin>30</xmin><ymin>35</ymin><xmax>70</xmax><ymax>45</ymax></bndbox>"
    attribute = f"<attributes><attribute><name>rotation</name><value>{degrees}</value></attribute></attributes>"
    robndbox = f"<robndbox><cx>50</cx><cy>40</cy><w>40</w><h>10</h><angle>{math.radians(degrees)}</angle></robndbox>"
    studio = {**RECTANGLE, "x": corners[0][0], "y": corners[0][1] / 0.8, "height": 12.5, "rotation": degrees}
    return corners, [
        ("c.json", coco | {"annotations": [box]}),
        ("c.json", coco | {"annotations": [box | {"segmentation": [[value for xy in corners for value in xy]]}]}),
        ("c.xml", cvat(f'<box label="zebra" xtl="30" ytl="35" xbr="70" ybr="45" rotation="{degrees}"/>')),
        ("a.xml", f"<annotation><object><name>zebra</name>{upright}{attribute}</object></annotation>"),
        ("a.xml", f"<annotation><object><name>zebra</name>{robndbox}</object></annotation>"),
        ("c.json", [task(annotation(studio))]),
        ("a.json", {"shapes": [{"label": "zebra", "shape_type": "rotation", "points": corners}]}),
        ("a.txt", "0 " + " ".join(f"{x / 100} {y / 80}" for x, y in corners)),
    ]


@pytest.mark.parametrize("form", range(8))
@settings(max_examples=4, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(-360, 360))
@example(90)
@example(30)
def test_a_rotated_box_gives_the_upright_box_around_it(made, form, degrees):
    corners, forms = rotated(degrees)
    xs, ys = zip(*corners, strict=True)
    ((_, *box),) = made.read(dict([("a.jpg", None), forms[form]]))["all:a.jpg"]
    assert box == pytest.approx([min(xs), min(ys), max(xs), max(ys)], abs=0.011)


@pytest.mark.parametrize(
    "content",
    [
        cvat(BOX + '<tag label="night"/><points label="nose" points="12,22"/>'),
        cvat(BOX + '<skeleton label="zebra"><points label="1" points="12,22"/></skeleton>'),
        cvat('<polygon label="zebra" points="10,20;50,30;20,60"/>'),
        cvat('<ellipse label="zebra" cx="30" cy="40" rx="20" ry="20" rotation="30"/>'),
        cvat('<mask label="zebra" rle="1600" left="10" top="20" width="40" height="40"/>'),
        [task(annotation(RECTANGLE))],
        [task(annotation(RECTANGLE), image="/data/local-files/?d=trip%5Ca.jpg")],
        [task(annotation({**RECTANGLE, "y": 75, "height": -50}))],
        [task(annotation({"points": [[10, 25], [50, 30], [20, 75]], "polygonlabels": ["zebra"]}))],
        [task(annotation({"x": 30, "y": 50, "radiusX": 20, "radiusY": 25, "rotation": 9, "ellipselabels": ["zebra"]}))],
        [
            task(
                annotation(
                    *({"x": 10, "y": 25, "width": 40, "height": 50} | more for more in ({}, {"labels": ["zebra"]}))
                )
            )
        ],
        [
            task(
                annotation(RECTANGLE, {"choices": ["night"]}, {"x": 20, "y": 50, "width": 1, "keypointlabels": ["eye"]})
            )
        ],
        [task(annotation(updated_at="2024"), annotation(RECTANGLE, updated_at="2025"), annotation(was_cancelled=True))],
        [task(annotation(RECTANGLE, ground_truth=True), annotation())],
        [{"image": "/data/upload/3/0a1b2c3d-a.jpg", "annotation_id": 4, "label": [RECTANGLE | SIZE]}],
    ],
)
def test_cvat_and_label_studio(made, content):
    assert made.read({"a.jpg": None, "export.xml" if isinstance(content, str) else "export.json": content}) == ZEBRA
    assert made.problems() == []


def test_a_cvat_project_keeps_its_subsets_classes_and_empty_images(made):
    labels = "".join(f"<label><name>{name}</name><type>any</type></label>" for name in ("zebra", "gnu"))
    images = f'<image name="a.jpg" subset="Train">{BOX}</image><image name="a.jpg" subset="Validation"/>'
    export = f"<annotations><meta><project><labels>{labels}</labels></project></meta>{images}</annotations>"
    boxes = made.read({"images/Train/a.jpg": None, "images/Validation/a.jpg": None, "annotations.xml": export})
    assert boxes == {"train:a.jpg": ZEBRA["all:a.jpg"], "val:a.jpg": []}
    assert made.data.class_names == ("zebra", "gnu")


def test_cvat_tracks_label_the_frames_of_a_video(made):
    boxes = "".join(BOX.replace('label="zebra"', f'frame="{frame}" outside="{frame}"') for frame in (0, 1))
    files = {f"images/frame_00000{frame}.PNG": None for frame in (0, 1)}
    assert made.read(
        files | {"annotations.xml": f'<annotations><track label="zebra">{boxes}</track></annotations>'}
    ) == {
        "all:frame_000000.PNG": ZEBRA["all:a.jpg"],
        "all:frame_000001.PNG": [],
    }


def test_label_studio_tells_empty_images_from_skipped_ones(made):
    tasks = [task(annotation(RECTANGLE)), task(annotation(), image="/data/upload/3/0a1b2c3d-b_1.jpg")]
    tasks += [task(image="c.jpg"), task(annotation(was_cancelled=True), image="d.jpg")]
    files = dict.fromkeys(["a.jpg", "b (1).jpg", "c.jpg", "d.jpg"])
    assert made.read(files | {"export.json": tasks}) == ZEBRA | {"all:b (1).jpg": []}


def test_an_export_beside_the_labels_made_from_it_is_passed_over(made):
    files = {"a.jpg": None, "a.txt": "0 0.3 0.5 0.4 0.5", "classes.txt": "zebra", "annotations.xml": cvat(BOX)}
    assert (made.read(files), made.data.format) == (ZEBRA, "yolo")
    assert made.problems() == [("labelled_twice", "annotations.xml", None)]
    assert (made.read(format="cvat"), made.data.format) == (ZEBRA, "cvat")


@pytest.mark.parametrize("ending", ["", " 0.87", " {id}", " 0.87 {id}", " 0.87 1", " 1{id} 0.87"])
@pytest.mark.parametrize("shape", ["0.3 0.5 0.4 0.5", "0.1 0.25 0.5 0.25 0.5 0.75 0.1 0.75"])
def test_yolo_rows_with_scores_and_track_ids(made, shape, ending):
    files = {f"{id}.txt": f"0 {shape}{ending.format(id=id)}" for id in range(1, 6)}
    boxes = made.read(files | {f"{id}.jpg": None for id in range(1, 6)} | {"classes.txt": "zebra"})
    assert list(boxes.values()) == [ZEBRA["all:a.jpg"]] * 5


@pytest.mark.parametrize("points", [".6 .3 .8 .7", ".6 .3 2 0 0 0", ".6 .3 .9 .8 .7 .8", ".6 .3 .9 .8 .7 .8 .5"])
def test_yolo_keypoints_that_no_file_declares(made, points):
    boxes = made.read({"a.jpg": None, "a.txt": f"0 0.7 0.5 0.3 0.5 {points}", "classes.txt": "zebra"})
    assert boxes == {"all:a.jpg": [("zebra", 55, 20, 85, 60)]}
    assert made.problems() == [("extra_values", "a.txt", None)]


def test_yolo_boxes_and_polygons_keep_their_order(made):
    rows = "0 0.1 0.25 0.5 0.3 0.2 1\n0 0.3 0.5 0.4 0.5\n0 0 0 0.5 0 0.5 0.5 0 0.5"
    boxes = made.read({"a.jpg": None, "a.txt": rows, "classes.txt": "z"})
    assert boxes == {"all:a.jpg": [("z", 10, 20, 50, 80), ("z", 10, 20, 50, 60), ("z", 0, 0, 50, 40)]}


@pytest.mark.parametrize("angle", ["90", "1.57", "-0.5", "-30"])
def test_a_yolo_value_that_may_be_an_angle_is_refused(made, angle):
    with pytest.raises(UserError, match=r"a\.txt, line 1: its last value could be an angle"):
        made.read({"a.jpg": None, "a.txt": f"0 0.3 0.5 0.4 0.5 {angle}"})
