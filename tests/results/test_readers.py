import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wildlife_det import UserError
from wildlife_det.io.names import match_names
from wildlife_det.results.predictions import read_predictions

SIZES = {"a/1.JPG": (2000, 1000), "b/1.JPG": (2000, 1000), "2.jpg": (100, 100)}
HEADER = "file,label,score,x_min,y_min,x_max,y_max\n"


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / ("detections.csv" if isinstance(content, str) else "results.json")
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return read_predictions(path, **{"sizes": SIZES, **options})

    return run


def detection(**fields):
    return {"category": "1", "conf": 0.75, "bbox": [0.25, 0.02, 0.35025, 0.02], **fields}


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "a/1.JPG,zebra,0.75,500,20,1200.5,40\n",
        "\ufeffSurvey;;\r\n\r\nFile;Label;Score;X min;Y min;X max;Y max;\r\n"
        ";;;\r\nA\\1.jpg;zebra;0,75;500;20;1.200,5;40;\r\n",
        "label\tfile\tscore\tx_min\ty_min\tx_max\ty_max\tnote\n"
        ' zebra \tD:\\trip\\a\\1.JPG\t75%\t500\t20\t"1,200.5"\t40\tok',
        {
            "classification_categories": {"0": "zebra"},
            "images": [{"file": "a\\1.JPG", "detections": [detection(classifications=[["0", 0.4]])]}],
        },
        [{"image_id": 7, "category_id": 3, "score": 0.75, "bbox": [500, 20, 700.5, 20]}],
        [{"image_id": "a/1", "category_id": 3, "score": 0.75, "bbox": [500, 20, 700.5, 20]}],
    ],
)
def test_every_form_gives_the_same_detection(read, content):
    result = read(content, image_ids={7: "a/1.JPG"}, categories={3: "zebra"})
    assert {name: found.names for name, found in result.by_file.items()} == {
        "a/1.JPG": ["zebra"],
        "b/1.JPG": [],
        "2.jpg": [],
    }
    np.testing.assert_allclose(result.by_file["a/1.JPG"].boxes, [[500, 20, 1200.5, 40]])
    assert result.by_file["a/1.JPG"].scores.tolist() == [0.75] and not result.tracks


def test_counts_tell_failed_empty_and_missing_files_apart(read, tmp_path):
    (tmp_path / "counts.csv").write_text(
        "file,status,gnu,total (class),total\na/1.JPG,cut off,,,\n2.jpg,ok,0,0,0\nx.jpg,ok,0,0,0"
    )
    result = read(HEADER)
    assert (result.failed, result.missing, result.unmatched) == ({"a/1.JPG": "cut off"}, ["b/1.JPG"], ["x.jpg"])
    assert result.class_names == ("gnu", "total")


def test_video_rows_keep_their_frames_and_tracks(read):
    rows = "v.mp4,gnu,0.9,1,2,3,4,0,0.0,1\nv.mp4,Gnu,0.9,1,2,3,4,5,0.2,2\n2.jpg,gnu,0.9,1,2,3,4,,,\n"
    result = read(HEADER[:-1] + ",frame,time_s,track\n" + rows, sizes={**SIZES, "v.mp4": (9, 9)})
    (tracks,) = result.tracks.values()
    assert (tracks.frame.tolist(), tracks.time_s.tolist(), tracks.track.tolist()) == ([0, 5], [0, 0.2], [1, 2])
    assert result.class_names == ("gnu",)


def test_megadetector_failures_and_video(read):
    failed = {"file": "2.jpg", "failure": "Failure image access"}
    result = read(
        {"images": [failed, {"file": "a/1.JPG", "frame_rate": 10, "detections": [detection(frame_number=5)]}]}
    )
    assert result.failed == {"2.jpg": "Failure image access"} and result.class_names == ("animal",)
    assert (result.tracks["a/1.JPG"].time_s.tolist(), result.tracks["a/1.JPG"].track.tolist()) == ([0.5], [-1])


def test_a_real_megadetector_file(shared):
    path = shared / "label-exports/megadetector-v1.1/expected_output_DRAFT.json"
    images = json.loads(path.read_text())["images"]
    result = read_predictions(path, sizes={image["file"]: (2000, 1000) for image in images})
    assert [len(found) for found in result.by_file.values()] == [len(image["detections"]) for image in images]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1.JPG,gnu,0.9,1,2,3,4", "could be a/1.JPG or b/1.JPG"),
        (HEADER + "x/2.jpg,gnu,0.9,1,2,3,4\ny/2.jpg,gnu,0.9,1,2,3,4", "could both be 2.jpg"),
        (HEADER + "c/1.JPG,gnu,0.9,1,2,3,4", "No name in"),
        (HEADER + "2.jpg,gnu,90,1,2,3,4", "line 2: the score 90"),
        (HEADER + "\n2.jpg,gnu,0.9,5,2,3,4", "line 3: .* is not a box"),
        (HEADER + '2.jpg,gnu,1,1,2,"1,234",4', "in x_max, 1,234 could be"),
        (HEADER + "2.jpg,gnu,0,9,1,2,3,4", "more cells"),
        ("name,x,y\n", "no header"),
        ({"pictures": []}, "'images' is missing"),
        ([{"image_id": "2", "category_id": 0, "score": 1, "bbox": [1, 2, 3, 4]}], "category_id 0"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content, categories={1: "gnu"})


@given(st.sets(st.from_regex(r"([ab]/){0,2}[xy]\.jpg", fullmatch=True), min_size=1), st.sampled_from(["", "C:/trip/"]))
def test_names_match_their_own_file_under_any_root(names, root):
    spelt = {(root + name).upper().replace("/", "\\"): name for name in names}
    assert match_names(spelt, names, Path("results")) == spelt
