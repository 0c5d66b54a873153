import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from experiments.census_scenes import FOCAL_MM, HOME, fly, save_detections, save_photo, to_degrees
from tests.inference.blobs import ground, scene, use_blobs
from tests.inference.clips import write_clip
from wildlife_det.survey.geometry.camera import Ground

GREY = np.full((240, 320, 3), 90, np.uint8)
FOCAL_PX = FOCAL_MM * 400 / np.hypot(36, 24)


def mapped(folder):
    """The properties of the animals on the map, and their places in metres from HOME."""
    features = json.loads(Path(folder, "animals.geojson").read_text())["features"]
    degrees = np.array([each["geometry"]["coordinates"] for each in features]).reshape(-1, 2)
    return [each["properties"] for each in features], Ground([HOME]).to_metres(degrees)


@pytest.fixture
def animals():
    random = np.random.default_rng(0)
    return {"seal": random.uniform((-20, -12), (50, 57), (150, 2)), "gull": random.uniform(0, 40, (20, 2))}


def test_overlap_gps_error_and_a_wrong_heading_leave_the_count_right(cli, table, animals, tmp_path):
    found = fly(tmp_path / "flight", animals, strips=2, photos=4, wrong_heading=180)
    cli("census", f"source={tmp_path / 'flight'}", f"predictions={found}", "output=out")
    totals, files = table("out/totals.csv"), table("out/files.csv")
    assert [(row["label"], row["count"], row["low"]) for row in totals] == [("seal", "150", ""), ("gull", "20", "")]
    assert float(totals[0]["area_km2"]) == pytest.approx(83.3 * 85e-6, rel=0.06)
    assert float(totals[0]["density_per_km2"]) == pytest.approx(150 / float(totals[0]["area_km2"]))
    assert sum(int(row["detections"]) for row in files) > 400
    assert {row["placed_by"] for row in files} == {"content"}
    assert ["heading" in row["note"] for row in files] == [False] * 4 + [True] * 4
    assert KDTree(np.vstack([*animals.values()])).query(mapped("out")[1])[0].max() < 2


@pytest.mark.parametrize("ground_height", [20, -20])
def test_a_wrong_ground_height_is_noticed_and_spares_the_count(cli, table, tmp_path, ground_height):
    seals = np.random.default_rng(0).uniform((-20, -10), (20, 70), (100, 2))
    found = fly(tmp_path / "flight", {"seal": seals}, strips=1, photos=5)
    options = f"source={found.parent}", f"predictions={found}", f"ground_height={ground_height}"
    assert "Check ground_height=" in cli("census", *options, "output=out").out
    assert table("out/totals.csv")[0]["count"] == "100"


@pytest.mark.parametrize(("water", "align"), [(True, "true"), (False, "false")])
def test_open_water_and_align_false_rest_on_metadata(cli, table, animals, tmp_path, water, align):
    found = fly(tmp_path / "flight", animals, strips=2, photos=4, water=water, gps_error=0)
    cli("census", f"source={tmp_path / 'flight'}", f"predictions={found}", f"align={align}", "output=out")
    assert table("out/totals.csv")[0]["count"] == "150"
    assert {row["placed_by"] for row in table("out/files.csv")} == {"metadata"}


def test_a_failed_photo_leaves_its_ground_to_its_neighbours(cli, table, tmp_path):
    seals = np.random.default_rng(0).uniform((-20, 0), (20, 30), (50, 2))
    found = fly(tmp_path / "flight", {"seal": seals}, strips=1, photos=3, gps_error=0)
    broken = tmp_path / "flight" / "strip0" / "DJI_0001.JPG"
    broken.write_bytes(broken.read_bytes()[:3000])
    found.write_text("".join(line for line in found.read_text().splitlines(True) if "0001.JPG" not in line))
    assert "DJI_0001.JPG is left out" in cli("census", f"source={found.parent}", f"predictions={found}", "output=o").out
    assert table("o/totals.csv")[0]["count"] == "50"
    assert [row["counted"] == "" for row in table("o/files.csv")] == [False, True, False]
    assert len(table("o/review.csv")) == 2


