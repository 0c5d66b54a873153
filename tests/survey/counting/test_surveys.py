import csv
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from experiments.census_scenes import FOCAL_MM, fly, save_detections, save_photo, to_degrees
from tests.inference.clips import write_clip
from wildlife_det import census
from wildlife_det.survey.counting import photos as photo_counting
from wildlife_det.survey.review import correction

START = datetime(2026, 6, 1, 10)
STRIP_M2 = 53.3 * (40 + 5 * 15)


@pytest.fixture
def flight(cli, table):
    """Adds strips of blank photos to flight/, each with an elk in its middle, and makes their census."""

    class Flight:
        def __init__(self):
            self.rows = []

        def add(self, name, *, east=0, hours=0, photos=6, step=15, every_s=2, size=(80, 60), elk=True, **facts):
            for index in range(photos):
                taken = START + timedelta(hours=hours or 0, seconds=every_s * index)
                tags = {} if hours is None else {"DateTimeOriginal": f"{taken:%Y:%m:%d %H:%M:%S}"}
                pixels, position = np.zeros((*size[::-1], 3), np.uint8), to_degrees(east, step * index)
                fields = facts | {"tags": tags | facts.get("tags", {})}
                save_photo(Path("flight", name.format(index)), pixels, None if east is False else position, **fields)
                self.rows += [(name.format(index), "elk", size[0] / 2, size[1] / 2)] * elk
            return self

        def census(self, *options, output="out"):
            found = save_detections(Path("found.csv"), self.rows, side=2)
            self.said = cli("census", "source=flight", f"predictions={found}", f"output={output}", *options).out
            self.totals = table(f"{output}/totals.csv")
            return {row.get("survey"): int(row["count"]) for row in self.totals}

        @property
        def left_out(self):
            return [row["file"] for row in table("out/files.csv") if row["status"] != "ok"]

    return Flight().add("a/{}.jpg")


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"hours": 19 * 24, "east": 3}, ["2026-06-01", "2026-06-20"]),
        ({"hours": 24, "east": 500}, ["2026-06-01", "2026-06-02"]),
        ({"hours": 7}, ["2026-06-01_1000", "2026-06-01_1700"]),
        ({"east": 9e6}, ["site-1", "site-2"]),
        ({"east": 8e3, "hours": None}, ["site-1", "site-2"]),
    ],
)
def test_other_days_and_sites_get_their_own_totals(flight, table, second, expected):
    assert flight.add("b/{}.jpg", photos=4, **second).census() == dict(zip(expected, (6, 4), strict=True))
    assert float(table(f"out/{expected[0]}/totals.csv")[0]["area_km2"]) == pytest.approx(STRIP_M2 / 1e6, rel=0.01)
    assert f"Counted apart from it: {expected[0]}" in Path("out", expected[1], "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "second",
    [
        {"east": 40, "hours": 0.5},  # a battery change
        {"east": 40, "hours": 7},  # the rest of the site, in the evening
        {"east": 40, "hours": None},
        {"east": 40, "size": (200, 150), "ImageSource": "WideCamera"},  # a second drone, at the same time
        {"east": 40, "size": (400, 300)},
        {"east": 300, "RelativeAltitude": 100},
        {"east": 90, "GimbalPitchDegree": -45, "GimbalYawDegree": 90},
        {"east": 5000, "hours": 0.05},  # an aircraft's next transect
    ],
)
def test_one_survey_stays_whole(flight, second):
    assert flight.add("b/{}.jpg", **second).census() == {None: 12}
    assert flight.left_out == []


def test_a_flight_across_midnight_stays_whole(flight):
    flight.rows.clear()
    assert flight.add("a/{}.jpg", hours=13.9).add("b/{}.jpg", hours=14.2, east=40).census() == {None: 12}


def test_camera_traps_are_never_split(flight):
    flight.rows.clear()
    assert flight.add("a/{}.jpg", east=False).add("b/{}.jpg", east=False, hours=900).census() == {None: 12}


@pytest.mark.parametrize(
    ("stray", "reason"),
    [
        ({"GimbalPitchDegree": -10}, "its pitch is -10°"),
        ({"GimbalPitchDegree": -45}, "its pitch is -45°"),
        ({"GimbalPitchDegree": -15, "photos": 8, "step": 0}, "its pitch is -15°"),
        ({"GimbalPitchDegree": -15, "photos": 26, "step": 0}, "its pitch is -15°"),
        ({"RelativeAltitude": 120, "photos": 13, "step": 0}, "a pixel covers 200 cm"),
        ({"RelativeAltitude": 60, "GimbalPitchDegree": -66}, "a pixel covers"),
        ({"RelativeAltitude": 120}, "a pixel covers 200 cm"),
        ({"RelativeAltitude": 120, "photos": 4}, "a pixel covers 200 cm"),
        ({"RelativeAltitude": 3}, "a pixel covers 4.99 cm"),
        ({"hours": -48}, "hours or days from the survey"),
        ({"east": 1e6}, "far from the survey"),
    ],
)
def test_strays_are_named_and_left_out(flight, stray, reason):
    flight.add("a/more{}.jpg", east=0, hours=0.1, elk=False)  # the same ground again, so that strays are few
    assert flight.add("x{}.jpg", **{"photos": 1, "east": 20} | stray).census() == {None: 6}
    assert float(flight.totals[0]["area_km2"]) == pytest.approx(STRIP_M2 / 1e6, rel=0.01)
    assert flight.left_out == sorted(f"x{index}.jpg" for index in range(stray.get("photos", 1)))
    assert "x0.jpg is left out" in flight.said
    assert reason in flight.said


