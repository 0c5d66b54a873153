import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from experiments.census_scenes import HOME, save_detections, save_photo

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NAMES = ["=1+1 <b>'é\".jpg", "<img src=x onerror=window.ran=1>, b.jpg"]
LABELS = ["</script><i>seal", "@gull", "file"]


@pytest.fixture
def options(cli):
    for number, name in enumerate(NAMES):
        save_photo(Path("flight", name), np.full((240, 320, 3), 90, np.uint8), (HOME[0], HOME[1] + number * 2e-4))
    Path("flight/<u>broken.jpg").write_text("not a photo")
    rows = [(NAMES[0], label, 100 + 40 * index, 150) for index, label in enumerate(LABELS)]
    options = "source=flight", f"predictions={save_detections(Path('found.csv'), rows)}"
    cli("census", *options, "output=first")
    return options


def test_names_stay_text_in_the_tables(options, table):
    assert [row["label"] for row in table("first/totals.csv")] == [LABELS[0], "'@gull", "file"]
    assert list(table("first/review.csv")[0]) == ["file", LABELS[0], "'@gull", "file (class)", "draw"]
    for name in ("review.csv", "files.csv"):
        assert f"'{NAMES[0]}" in [row["file"] for row in table(f"first/{name}")]


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not installed")
def test_a_review_in_the_browser_gives_the_corrected_report(cli, options, table):
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page, requests, errors = browser.new_page(offline=True), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))

        def save():
            with page.expect_download() as download:
                page.get_by_role("button", name="Save review.csv").click()
            download.value.save_as(download.value.suggested_filename)

        page.goto(Path("first/report.html").resolve().as_uri())
        expect(page.locator(".totals tbody th")).to_have_text(LABELS)
        expect(page.locator("#files")).to_contain_text("<u>broken.jpg")
        expect(page.locator(".chart .part")).to_have_count(2)
        assert page.evaluate("window.ran") is None
        assert page.evaluate("[...document.querySelectorAll('.crops img')].map(each => each.naturalWidth)") == [160] * 3

        busy, empty = (page.locator(".sheet").filter(has_text=name) for name in NAMES)
        expect(busy.locator("rect.own")).to_have_count(3)
        width = busy.locator(".stage").bounding_box()["width"]
        busy.get_by_label("Zoom in").click()
        assert busy.locator(".stage").bounding_box()["width"] == pytest.approx(2 * width, abs=1)

        busy.get_by_role("spinbutton").nth(1).fill("7")
        busy.get_by_text("Detector is right").click()
        expect(busy.get_by_role("spinbutton").nth(1)).to_have_value("1")
        busy.get_by_role("spinbutton").first.fill("4")
        save()
        assert "is blank" in cli("census", *options, "review=review.csv", status=1).err

        page.reload()
        expect(page.get_by_role("status")).to_have_text("1 of 2 photos checked")
        empty.get_by_text("Detector is right").click()
        save()
        cli("census", *options, "review=review.csv", "output=final")
        assert [row["count"] for row in table("final/totals.csv")] == ["4", "1", "1"]

        page.goto(Path("final/report.html").resolve().as_uri())
        expect(page.locator("#totals")).to_contain_text("Corrected by review")
        expect(page.get_by_role("status")).to_have_text("2 of 2 photos checked")
    assert errors == []
    assert [url for url in requests if not url.startswith(("data:", "blob:")) and "report.html" not in url] == []


@pytest.fixture
def open_tab():
    """Opens a census's report in a new tab of one browser profile."""
    if CHROMIUM is None:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        profile = browser.new_context(offline=True)

        def open_report(folder):
            page = profile.new_page()
            page.goto(Path(folder, "report.html").resolve().as_uri())
            return page

        yield open_report


def typed(page):
    return [field.input_value() for field in page.get_by_role("spinbutton").all()]


def save_review(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save review.csv").click()
    download.value.save_as("review.csv")


def test_tabs_share_a_draft_and_another_card_has_its_own(cli, open_tab):
    save_detections(Path("none.csv"), [])
    for card, shade in (("a", 60), ("b", 160)):
        for name in ("1.jpg", "2.jpg"):
            save_photo(Path(card, name), np.full((48, 64, 3), shade, np.uint8), None)
        cli("census", f"source={card}", "predictions=none.csv", f"output=census-{card}")
    first, second = open_tab("census-a"), open_tab("census-a")
    first.get_by_role("spinbutton").first.fill("3")
    second.get_by_role("spinbutton").last.fill("5")
    expect(first.get_by_role("status")).to_have_text("2 of 2 photos checked")
    assert typed(first) == typed(second) == typed(open_tab("census-a")) == ["3", "5"]
    assert typed(open_tab("census-b")) == ["", ""]

    save_review(first)
    assert "other content" in cli("census", "source=b", "predictions=none.csv", "review=review.csv", status=1).err
    assert "animal: 8 " in cli("census", "source=a", "predictions=none.csv", "review=review.csv").out


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8_get_through_every_file_and_back(cli, open_tab, table):
    names, spelt = [os.fsdecode(b"caf\xe8.jpg"), os.fsdecode(b"caf\xe9.jpg")], [r"caf\udce8.jpg", r"caf\udce9.jpg"]
    folder = os.fsdecode(b"\xeele")
    for number, name in enumerate(names):
        save_photo(Path("all", folder, name), np.full((240, 320, 3), 90, np.uint8), (HOME[0], HOME[1] + number * 5e-4))
    spelt = [rf"\udceele/{name}" for name in spelt]
    options = "source=all", f"predictions={save_detections(Path('found.csv'), [(spelt[1], 'seal', 160, 120)])}"
    cli("census", *options, "output=first")
    assert [row["file"] for row in table("first/files.csv")] == spelt
    assert [row["file"] for row in table("first/review.csv")] == spelt
    (animal,) = json.loads(Path("first/animals.geojson").read_text(encoding="utf-8"))["features"]
    assert animal["properties"]["file"] == f"{folder}/{names[1]}"

    page = open_tab("first")
    for name, count in zip(spelt, "25", strict=True):
        page.locator(".sheet").filter(has_text=name).get_by_role("spinbutton").fill(count)
    save_review(page)
    cli("census", *options, "review=review.csv", "output=final")
    assert [(row["file"], row["seal"]) for row in table("final/review.csv")] == [(spelt[0], "2"), (spelt[1], "5")]


def test_a_wide_interval_is_flagged_with_advice_that_narrows_it(cli, traps, open_tab, table):
    options = traps({f"{number:02}.jpg": {"deer": 4 * (number % 4 == 0)} for number in range(60)})

    def review(folder, *more):
        page = open_tab(folder)
        page.locator(".agree").evaluate_all("buttons => buttons.forEach(button => button.click())")
        save_review(page)
        cli("census", *options, "review=review.csv", f"output={folder}-done", *more)
        return open_tab(f"{folder}-done").locator("#totals .status")

    cli("census", *options, "review_photos=10", "output=first")
    banner = review("first")
    expect(banner).to_have_class("status")
    assert "The interval for deer is wide" in cli("census", *options, "review=review.csv").out
    more, size = re.search(r"(?s)uncertain.* (\d+) more photos.*review_photos=(\d+)", banner.inner_text()).groups()
    summary = cli("census", *options, "review=review.csv", f"review_photos={size}", "output=larger").out
    assert f"Next: check {more} photos" in summary
    expect(review("larger")).to_have_class("status good")
    assert table("larger-done/totals.csv")[0]["count"] == "60"