def test_photos_that_the_detector_failed_on_or_never_saw_are_not_empty(cli, table, traps):
    source, _ = traps({"a.jpg": {}, "b.jpg": {}, "c.jpg": {}})
    boxes = [{"category": "1", "conf": conf, "bbox": [0.1, 0.1, 0.2, 0.2]} for conf in (0.9, 0.01)]
    images = [{"file": "a.jpg", "detections": boxes}, {"file": "b.jpg", "failure": "no memory", "detections": None}]
    Path("md.json").write_text(json.dumps({"images": images}))
    cli("census", source, "predictions=md.json", "output=out")
    expected = [("ok", "1"), ("no memory", ""), ("it is not in md.json", "")]
    assert [(row["status"], row["counted"]) for row in table("out/files.csv")] == expected


def test_the_horizon_and_missing_facts_give_no_position(cli, table):
    save_photo(Path("flight/oblique.jpg"), GREY, HOME, GimbalPitchDegree=-20, GimbalYawDegree=90)
    save_photo(Path("flight/no-angles.jpg"), GREY, HOME, GimbalYawDegree=None)
    save_photo(Path("flight/sky.jpg"), GREY, HOME, GimbalPitchDegree=30)
    rows = [("oblique.jpg", "elk", 160, y) for y in (120, 60, 10)] + [("no-angles.jpg", "elk", 50, 50)]
    options = "source=flight", f"predictions={save_detections(Path('found.csv'), rows)}", "ground_height=10"
    assert "no-angles.jpg: no gimbal angles" in cli("census", *options, "output=out").out
    (total,) = table("out/totals.csv")
    assert (total["count"], total["near_horizon"], total["unplaced_sightings"]) == ("1", "2", "1")
    assert mapped("out")[1] == pytest.approx(np.array([[30 / np.tan(np.radians(20)), 0]]), abs=0.05)

    Path("filled.csv").write_text("file,elk\noblique.jpg,2\nno-angles.jpg,5\nsky.jpg,0\n")
    cli("census", *options, "review=filled.csv", "output=final")
    (total,) = table("final/totals.csv")
    assert [total[key] for key in ("count", "low", "high", "unplaced_sightings", "unplaced_low")] == [*"22255"]


def test_a_photo_with_gimbal_roll_180_is_placed_on_the_right_side(cli):
    save_photo(Path("a.jpg"), GREY, HOME, GimbalRollDegree=180)
    found = save_detections(Path("found.csv"), [("a.jpg", "elk", 160, 20)])
    cli("census", "source=a.jpg", f"predictions={found}", f"focal_length_mm={2 * FOCAL_MM}", "output=out")
    assert mapped("out")[1][0] == pytest.approx((0, -40 * 100 / (2 * FOCAL_PX)), abs=0.05)


def test_nothing_found_is_a_total_of_zero(cli, table, traps):
    cli("census", *traps({"a.jpg": {}}), "output=out")
    assert table("out/totals.csv")[0]["count"] == "0"
    assert mapped("out")[0] == []


def test_weights_and_the_output_of_predict_give_the_same_census(cli, table, monkeypatch, tmp_path):
    weights = use_blobs(monkeypatch, tmp_path)
    for step in range(2):  # one fox, which moves 60 pixels down the picture as the drone flies north
        pixels = scene(320, 240, [(100, 60 + 60 * step, 120, 80 + 60 * step)])
        save_photo(Path(f"flight/{step}.jpg"), pixels, to_degrees(0, step * 60 * 40 / FOCAL_PX))
    Path("flight/cut.jpg").write_bytes(Path("flight/0.jpg").read_bytes()[:1500])
    write_clip("flight/clip.mp4", [GREY] * 2)
    cli("census", "source=flight", weights, "output=direct")
    cli("predict", "source=flight", weights, "output=found")
    cli("census", "source=flight", "predictions=found", "output=read")
    assert [row["count"] for row in table("direct/totals.csv")] == ["1", "0"]
    assert [row["file"] for row in table("direct/files.csv") if row["status"] != "ok"] == ["clip.mp4", "cut.jpg"]
    for name in ("totals.csv", "review.csv"):
        assert table(f"direct/{name}") == table(f"read/{name}")


@pytest.fixture
def predicted(cli, monkeypatch, tmp_path):
    """A photo of a fox in flight/, and what predict found there at threshold 0.4 in found/."""
    save_photo(Path("flight/DJI_0001.JPG"), scene(320, 240, [(100, 60, 120, 80)]), HOME)
    cli("predict", "source=flight", use_blobs(monkeypatch, tmp_path), "threshold=0.4", "output=found")


