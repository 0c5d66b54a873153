import json
import unicodedata

import pytest
from PIL import Image

from wildlife_det.core.errors import UserError

ROW = "0 0.3 0.5 0.4 0.5\n"
ZEBRA = [("zebra", 10, 20, 50, 60)]
TWO_SPLITS = {"train:a.jpg": ZEBRA, "val:b.jpg": ZEBRA}
NAMES = "names: [zebra]\n"


def voc(*, name="zebra", box=(10, 20, 50, 60), extra="", filename="stale.jpg", size=(100, 80)):
    corners = "".join(
        f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return (
        f"<annotation><filename>{filename}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
        f"<object><name>{name}</name>{extra}<bndbox>{corners}</bndbox></object></annotation>"
    )


def coco(*names, categories=None, **annotation):
    return {
        "images": [{"id": id, "file_name": name, "width": 100, "height": 80} for id, name in enumerate(names, 7)],
        "annotations": [
            {"id": id, "image_id": id, "category_id": 3, "bbox": [10, 20, 40, 40], **annotation}
            for id, _ in enumerate(names, 7)
        ],
        "categories": categories or [{"id": 3, "name": "zebra"}],
    }


def labelme(*shapes):
    shapes = shapes or [{"label": "zebra", "shape_type": "rectangle", "points": [[50, 60], [10, 20]]}]
    return {"shapes": list(shapes), "imagePath": "..\\old\\stale.jpg", "imageData": None}


def table(*images):
    return "image_path,xmin,ymin,xmax,ymax,label\n" + "".join(f"{image},10,20,50,60,zebra\n" for image in images)


def yolo(images, labels):
    return {f"{images.format(split)}/{stem}.jpg": None for split, stem in (("train", "a"), ("val", "b"))} | {
        f"{labels.format(split)}/{stem}.txt": ROW for split, stem in (("train", "a"), ("val", "b"))
    }


SPLIT_LAYOUTS = {
    "yolo, images first": yolo("images/{}", "labels/{}")
    | {"data.yaml": f"path: /old\ntrain: images/train\nval: images/val\n{NAMES}"},
    "yolo, roboflow": yolo("{}/images", "{}/labels")
    | {"data.yaml": f"train: ../train/images\nval: ../val/images\ntest: ../test/images\n{NAMES}"},
    "yolo, windows paths": yolo("{}/images", "{}/labels")
    | {"set.yml": f"train: C:\\me\\train\\images\nval: C:\\me\\valid\\images\n{NAMES}"},
    "yolo, only classes.txt": yolo("{}/Images", "{}/Labels") | {"train/Labels/classes.txt": "zebra\n"},
    "yolo, cvat": yolo("obj_{}_data", "obj_{}_data") | {"obj.names": "zebra", "train.txt": "data/obj_train_data/a.jpg"},
    "yolo, named with other words": yolo("seals_{}", "seals_{}") | {"classes.txt": "zebra"},
    "yolo, wrapped in a folder": yolo("export/images/{}", "export/labels/{}")
    | {"export/data.yaml": f"train: images/train\nval: images/val\n{NAMES}"},
    "yolo, lists": yolo("images", "labels")
    | {
        "data.yaml": f"train: one.txt\nval: [two.txt]\n{NAMES}",
        "one.txt": "./images/a.jpg",
        "two.txt": "D:\\x\\images\\B.JPG\r\n\r\n",
    },
    "voc, devkit": {
        **{f"VOCdevkit/VOC2007/JPEGImages/{stem}.jpg": None for stem in "ab"},
        **{f"VOCdevkit/VOC2007/Annotations/{stem}.xml": voc() for stem in "ab"},
        "VOCdevkit/VOC2007/SegmentationClass/a.png": None,
        "VOCdevkit/VOC2007/ImageSets/Main/trainval.txt": "a\nb\n",
        "VOCdevkit/VOC2007/ImageSets/Main/val.txt": "b\n",
        "VOCdevkit/VOC2007/ImageSets/Main/zebra_train.txt": "b -1\n",
    },
    "voc, beside": {"train/a.jpg": None, "train/a.xml": voc(), "Valid/b.jpg": None, "Valid/B.XML": voc()},
    "coco, roboflow": {
        "train/a.jpg": None,
        "train/_annotations.coco.json": coco("a.jpg"),
        "valid/b.jpg": None,
        "valid/_annotations.coco.json": coco("b.jpg"),
    },
    "coco, 2017": {
        "train2017/a.jpg": None,
        "val2017/b.jpg": None,
        "annotations/instances_train2017.json": coco("a.jpg"),
        "annotations/instances_val2017.json": coco("b.jpg"),
    },
    "coco, cvat": {
        "images/a.jpg": None,
        "images/b.jpg": None,
        "annotations/instances_Train.json": coco("a.jpg"),
        "annotations/instances_Validation.json": coco("b.jpg"),
    },
    "labelme": {"train/a.jpg": None, "train/a.json": labelme(), "val/b.jpg": None, "val/b.json": labelme()},
    "tables": {
        "images/a.jpg": None,
        "images/b.jpg": None,
        "herd_train.csv": table("a.jpg"),
        "herd_val.csv": table("b.jpg"),
    },
    "table, split column": {
        "a.jpg": None,
        "b.jpg": None,
        "boxes.csv": "file,class,x1,y1,x2,y2,split\na.jpg,zebra,10,20,50,60,train\nb.jpg,zebra,10,20,50,60,Valid",
    },
}

ONE_IMAGE = {
    "yolo polygon": {"a.txt": "0 0.1 0.25 0.5 0.3 0.2 0.75", "classes.txt": "zebra"},
    "yolo from windows": {"A.TXT": "\ufeff\r\n0\t0,3  0,5 0,4 0,5 \r\n\r\n", "Classes.txt": "\ufeffzebra\r\n\r\n"},
    "yolo with semicolons": {"a.txt": "0;0,3;0,5;0,4;0,5", "classes.txt": "zebra"},
    "yolo with commas": {"a.jpg.txt": "0.0,0.3,0.5,0.4,0.5", "classes.txt": "zebra"},
    "yolo with keypoints": {"a.txt": "0 0.3 0.5 0.4 0.5 0.1 0.1", "data.yaml": f"kpt_shape: [1, 2]\n{NAMES}"},
    "yolo in any folder": {"my export/a.txt": ROW, "my export/classes.txt": "zebra", "README.txt": "Hello"},
    "system litter": {
        "a.txt": ROW,
        "classes.txt": "zebra",
        "._a.jpg": b"\0",
        "__MACOSX/a.txt": "x",
        "Thumbs.db": b"\0",
    },
    "voc with parts": {"a.xml": voc(extra="<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part>")},
    "voc with decimal commas": {
        "xml/a.xml": "\ufeff" + voc(name=" zebra\n", box=("10,0", "20.0", 50, 60), size=(0, 0))
    },
    "voc with a byte order mark": {"a.xml": '\ufeff\n<?xml version="1.0" encoding="UTF-8"?>' + voc()},
    "voc that names its image": {"0001.xml": voc(filename="a.jpg")},
    "coco from label studio": {"result.json": "\ufeff" + json.dumps(coco("images\\3\\0a1b2c3d-a.jpg"))},
    "coco with a stale path and suffix": {"labels.json": coco("C:\\Users\\me\\field\\A.PNG")},
    "coco with a polygon only": {"labels.json": coco("a.jpg", bbox=[], segmentation=[[10, 20, 50, 30, 20, 60]])},
    "labelme polygon": {"a.json": labelme({"label": "zebra", "points": [[10, 20], [50, 30], [20, 60]]})},
    "labelme circle": {"a.json": labelme({"label": "zebra", "shape_type": "circle", "points": [[30, 40], [30, 60]]})},
    "labelme parts": {
        "a.json": labelme(
            *(
                {"label": "zebra", "group_id": 0, "points": points}
                for points in ([[10, 20], [15, 30], [12, 30]], [[40, 40], [50, 60], [45, 60]])
            )
        )
    },
    "table from a spreadsheet": {
        "boxes.CSV": "\ufeffSurvey 2024;;\r\n\r\nImage Path;XMin;YMin;XMax;YMax;Label\r\n"
        ";;;;;\r\nphotos\\a.jpg;10,0;20;50;60; zebra\r\n"
    },
    "table in fractions": {"boxes.tsv": "file\tlabel\txmin\tymin\txmax\tymax\na.jpg\tzebra\t0.1\t0.25\t0.5\t0.75"},
    "makesense without a header": {"boxes.csv": "zebra,10,20,40,40,a.jpg,100,80"},
}


@pytest.mark.parametrize("layout", SPLIT_LAYOUTS)
def test_layouts_with_splits(made, layout):
    assert made.read(SPLIT_LAYOUTS[layout]) == TWO_SPLITS
    assert made.data.has_own_splits
    assert made.problems() == []


@pytest.mark.parametrize("layout", ONE_IMAGE)
def test_files_as_people_save_them(made, layout):
    assert made.read({"a.jpg": None} | ONE_IMAGE[layout]) == {"all:a.jpg": ZEBRA}
    assert made.problems() == []


@pytest.mark.parametrize("cells", ['"10.5";20;"1,050.5";60', "10,5;20;1.050,5;60", "10,5;20;1\xa0050,5;60"])
def test_thousands_are_read_where_the_decimal_mark_is_clear(made, cells):
    files = {"a.jpg": Image.new("L", (1200, 80)), "t.csv": f"file;xmin;ymin;xmax;ymax;label\na.jpg;{cells};zebra"}
    assert made.read(files) == {"all:a.jpg": [("zebra", 10.5, 20, 1050.5, 60)]}


def test_accents_match_in_either_form(made):
    apart = unicodedata.normalize("NFD", "zèbre")
    rows = f"file,xmin,ymin,xmax,ymax,label\nzèbre.jpg,1,2,3,4,{apart}\nzèbre.jpg,5,6,7,8,zèbre"
    assert made.read({f"{apart}.jpg": None, "a.csv": rows}) == {
        f"all:{apart}.jpg": [("zèbre", 1, 2, 3, 4), ("zèbre", 5, 6, 7, 8)]
    }


def test_namesakes_keep_their_own_labels(made):
    files = {f"images/{site}/1.jpg": None for site in "abc"} | {"classes.txt": "zebra\nrhino"}
    files |= {"labels/a/1.txt": ROW, "labels/b/1.txt": "1" + ROW[1:], "labels/c/2.txt": ROW, "images/a/2.jpg": None}
    boxes = made.read(files)
    assert boxes == {
        "all:a/1.jpg": ZEBRA,
        "all:b/1.jpg": [("rhino", 10, 20, 50, 60)],
        "all:c/1.jpg": [],
    }
    assert ("orphan_label", "labels/c/2.txt", None) in made.problems()


def test_a_missing_image_does_not_borrow_a_namesake(made):
    files = {"train/a.jpg": None, "val/b.jpg": None, "train.json": coco("a.jpg"), "val.json": coco("b.jpg", "a.jpg")}
    assert made.read(files) == TWO_SPLITS
    assert [kind for kind, *_ in made.problems()] == ["orphan_label"]


def test_a_name_that_fits_two_images_is_reported(made):
    assert made.read({"x/a.jpg": None, "y/a.jpg": None, "y/b.jpg": None, "t.csv": table("a.jpg", "b.jpg")}) == {
        "all:y/b.jpg": ZEBRA
    }
    assert "could be x/a.jpg or y/a.jpg" in str(made.data.problems[0])


@pytest.mark.parametrize(
    "labels", [{"a.xml": voc(extra="<difficult>1</difficult>")}, {"c.json": coco("a.jpg", iscrowd=1)}]
)
def test_crowd_and_difficult_boxes_are_ignored(made, labels):
    assert made.read({"a.jpg": None} | labels) == {"all:a.jpg": [("zebra?", 10, 20, 50, 60)]}


def test_coco_ids_with_gaps_and_an_empty_parent(made):
    categories = [{"id": 0, "name": "animals", "supercategory": "none"}]
    categories += [{"id": id, "name": name, "supercategory": "animals"} for id, name in ((9, "rhino"), (3, "zebra"))]
    assert made.read({"a.jpg": None, "c.json": coco("a.jpg", categories=categories)}) == {"all:a.jpg": ZEBRA}
    assert made.data.category_ids == {"zebra": 3, "rhino": 9}
    assert made.data.class_names == ("zebra", "rhino")
    assert made.data.splits["all"][0].image_id == 7


def test_coco_camera_traps(made):
    content = {
        "images": [{"id": f"id-{stem}", "file_name": f"{stem}.jpg", "location": 4} for stem in "abcd"],
        "categories": [{"id": 0, "name": "empty"}, {"id": 1, "name": "zebra"}],
        "annotations": [
            {"id": "1", "image_id": "id-a", "category_id": 1, "bbox_relative": [0.1, 0.25, 0.4, 0.5]},
            {"id": "2", "image_id": "id-b", "category_id": 0},
            {"id": "3", "image_id": "id-c", "category_id": 1},
        ],
    }
    boxes = made.read({f"{stem}.jpg": None for stem in "abcd"} | {"traps.json": content})
    assert boxes == {"all:a.jpg": ZEBRA, "all:b.jpg": []}
    assert made.data.class_names == ("zebra",)
    assert made.data.splits["all"][0].fields == {"location": "4"}
    assert {"no_box", "missing_label"} <= {kind for kind, *_ in made.problems()}


def test_open_images_with_a_choice_of_classes(made):
    header = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n"
    rows = [("a", "z", 0), ("a", "car", 0), ("c", "car", 0), ("far", "z", 0)]
    files = {
        "train-annotations-bbox.csv": header
        + "".join(f"{id},x,/m/{name},1,0.1,0.5,0.25,0.75,{group}\n" for id, name, group in rows),
        "validation-annotations-bbox.csv": header + "b,x,/m/z,1,0.1,0.5,0.25,0.75,1\n",
        "class-descriptions-boxable.csv": "/m/car,Car\n/m/z,Zebra\n",
    }
    boxes = made.read(
        files | dict.fromkeys(["train/a.jpg", "train/c.jpg", "validation/b.jpg"]),
        classes=["zebra"],
        unlabelled="background",
    )
    assert boxes == {"train:a.jpg": ZEBRA, "train:c.jpg": [], "val:b.jpg": [("zebra?", 10, 20, 50, 60)]}
    assert "train:c.jpg" not in made.read(classes=["Zebra"])


def test_two_formats_need_a_choice(made):
    files = {"a.jpg": None, "a.txt": ROW, "a.xml": voc()}
    with pytest.raises(UserError, match=r"data\.format=yolo or data\.format=voc"):
        made.read(files)
    assert made.read(format="voc") == {"all:a.jpg": ZEBRA}


def test_root_may_name_one_label_file(made):
    root = made.write(
        {"images/a.jpg": None, "sets/old.json": coco("a.jpg", bbox=[1, 1, 5, 5]), "sets/new.json": coco("a.jpg")}
    )
    assert made.read(root=root / "sets/new.json") == {"all:a.jpg": ZEBRA}


def test_a_yaml_file_may_point_to_images_elsewhere(made):
    files = yolo("far/images/{}", "far/labels/{}") | {
        "conf/set.yaml": f"path: ../far\ntrain: images/train\nval: images/val\n{NAMES}"
    }
    assert made.read(root=made.write(files) / "conf/set.yaml") == TWO_SPLITS


def test_one_split_of_a_yolo_set_takes_the_names_above_it(made):
    root = made.write(SPLIT_LAYOUTS["yolo, roboflow"])
    assert made.read(root=root / "val") == {"all:b.jpg": ZEBRA}


def test_bad_yolo_rows_are_named(made):
    rows = [
        ROW.strip(),
        "",
        "0 0.5 0.5 0.2",
        "0 x 0.5 0.2 0.2",
        "7 0.5 0.5 0.2 0.2",
        "0 50 50 20 20",
        "0 0.5 0.5 0 0.2",
    ]
    rows += ["0 nan 0.5 0.2 0.2", "0 1.5 0.5 0.2 0.2", ROW.strip()]
    files = {"a.jpg": None, "a.txt": "\r\n".join(rows), "b.jpg": None, "b.txt": ROW, "classes.txt": "zebra"}
    assert made.read(files) == {"all:b.jpg": ZEBRA}
    assert sorted(made.problems()) == [
        *(("bad_box", "a.txt", line) for line in range(3, 10)),
        ("no_usable_box", "a.jpg", None),
        ("repeated_box", "a.txt", 10),
    ]


@pytest.mark.parametrize(
    ("name", "content", "marker"),
    [
        ("b.xml", voc(box=(50, 20, 10, 60)), "<object>"),
        ("b.json", labelme({"label": "zebra", "shape_type": "point", "points": [[1, 2]]}), '"points"'),
        (
            "c.json",
            coco("a.jpg", "b.jpg")
            | {"annotations": [*coco("a.jpg")["annotations"], {"image_id": 8, "category_id": 3, "bbox": [1, 2]}]},
            '"image_id": 8',
        ),
        ("c.csv", table("a.jpg") + "\nb.jpg,1,2,,4,zebra", "b.jpg"),
    ],
)
def test_a_bad_box_is_named_and_its_image_is_not_background(made, name, content, marker):
    good = {"b.xml": {"a.xml": voc()}, "b.json": {"a.json": labelme()}}.get(name, {})
    assert made.read({"a.jpg": None, "b.jpg": None, name: content} | good) == {"all:a.jpg": ZEBRA}
    line = (made.root / name).read_text().partition(marker)[0].count("\n") + 1
    assert made.problems() == [("bad_box", name, line), ("no_usable_box", "b.jpg", None)]


def test_rounding_is_clipped_quietly_and_overshoot_is_reported(made):
    boxes = made.read({"a.jpg": None, "a.txt": "0 0.0999995 0.5 0.2 0.5\n0 0.95 0.5 0.3 0.5", "classes.txt": "zebra"})
    assert boxes == {"all:a.jpg": [("zebra", 0, 20, 20, 60), ("zebra", 80, 20, 100, 60)]}
    assert made.data.splits["all"][0].boxes.min() == 0
    assert made.problems() == [("clipped_box", "a.txt", 2)]


@pytest.mark.parametrize(
    "labels",
    [
        {"a.txt": ROW, "classes.txt": "zebra"},
        {"a.xml": voc()},
        {"a.json": labelme()},
        {"c.json": coco("a.jpg")},
        {"c.csv": table("a.jpg")},
    ],
)
def test_every_reader_sees_the_upright_image(made, labels):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert made.read({"a.jpg": made.encoded(made.picture(0, (80, 100)), exif=exif)} | labels) == {"all:a.jpg": ZEBRA}
    assert (made.data.splits["all"][0].width, made.problems()) == (100, [])


def test_a_stale_size_moves_no_box(made):
    assert made.read({"a.jpg": None, "a.xml": voc(size=(640, 480))}) == {"all:a.jpg": ZEBRA}
    assert made.problems() == [("stale_size", "a.xml", None)]


@pytest.mark.parametrize(
    "content", ["<annotation>\n<object>", '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>']
)
def test_a_broken_label_file_leaves_its_image_out(made, content):
    assert made.read({"a.jpg": None, "a.xml": voc(), "b.jpg": None, "b.xml": content}) == {"all:a.jpg": ZEBRA}
    assert made.problems()[0][:2] == ("unreadable_label", "b.xml")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.json": coco("a.jpg"), "val.json": '{\n"images": ['}, "val.json, line 2: it is not valid JSON"),
        ({"c.csv": table("a.jpg").replace("zebra", "zèbre").encode("cp1252")}, "Save it as UTF-8"),
        ({"c.csv": "xmin,ymin,xmax,ymax,label\n1,2,3,4,a"}, "no column for the image"),
        ({"c.csv": table("a.jpg", '"a.jpg', "a.jpg")}, "line 3: a quotation mark"),
        ({"c.csv": table("a.jpg").replace(",50,", ',"1,050",')}, "line 2: 1,050 could be 1050 or 1.05"),
        ({"a.txt": ROW, "data.yaml": "names: [zebra"}, "not valid YAML"),
        ({"a.txt": ROW, "classes.txt": "zebra", "b/classes.txt": "rhino"}, "classes differ"),
        ({"a.txt": "0 50 50 20 20"}, "a.txt, line 1: 50 is not a fraction"),
        ({"c.json": coco("b.jpg")}, "its image b.jpg is not in the data folder"),
        ({"notes.json": {"a": 1}}, "Found 1 images and no"),
    ],
)
def test_unusable_labels_are_refused_with_the_cause(made, files, message):
    with pytest.raises(UserError, match=message):
        made.read({"a.jpg": None} | files)