def test_a_far_reaching_view_is_left_out_of_an_oblique_survey(flight):
    flight.add("a/{}.jpg", GimbalPitchDegree=-50).add("x.jpg", photos=1, GimbalPitchDegree=-27, GimbalYawDegree=45)
    flight.census()
    assert flight.left_out == ["x.jpg"]


def test_one_survey_turns_the_checks_off(flight):
    flight.add("b/{}.jpg", east=100, hours=48).add("x.jpg", photos=1, east=300, GimbalPitchDegree=-45)
    assert flight.census("one_survey=true") == {None: 13}


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("0/{}.jpg", {"ImageSource": "InfraredCamera"}),
        ("0/{}_Z.jpg", {"tags": {"FocalLengthIn35mmFilm": 110}}),
        ("0/{}.jpg", {"size": (64, 51), "hours": None}),
        ("0/{}_T.jpg", {"hours": 0.3, "east": 9}),
    ],
)
def test_a_second_camera_takes_no_ground(flight, name, twin):
    assert flight.add(name, elk=False, **twin).census() == {None: 6}
    assert flight.left_out == [name.format(index) for index in range(6)]
    assert "give source= a pattern" in flight.said


def test_a_second_camera_over_one_corner_does_not_displace_the_survey(flight):
    flight.add("a/far{}.jpg", east=60, step=60, elk=False).add("{}_Z.jpg", photos=1)
    flight.rows += flight.rows[-1:] * 20
    assert flight.census() == {None: 6}


def fill(review, count):
    header, *rows = csv.reader(Path(review).read_text(encoding="utf-8").splitlines())
    lines = [header, *([name, count, code] for name, _, code in rows)]
    Path("filled.csv").write_text("\n".join(",".join(line) for line in lines), encoding="utf-8")


def test_a_review_finds_its_survey_and_unplaced_photos_join_the_nearest(flight):
    flight.add("b/{}.jpg", photos=4, hours=48).add("b/lost.jpg", photos=1, hours=48.1, east=False).census()
    assert [row["unplaced_sightings"] for row in flight.totals] == ["0", "1"]
    fill("out/2026-06-03/review.csv", "2")
    assert flight.census("review=filled.csv", output="final") == {None: 8}


def test_the_tables_of_several_surveys_open_from_python(flight):
    flight.add("b/{}.jpg", photos=4, hours=48).add("x.jpg", photos=1, east=1e6)
    Path("flight/broken.jpg").write_text("no photo")
    result = census(source="flight", predictions=save_detections(Path("found.csv"), flight.rows, side=2))
    assert result.files.groupby("survey").counted.sum().to_dict() == {"2026-06-01": 6, "2026-06-03": 4}
    assert result.files[result.files.survey.isna()].file.tolist() == ["broken.jpg", "x.jpg"]
    assert result.totals["count"].tolist() == [6, 4]


def test_a_review_made_without_following_the_animals_is_accepted_and_can_grow(cli, table, monkeypatch, tmp_path):
    herd = np.random.default_rng(0).uniform((-12, 0), (12, 45), (60, 2))
    found = fly(tmp_path / "flight", {"elk": herd}, strips=2, photos=3, walk=(2, 0))
    options = "census", f"source={found.parent}", f"predictions={found}"
    with monkeypatch.context() as released:
        released.setattr(photo_counting, "find_individuals", lambda *_: [])
        released.setattr(correction, "content_digest", lambda _: None)
        cli(*options, "review_photos=5", "output=first")
    fill("first/review.csv", "3")
    assert "do not follow animals" in cli(*options, "review=filled.csv", "review_photos=6", "output=larger").out
    fill("larger/review.csv", "3")
    cli(*options, "review=filled.csv", "output=final")
    (first,), (final,) = table("first/totals.csv"), table("final/totals.csv")
    assert (final["count"], final["raw_count"]) == ("18", first["count"])