@pytest.mark.parametrize("found", ["found", "found/detections.csv", "found/megadetector.json"])
def test_the_threshold_of_predict_is_the_default_and_the_lowest(cli, table, predicted, found):
    options = "census", "source=flight", f"predictions={found}"
    cli(*options, "output=out")
    assert "<dt>threshold</dt><dd>0.4</dd>" in Path("out/report.html").read_text(encoding="utf-8")
    assert "below the 0.4" in cli(*options, "threshold=0.3", status=1).err
    cli(*options, "threshold=0.95", "output=strict")
    assert [table(f"{name}/totals.csv")[0]["count"] for name in ("out", "strict")] == ["1", "0"]


def test_predictions_for_another_flight_with_the_same_names_are_refused(cli, table, predicted):
    save_photo(Path("second/day/DJI_0001.JPG"), GREY, HOME)
    assert "is a different file" in cli("census", "source=second", "predictions=found", status=1).err
    shutil.copytree("flight", "copy")
    cli("census", "source=copy", "predictions=found", "output=copied")
    shutil.rmtree("flight")
    cli("census", "source=copy", "predictions=found", "output=moved")
    assert [table(f"{name}/totals.csv")[0]["count"] for name in ("copied", "moved")] == ["1", "1"]


def test_people_and_vehicles_are_not_animals(cli, table, traps):
    source, _ = traps({"a.jpg": {}})
    found = [("1", 0.9), ("2", 0.9), ("2", 0.8), ("2", 0.01), ("3", 0.9)]
    boxes = [{"category": kind, "conf": conf, "bbox": [0.1, 0.1, 0.2, 0.2]} for kind, conf in found]
    Path("md.json").write_text(json.dumps({"images": [{"file": "a.jpg", "detections": boxes}]}))
    said = "2 person detections and 1 vehicle detection"
    assert said in cli("census", source, "predictions=md.json", "output=out").out
    assert said in Path("out/report.html").read_text(encoding="utf-8")
    assert [(row["label"], row["count"]) for row in table("out/totals.csv")] == [("animal", "1")]


def test_weights_track_the_animals_of_a_video(cli, table, monkeypatch, tmp_path):
    foxes = ([(40 + 3 * step, 50, 70 + 3 * step, 80), (200, 150, 230, 180)] for step in range(8))
    write_clip("clip.mp4", [scene(320, 240, each, on=ground(320, 240)) for each in foxes])
    cli("census", "source=clip.mp4", use_blobs(monkeypatch, tmp_path), "output=out")
    assert [row["count"] for row in table("out/totals.csv")] == ["2", "0"]
    assert Path("out/report.html").read_text(encoding="utf-8").count('alt="fox"') == 2


@pytest.fixture
def video(cli):
    """Two seconds of flying north at 10 m/s over an elk, 5 m east and 12 m north of HOME, and over a later one."""
    write_clip("clip.mp4", [GREY] * 10, rate=5)
    lines = ["file,label,score,x_min,y_min,x_max,y_max,frame,time_s,track"]
    for frame in range(10):
        x, y = 160 + 5 * FOCAL_PX / 40, 120 - (12 - 2 * frame) * FOCAL_PX / 40
        lines.append(f"clip.mp4,elk,{0.9 - frame / 100},{x - 5},{y - 5},{x + 5},{y + 5},{frame},{frame / 5},1")
    Path("found.csv").write_text("\n".join([*lines, "clip.mp4,elk,0.9,155,115,165,125,9,1.8,2"]))

    def run(fields, *options, status=0):
        if fields is not None:
            cue = "{0}\n00:00:0{1:.3f} --> 00:00:09,000\n[latitude: {3}] [longitude: {2}] [rel_alt: 40.0] {4}\n\n"
            cues = (cue.format(n + 1, n / 5, *to_degrees(0, 2 * n), fields) for n in range(40))
            Path("CLIP.srt").write_text("".join(cues))
        return cli("census", "source=clip.mp4", "predictions=found.csv", "output=out", *options, status=status)

    return run