def test_a_label_file_over_the_limit_is_refused_unread(made):
    with (made.write({"a.jpg": None}) / "labels.json").open("wb") as file:
        file.truncate(1001 * 10**6)
    with pytest.raises(UserError, match="limit of 1000 MB"):
        made.read()


def export(name, settings):
    return yolo(name + "/{}/images", name + "/{}/labels") | {f"{name}/data.yaml": settings}


PLACES = "train: ../train/images\nval: ../val/images\n"


@pytest.mark.parametrize("second", [PLACES + NAMES, NAMES])
def test_two_yolo_exports_with_equal_names_both_load(made, second):
    files = export("one", PLACES + NAMES) | export("two", second) | {"two/runs/args.yaml": "a: [broken"}
    assert made.read(files) == {
        f"{split}:{name}/{split}/images/{stem}.jpg": ZEBRA
        for name in ("one", "two")
        for split, stem in (("train", "a"), ("val", "b"))
    }
    assert made.problems() == []


@pytest.mark.parametrize("second", [{"two/data.yaml": "names: [rhino]"}, {"two/classes.txt": "rhino"}])
def test_two_yolo_exports_with_other_names_are_refused(made, second):
    with pytest.raises(UserError, match=r"two/.*differ from those in one/data\.yaml"):
        made.read(export("one", PLACES + NAMES) | export("two", "") | second)


