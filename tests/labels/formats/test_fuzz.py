"""Any label file gives a result or a ``UserError``. Set ``FUZZ_ROUNDS`` for a long run."""

import json
import os
import random
import re
from contextlib import suppress

import numpy as np
import pytest

from wildlife_det.core.errors import UserError
from wildlife_det.io.names import match_names
from wildlife_det.io.numbers import parse_count
from wildlife_det.io.tables import Table

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "25"))
ODD_VALUES = [
    None,
    True,
    "",
    ".",
    "²",
    "\0",
    "\ud800",
    -1,
    0,
    0.5,
    1e300,
    10**400,
    float("nan"),
    [],
    [[]],
    {},
    [1, 2],
    [{}],
]
ODD_TEXT = [
    *"\0\r\n\t\"',;|<>&[]{}:*-./\\%#² ",
    "",
    "1e999",
    "nan",
    "-1",
    "1.234",
    "9" * 5000,
    "[" * 3000,
    "%ff",
    "&#0;",
]

SHAPE = {"x": 10, "y": 25, "width": 40, "height": 50, "rotation": 5, "rectanglelabels": ["zebra"]}
SIZE = {"original_width": 100, "original_height": 80}
VALUES = [
    SHAPE,
    {"points": [[1, 2], [30, 40]], "labels": ["a"]},
    {"choices": ["a"]},
    {"x": 9, "y": 9, "radiusX": 5, "radiusY": 5, "labels": ["a"]},
]
BOX = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 20, 40, 40], "attributes": {"rotation": 5}}
SEEDS = {
    "a.txt": "0 0.3 0.5 0.4 0.5\n1 0.1 0.25 0.5 0.3 0.2 0.75\n0 0.5 0.5 0.2 0.2 0.9\n0 0.5 0.5 0.3 0.2 0.9 3\n",
    "data.yaml": "path: .\ntrain: [train.txt]\nval: ./\nkpt_shape: [1, 2]\nnames:\n  0: zebra\n  1: gnu\n",
    "train.txt": "./a.jpg\nimages/b.jpg\n",
    "classes.txt": "zebra\ngnu\n",
    "a.xml": "<annotation><filename>a.jpg</filename><size><width>100</width></size><object><name>z</name>"
    "<bndbox><xmin>10</xmin><ymin>20</ymin><xmax>50</xmax><ymax>60</ymax></bndbox></object><object><name>z</name>"
    "<robndbox><cx>50</cx><cy>40</cy><w>40</w><h>10</h><angle>1</angle></robndbox></object></annotation>",
    "cvat.xml": '<annotations><meta><task><labels><label><name>z</name></label></labels></task></meta><image id="0" '
    'name="a.jpg" subset="train"><box label="z" xtl="10" ytl="20" xbr="50" ybr="60" rotation="5"/><tag label="z"/>'
    '<points label="eye" points="20,30"/></image><track label="z"><polygon frame="0" points="1,2;30,4;5,60"/></track>'
    "</annotations>",
    "coco.json": {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 80, "extra": {"site": 1}}],
        "categories": [{"id": 0, "name": "empty"}, {"id": 1, "name": "zebra", "supercategory": "none"}],
        "annotations": [BOX, BOX | {"segmentation": [[1, 2, 30, 4, 5, 60]]}, {"image_id": 1, "category_id": 0}],
    },
    "tasks.json": [
        {
            "data": {"image": "/0a1b2c3d-a.jpg"},
            "annotations": [{"result": [SIZE | {"value": each} for each in VALUES]}],
        },
        {"image": "b.jpg", "annotation_id": 1, "label": [SHAPE | SIZE]},
    ],
    "a.json": {
        "imagePath": "a.jpg",
        "flags": {"z": True},
        "shapes": [
            {"label": "z", "shape_type": kind, "group_id": 1, "points": [[30, 40], [40, 50]]}
            for kind in ("circle", "polygon")
        ],
    },
    "boxes.csv": 'Title\nfile,label,xmin,ymin,xmax,ymax,split\na.jpg,"z",10,20.5,50,60,train\nb.jpg,,,,,,val\n',
    "makesense.csv": "zebra,10,20,40,40,a.jpg,100,80\n",
    "open.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax\na,/m/z,0.1,0.5,0.25,0.75\n/m/z,Zebra\n",
}


def with_odd_value(content, chance):
    if not isinstance(content, dict | list) or not content or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    changed, key = content.copy(), chance.choice(list(content) if isinstance(content, dict) else range(len(content)))
    changed[key] = with_odd_value(content[key], chance)
    if chance.random() < 0.1:
        del changed[key]
    return changed


def mutated(content, chance):
    if not isinstance(content, str):
        for _ in range(chance.randint(1, 3)):
            content = with_odd_value(content, chance)
        content = json.dumps(content)
        if chance.random() < 0.9:
            return content.encode()
    pieces = re.findall(r"[\w.]+|.", content, re.DOTALL)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(pieces))
        pieces[start : start + chance.choice([0, 1, 1, 1, 5])] = [chance.choice(chance.choice([ODD_TEXT, pieces]))]
    text = "".join(pieces).encode()
    return chance.choice([text] * 8 + [text[: chance.randrange(len(text) + 1)], text + chance.randbytes(3)])


@pytest.mark.parametrize("name", SEEDS)
def test_any_label_file_gives_sound_boxes_or_a_user_error(made, name):
    chance = random.Random(f"{name} {ROUNDS}")
    made.write({"a.jpg": None, "b.jpg": None} | ({"a.txt": SEEDS["a.txt"]} if name.endswith((".txt", ".yaml")) else {}))
    for _ in range(ROUNDS):
        with suppress(UserError):
            data = made.load({name: mutated(SEEDS[name], chance)}, as_it_lies=True)
            for sample in (sample for samples in data.splits.values() for sample in samples):
                assert np.all((sample.boxes >= 0) & (sample.boxes <= (100, 80, 100, 80)))
                assert np.all(sample.boxes[:, 2:] > sample.boxes[:, :2]) and np.all(
                    sample.labels < len(data.class_names)
                )


def test_any_table_gives_finite_numbers_or_a_user_error(tmp_path):
    chance = random.Random(ROUNDS)
    for _ in range(10 * ROUNDS):
        (tmp_path / "t.csv").write_bytes(mutated(SEEDS["boxes.csv"], chance))
        with suppress(UserError):
            table = Table.with_columns(tmp_path / "t.csv", ["file", "xmin"])
            number = table.number_parser([table.column("xmin")])
            cells = [cell for _, cells in table.rows() for cell in cells]
            for cell in cells:
                with suppress(ValueError):
                    assert np.isfinite(number(cell)) and parse_count(cell) >= 0
            assert set(match_names(cells, ["a.jpg", "x/b.jpg"], tmp_path).values()) <= {"a.jpg", "x/b.jpg"}