def test_tracks_are_placed_by_the_subtitles(video, table):
    video("[gb_yaw: 0 gb_pitch: -90 gb_roll: 0]", f"focal_length_mm={FOCAL_MM}")
    properties, places = mapped("out")
    assert [(each["track"], each["placed_by"]) for each in properties] == [(1, "metadata"), (2, "metadata")]
    assert places == pytest.approx(np.array([[5, 12], [0, 18]]), abs=0.05)
    (total,) = table("out/totals.csv")
    assert (total["count"], total["measure"]) == ("2", "tracks")
    assert float(total["area_km2"]) == pytest.approx(53.3 * (40 + 20) * 1e-6, rel=0.02)  # the subtitles go on longer


@pytest.mark.parametrize(
    ("routes", "has_density"),
    [
        ([range(0, 200, 10)], True),
        ([range(0, 200, 10), range(300, 500, 10)], True),
        ([[*range(0, 100, 10), *range(100, 0, -10)]], False),
        ([range(0, 200, 10)] * 2, False),
    ],
)
def test_video_that_returns_to_its_ground_has_no_density(cli, table, routes, has_density):
    Path("clips").mkdir()
    cue = "{0}\n00:00:{0:02},000 --> 00:00:59,000\n[latitude: {2}] [longitude: {1}] [rel_alt: 40.0] {3}\n\n"
    for clip, route in enumerate(routes):
        write_clip(f"clips/{clip}.mp4", [GREY] * 20, rate=1)
        angles = "[gb_yaw: {} gb_pitch: -90 gb_roll: 0]".format
        cues = (cue.format(n, *to_degrees(0, north), angles(n % 2)) for n, north in enumerate(route))
        Path(f"clips/{clip}.srt").write_text("".join(cues))
    header = "file,label,score,x_min,y_min,x_max,y_max,frame,time_s,track"
    Path("found.csv").write_text(f"{header}\n0.mp4,elk,0.9,155,115,165,125,2,2,1")
    said = cli("census", "source=clips", "predictions=found.csv", f"focal_length_mm={FOCAL_MM}", "output=out").out
    assert bool(table("out/totals.csv")[0]["density_per_km2"]) == has_density
    for text in (said, Path("out/report.html").read_text(encoding="utf-8")):
        assert ("shows the same ground" in text) != has_density


def test_without_gimbal_angles_the_position_is_called_the_drones(video, table):
    assert "no gimbal angles" in video("[focal_len: 240]").out
    properties, places = mapped("out")
    assert {each["placed_by"] for each in properties} == {"drone"}
    assert places == pytest.approx(np.array([[0, 0], [0, 18]]), abs=0.05)
    assert table("out/totals.csv")[0]["density_per_km2"] == ""
    assert "where the drone was, not the animal" in Path("out/report.html").read_text(encoding="utf-8")


def test_video_without_subtitles_is_counted_and_not_placed(video, table):
    assert "no effect on video" in video(None, "review_photos=10", status=1).err
    assert "no .SRT file" in video(None).out
    assert (table("out/totals.csv")[0]["count"], mapped("out")[0]) == ("2", [])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("weights=seals", "either weights= or predictions="),
        ("tile_size=640", "no effect with predictions="),
        ("review_photos=2", "from 5 to 500"),
        ("ground_height=high", "Give a number"),
        ("align=maybe", "true or false"),
        ("review=nowhere.csv", "Cannot read nowhere.csv"),
        ("predictions=nowhere", "does not exist"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(cli, traps, option, message):
    assert message in cli("census", *traps({"a.jpg": {"elk": 1}}), option, status=1).err
    assert not Path("outputs").exists()


def test_predictions_for_larger_pictures_are_refused(cli, traps):
    found = save_detections(Path("large.csv"), [("a.jpg", "elk", 900, 700)])
    assert "box outside a.jpg" in cli("census", traps({"a.jpg": {}})[0], f"predictions={found}", status=1).err


def test_a_box_that_hangs_over_the_edge_is_counted(cli, table, traps, tmp_path):
    found = save_detections(tmp_path / "edge.csv", [("a.jpg", "elk", -1, 20), ("a.jpg", "elk", 30, 49)])
    cli("census", traps({"a.jpg": {}})[0], f"predictions={found}", "output=out")
    assert table("out/totals.csv")[0]["count"] == "2"