@pytest.mark.parametrize("other", ["fold2.yaml", "folds/2.yaml"])
def test_another_fold_of_one_export_moves_no_image(made, other):
    files = SPLIT_LAYOUTS["yolo, roboflow"] | {other: f"train: val/images\nval: train/images\n{NAMES}"}
    assert made.read(files) == TWO_SPLITS


def test_a_table_of_fractions_outlasts_stray_rows(made):
    rows = table() + "a.jpg,0.1,0.25,0.5,0.75,zebra\na.jpg,0.8,0.25,1.02,0.75,zebra\nb.jpg,0,0,50,60,zebra"
    assert made.read({"a.jpg": None, "b.jpg": None, "t.csv": rows}) == {
        "all:a.jpg": [*ZEBRA, ("zebra", 80, 20, 100, 60)]
    }
    assert sorted(made.problems())[:2] == [("bad_box", "t.csv", 4), ("clipped_box", "t.csv", 3)]


def test_coco_in_fractions(made):
    assert made.read({"a.jpg": None, "c.json": coco("a.jpg", bbox=[0.1, 0.25, 0.4, 0.5])}) == {"all:a.jpg": ZEBRA}
    assert made.problems() == [("fractions", "c.json", None)]


def test_fractions_among_pixels_are_reported(made):
    files = {"a.jpg": None, "b.jpg": None, "t.csv": table("a.jpg") + "b.jpg,0.1,0.2,0.5,0.7,zebra"}
    assert made.read(files) == {"all:a.jpg": ZEBRA}
    assert made.problems() == [("bad_box", "t.csv", 3), ("no_usable_box", "b.jpg", None)]


def test_images_that_one_label_could_mean_are_not_background(made):
    files = dict.fromkeys(["a.jpg", "a.png", "b.jpg", "c.jpg"]) | {"a.txt": ROW, "b.txt": ROW, "classes.txt": "zebra"}
    assert made.read(files) == {"all:b.jpg": ZEBRA, "all:c.jpg": []}
    assert ("orphan_label", "a.txt", None) in made.problems()


def test_one_open_images_file_keeps_its_class_descriptions(made):
    rows = "ImageID,LabelName,XMin,XMax,YMin,YMax\n{},/m/z,0.1,0.5,0.25,0.75\n"
    files = {"one.csv": rows.format("a"), "two.csv": rows.format("b"), "names.csv": "/m/z,zebra", "x.csv": b"\xe8,\xff"}
    root = made.write(files | {"a.jpg": None, "b.jpg": None})
    assert made.read(root=root / "one.csv") == {"all:a.jpg": ZEBRA}