@pytest.mark.parametrize("yaw", [0, 90])
def test_unrecorded_angles_give_sightings_until_the_pitch_is_given(flight, yaw):
    flight.rows.clear()
    flight.add("a/{}.jpg", GimbalPitchDegree=0, GimbalYawDegree=yaw, FlightYawDegree=90).census()
    assert (flight.totals[0]["measure"], "give pitch=-90" in flight.said) == ("sightings", True)
    assert "give pitch=-90" in Path("out/report.html").read_text(encoding="utf-8").partition("</section>")[0]
    flight.census("pitch=-90", output="down")
    assert float(flight.totals[0]["area_km2"]) == pytest.approx(40 * (53.3 + 75) / 1e6, rel=0.01)


@pytest.mark.parametrize("focal_mm", [FOCAL_MM, FOCAL_MM // 2])
def test_the_overlap_tells_whether_the_focal_length_includes_the_zoom(cli, table, tmp_path, focal_mm):
    tags = {"DigitalZoomRatio": 2, "FocalLengthIn35mmFilm": focal_mm}
    found = fly(tmp_path / "flight", {"elk": np.array([[0, 0]])}, strips=1, photos=3, gps_error=0.2, tags=tags)
    cli("census", f"source={found.parent}", f"predictions={found}", "output=out")
    assert float(table("out/totals.csv")[0]["area_km2"]) == pytest.approx(53.3 * 70e-6, rel=0.05)


def test_a_zoom_that_nothing_settles_gives_no_density(flight):
    flight.rows.clear()
    flight.add("a/{}.jpg", tags={"DigitalZoomRatio": 2}).census()
    assert (flight.totals[0]["density_per_km2"], "Give focal_length_mm=" in flight.said) == ("", True)
    flight.census(f"focal_length_mm={FOCAL_MM}", output="told")
    assert float(flight.totals[0]["area_km2"]) == pytest.approx(STRIP_M2 / 1e6, rel=0.01)


@pytest.mark.parametrize("focal_mm", [FOCAL_MM, 2 * FOCAL_MM])
def test_the_same_cameras_unzoomed_photos_settle_the_zoom(flight, focal_mm):
    flight.add("z.jpg", photos=1, east=200, tags={"DigitalZoomRatio": 2, "FocalLengthIn35mmFilm": focal_mm}).census()
    assert float(flight.totals[0]["area_km2"]) == pytest.approx((STRIP_M2 + 53.3 * 40 / 4) / 1e6, rel=0.01)


def record(name, *, day=1, fields=f"[focal_len: {FOCAL_MM}.00]", pitches=(-90,) * 4):
    """Four seconds of flying north at 5 m/s over an elk. Gives its rows of detections.csv."""
    Path("clips").mkdir(exist_ok=True)
    write_clip(f"clips/{name}.mp4", [np.zeros((240, 320, 3), np.uint8)] * 4, rate=1)
    cue = (
        "{0}\n00:00:0{0},000 --> 00:00:09,000\n2026-06-{1:02} 10:00:0{0}.000\n[longitude: {2}] [latitude: {3}] {4}\n\n"
    )
    facts = f"[rel_alt: 40.0] [gb_yaw: 0 gb_pitch: {{}} gb_roll: 0] {fields}".format
    cues = (cue.format(n, day, *to_degrees(0, 5 * n), facts(pitch)) for n, pitch in enumerate(pitches))
    Path(f"clips/{name}.srt").write_text("".join(cues))
    return [f"{name}.mp4,elk,0.9,155,{55 + 30 * n},165,{65 + 30 * n},{n},{n},1" for n in range(3)]


@pytest.fixture
def video_totals(cli, table):
    def census(rows):
        Path("found.csv").write_text("\n".join(["file,label,score,x_min,y_min,x_max,y_max,frame,time_s,track", *rows]))
        cli("census", "source=clips", "predictions=found.csv", "output=out")
        return [(int(row["count"]), round(float(row["area_km2"] or 0) * 1e4)) for row in table("out/totals.csv")]

    return census


def test_videos_of_two_days_get_two_totals_and_a_thermal_twin_none(video_totals):
    record("a_T")
    assert video_totals([*record("a_W"), *record("b_W", day=9)]) == [(1, 29), (1, 29)]


def test_a_look_at_the_horizon_adds_nothing_to_a_videos_area(video_totals):
    assert video_totals(record("a", pitches=(-90, -90, -90, -15))) == [(1, 27)]


@pytest.mark.parametrize(
    "fields",
    [
        "[focal_len: 13.00] [dzoom_ratio: 2.00]",
        "[focal_len: 26.00] [dzoom_ratio: 2.00]",
        "[focal_len : 130] [dzoom_ratio: 20000, delta:0]",
    ],
)
def test_a_videos_tracks_tell_whether_its_focal_length_includes_the_zoom(video_totals, fields):
    assert video_totals(record("a", fields=fields)) == [(1, 29)]


def test_a_video_whose_zoom_nothing_settles_has_no_density(video_totals):
    assert video_totals(record("a", fields="[focal_len: 26.00] [dzoom_ratio: 2.00]")[:1]) == [(1, 0)]
