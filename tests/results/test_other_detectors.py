import json
import os
import random

import pytest

from wildlife_det import UserError
from wildlife_det.results.predictions import read_predictions

SIZES = {"cam/1.jpg": (200, 100), "cam/2.jpg": (200, 100)}
BOX, FRACTIONS = [20, 10, 80, 40], [0.1, 0.1, 0.3, 0.3]
TAXONOMY = "id;mammalia;cetartiodactyla;bovidae;aepyceros;melampus;{}".format


def box(category="1", conf=0.9, **fields):
    return {"category": category, "conf": conf, "bbox": FRACTIONS, **fields}


def table(labels):
    return "file,label,score,x_min,y_min,x_max,y_max\n" + "".join(f"1.jpg,{each},0.9,20,10,80,40\n" for each in labels)


def deepforest(labels):
    rows = (f'{n},20.0,10.0,80.0,40.0,{each},0.9,1.jpg,"POLYGON ((80 10, 80 40))"\n' for n, each in enumerate(labels))
    return ",xmin,ymin,xmax,ymax,label,score,image_path,geometry\n" + "".join(rows)


def table_of_fractions(labels):
    return "Filename;Species;Confidence;x1;y1;x2;y2\n" + "".join(f"1.jpg;{x};0,9;0,1;0,1;0,4;0,4\n" for x in labels)


def coco(labels):
    return {
        "images": [{"id": 5, "file_name": "1.jpg"}],
        "categories": [{"id": n, "name": each} for n, each in enumerate(labels)],
        "annotations": [
            {"image_id": 5, "category_id": n, "score": 0.9, "bbox": [20, 10, 60, 30]} for n in range(len(labels))
        ],
    }


def megadetector(labels):
    return {
        "classification_categories": dict(enumerate([*labels, "no cv result"])),
        "images": [
            {"file": "1.jpg", "detections": [box(classifications=[[str(n), 0.8]]) for n in range(len(labels))]},
            {"file": "2.jpg", "frame_rate": 10, "detections": [box(conf=-0.8, frame_number=3)]},
        ],
    }


def megadetector_categories(labels):
    found = [box(str(n)) for n in range(len(labels))]
    return {"detection_categories": dict(enumerate(labels)), "images": [{"file": "1.jpg", "detections": found}]}


def microsoft(labels):
    return [{"file": "1.jpg", "detections": [{"category": each, "confidence": 0.9, "bbox": BOX} for each in labels]}]


def speciesnet(labels):
    found = [box(processed_classification={"class": TAXONOMY(each)}) for each in labels]
    return {"predictions": [{"filepath": "/data/cam/1.jpg", "detections": found}]}


FORMATS = [table, deepforest, table_of_fractions, coco, megadetector, megadetector_categories, microsoft, speciesnet]


@pytest.fixture
def read(tmp_path):
    def run(content, *, suffix=None, **options):
        path = tmp_path / f"results{suffix or ('.csv' if isinstance(content, str) else '.json')}"
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_predictions(path, sizes=SIZES, **{"animals_only": True, **options})

    return run


@pytest.mark.parametrize("written", FORMATS)
def test_only_animals_are_species_in_any_format(read, written):
    result = read(written(["Blank", "kudu\u0301", "human", "false_positive", "Vehicle", " kud\xfa "]))
    assert result.by_file["cam/1.jpg"].counts() == {"kud\xfa": 2}
    assert result.by_file["cam/1.jpg"].boxes.tolist() == [pytest.approx(BOX)] * 2
    assert [kind for kind, _ in result.non_animals] == ["blank", "person", "blank", "vehicle"]
    assert not len(result.by_file["cam/2.jpg"])


@pytest.mark.parametrize("written", FORMATS)
def test_a_detection_that_was_not_identified_is_an_animal(read, written):
    assert read(written(["no cv result"])).by_file["cam/1.jpg"].counts() == {"animal": 1}


def test_scoring_keeps_people_and_keeps_blanks_that_the_labels_have(read):
    content = table(["person", "empty"])
    assert read(content, animals_only=False).class_names == ("person",)
    assert read(content, animals_only=False, categories={0: "empty"}).class_names == ("person", "empty")


@pytest.mark.parametrize(
    ("verdict", "boxes", "names", "others"),
    [
        ("impala", [box(), box(conf=0.5), box("2", 0.4)], ["impala"] * 2, ["person"]),
        ("blank", [box(conf=0.3)], [], ["blank"]),
        ("human", [box()], [], ["person"]),
        ("human", [box("2"), box(conf=0.6)], ["animal"], ["person"]),
        (None, [box()], ["animal"], []),
    ],
)
def test_speciesnets_verdict_on_an_image_names_its_animals(read, verdict, boxes, names, others):
    image = {"filepath": "1.jpg", "detections": boxes, "prediction": verdict and TAXONOMY(verdict)}
    result = read({"predictions": [image, {"filepath": "2.jpg", "failures": ["DETECTOR"]}]})
    assert result.by_file["cam/1.jpg"].names == names
    assert [kind for kind, _ in result.non_animals] == others
    assert list(result.failed) == ["cam/2.jpg"]


def test_a_person_stays_a_person_whatever_the_classifier_says(read):
    found = [box("2", classifications=[["0", 0.9]])]
    result = read({"classification_categories": {"0": "baboon"}, "images": [{"file": "1.jpg", "detections": found}]})
    assert result.by_file["cam/1.jpg"].counts() == {"baboon": 0}


@pytest.mark.parametrize(
    ("found", "message"),
    [(box(bbox=BOX), "not in fractions"), (box("0"), "'detection_categories' is missing"), (box(conf=90), "score 90")],
)
def test_megadetector_boxes_that_could_be_misread_are_refused(read, found, message):
    with pytest.raises(UserError, match=message):
        read({"images": [{"file": "1.jpg", "detections": [found]}]})


ODD_VALUES = [None, True, -1, 1e308, 10**400, float("nan"), "", " ", "\0", "\ud800", ";" * 6, "1,5", [], {}, [[]], [1]]
ODD_BYTES = [*(bytes([each]) for each in b'\0\xff",;\t\n\r-%.e9 '), b"1e999", b"nan", b",frame,track", b"[" * 2000]


def mutated(value, chance):
    if not isinstance(value, dict | list) or not value or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    value = value.copy()
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.1:
        del value[key]
    else:
        value[key] = mutated(value[key], chance)
    return value


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("written", FORMATS)
def test_any_input_gives_a_result_or_a_message(read, written):
    chance, outcomes = random.Random(0), set()
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", "150"))):
        content = written(["impala", "human"])
        suffix = ".csv" if isinstance(content, str) else ".json"
        if suffix == ".json" and chance.random() < 0.8:
            for _ in range(chance.randint(1, 2)):
                content = mutated(content, chance)
            content = json.dumps(content).encode()
        else:
            content = bytearray((content if suffix == ".csv" else json.dumps(content)).encode())
            for _ in range(chance.randint(1, 3)):
                at = chance.randrange(len(content))
                content[at : at + chance.randrange(4)] = chance.choice(ODD_BYTES)
        try:
            outcomes.add(len(read(bytes(content), suffix=suffix).by_file))
        except UserError:
            outcomes.add("refused")
    assert outcomes == {len(SIZES), "refused"}
