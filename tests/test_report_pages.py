"""A scan's report, driven in a browser."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.wait import WebDriverWait

import shadowlayer
from browsing import HOSTILE
from shadowlayer.core.flags import Flag
from shadowlayer.report.layers import render_report
from shadowlayer.report.places import doubtful_places

FINDING_MM = (10.0, 12.0, 30.0)


def written(result, folder):
    (folder / "report.html").write_text(render_report(result, in_cohort=True), "utf-8")
    return folder / "report.html"


@pytest.fixture(scope="module")
def reviewed(result):
    """With every part that a report can have."""
    excluded = result.excluded_mask()
    excluded[15:30, 40:80, 100:120] = 1
    labels = result.labels()
    labels[:, 20:60, 30:60] = 1
    acquisition = replace(result.scan.acquisition, subject_key="P017", study_key="second", side="left", view="LAT")
    named = replace(result, scan=replace(result.scan, acquisition=acquisition))
    marked = named.painted(labels=labels, excluded=excluded).marked(FINDING_MM, name="mass")
    return marked.with_nipple((20.0, 1.0, 48.0), orientation="LPS").reviewed("rejected", reader="R1", reason="motion")


@pytest.fixture(scope="module")
def page(reviewed, tmp_path_factory):
    return written(reviewed, tmp_path_factory.mktemp("report"))


def live(browser, page, **screen):
    browser.open(page, **screen)
    WebDriverWait(browser.driver, 30, 0.05).until(lambda _: browser.find_all(".is-live"))
    return browser


def position(browser):
    return tuple(int(browser.find(f"#{axis}").get_property("value")) for axis in ("sweep", "lateral"))


def index_of(result, point_mm):
    return tuple(np.floor_divide(point_mm[::2], result.scan.spacing_mm[::2]).astype(int).tolist())


def canvas(browser, axis, name):
    rows, values = browser.run(
        "const [c] = arguments; return [c.height, [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]]",
        browser.find(f"[data-axis={axis}] canvas.{name}"),
    )
    return np.reshape(values, (rows, -1, 4))


def click_at(browser, element, across, down):
    browser.run("arguments[0].scrollIntoView({block: 'center'})", element)
    offset = np.rint(np.subtract((across, down), 0.5) * (element.rect["width"], element.rect["height"])).tolist()
    ActionChains(browser.driver, duration=0).move_to_element_with_offset(element, *offset).click().perform()


def test_keys_go_through_both_views_which_show_the_right_slice_and_lines(browser, page, reviewed):
    live(browser, page)
    frames, _, lines = reviewed.scan.image.shape
    reached = []
    while "sweep" not in reached and len(reached) < 20:
        browser.press(Keys.TAB)
        reached.append(browser.driver.switch_to.active_element.get_attribute("id"))
    browser.press(Keys.END, Keys.LEFT, Keys.LEFT, Keys.TAB, Keys.HOME, *[Keys.RIGHT] * 20)
    assert position(browser) == (frames - 3, 20)

    image = reviewed.scan.image.astype(float)
    surfaces = reviewed.surfaces
    views = [
        ("sweep", image, frames - 3, np.s_[1, frames - 3]),
        ("lateral", image.transpose(2, 1, 0), 20, np.s_[1, :, 20]),
    ]
    for axis, stack, index, line in views:
        assert np.abs(stack - canvas(browser, axis, "grey")[..., 0]).mean(axis=(1, 2)).argmin() == index
        path = browser.find(f"[data-axis={axis}] path.parenchyma").get_attribute("d")
        along, depth_mm = np.array(re.findall(r"L([\d.]+) ([\d.]+)", path), float).T
        assert np.array_equal(along - 0.5, np.flatnonzero(surfaces.in_view[line]))
        assert depth_mm == pytest.approx(surfaces.depth_mm[line][surfaces.in_view[line]], abs=0.006)
    assert canvas(browser, "lateral", "paint")[..., 3].any()
    browser.press(Keys.END)
    assert position(browser)[1] == lines - 1
    assert not canvas(browser, "lateral", "paint")[..., 3].any()


def test_the_wheel_and_clicks_go_to_a_place(browser, page, reviewed):
    live(browser, page)
    frames, _, lines = reviewed.scan.image.shape
    axial = browser.find("[data-axis=sweep] .ruled")
    click_at(browser, axial, 70.5 / lines, 0.5)
    ActionChains(browser.driver, duration=0).scroll_from_origin(ScrollOrigin.from_element(axial), 0, 100).perform()
    WebDriverWait(browser.driver, 10, 0.05).until(lambda _: position(browser) == (frames // 2 + 1, 70))

    click_at(browser, browser.find(".maps .ruled"), 60.5 / lines, 8.5 / frames)
    assert np.abs(np.subtract(position(browser), (8, 60))).max() <= 1
    browser.find(".places button").send_keys(Keys.ENTER)
    assert position(browser) == index_of(reviewed, doubtful_places(reviewed)[0].point_mm)
    browser.find(".findings button").click()
    assert position(browser) == index_of(reviewed, FINDING_MM)
    assert [marker.text for marker in browser.find_all("[data-axis=sweep] .finding")] == ["1", ""]

    browser.find("#gland").send_keys(Keys.SPACE)
    assert {layer.is_displayed() for layer in browser.find_all(".gland")} == {False}


def test_it_says_whose_scan_it_is_and_which_way_she_lies(browser, page, result, tmp_path):
    live(browser, page)
    assert browser.driver.title.startswith("P017, left breast, LAT view, visit second, ")
    assert browser.find(".verdict").text == "Rejected by R1: motion"
    sides = [
        [mark.text for mark in image.find_elements("css selector", ".side")] for image in browser.find_all(".ruled")[:3]
    ]
    assert sides == [["R", "L"], ["I", "S"], ["R", "L", "I", "S"]]

    axial = browser.find(".ruled")
    for kind, start, size, length_mm in [("across", "x", "width", 96), ("down", "y", "height", 46)]:
        tick = axial.find_elements("css selector", f".ruler.{kind}")[-1]
        share = (tick.rect[start] + tick.rect[size] / 2 - axial.rect[start]) / axial.rect[size]
        assert share * length_mm == pytest.approx(int(tick.text), abs=0.5)

    live(browser, written(result, tmp_path))
    assert "Orientation is unknown" in browser.find(".orientation").text
    assert browser.find_all(".side, .verdict, .findings") == []


def test_without_scripts_the_fixed_slices_and_the_maps_show(browser, page):
    browser.open(page, scripts=False)
    assert not browser.find(".viewer").is_displayed()
    images = browser.find_all(".slices img.grey, .maps img")
    assert [image.is_displayed() and image.get_property("naturalWidth") > 0 for image in images] == [True] * 12
    assert not any(button.is_enabled() for button in browser.find_all("button"))


@pytest.mark.parametrize("dark", [False, True])
def test_it_fits_a_phone_in_light_and_dark(browser, page, dark):
    live(browser, page, width=390, dark=dark)
    assert (browser.overflows(), browser.split_words(), browser.overprinted_words()) == (False, [], [])
    margin = Image.open(io.BytesIO(browser.screenshot())).convert("L").getpixel((2, 2))
    assert margin < 40 if dark else margin > 240
    click_at(browser, browser.find_all(".maps .ruled")[-1], 0.5, 0.5)
    assert browser.run("return document.querySelector('.viewer').getBoundingClientRect().top") >= 0


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_it_prints_light_with_whole_words(browser, page, reviewed, paper):
    sheets = live(browser, page, dark=True).printed(paper)
    words = " ".join(sheet.get_textpage().get_text_bounded() for sheet in sheets).split()
    assert {f"{reviewed.measurements.density_percent:.1f}%", "Subcutaneous", "Parenchymal", "Sagittal,"} < set(words)
    assert "sliders," not in words
    assert len(sheets) <= 3
    assert np.median(sheets[0].render(0.3).to_numpy()) > 230
    browser.lay_out_for(paper)
    assert (browser.overflows(), browser.split_words(), browser.overprinted_words()) == (False, [], [])


@pytest.mark.parametrize("is_2d", [False, True])
def test_users_text_stays_text(browser, phantom, result, network, tmp_path, is_2d):
    if is_2d:
        file = tmp_path / "frame.png"
        Image.fromarray(phantom.scan.voxels[20]).save(file)
        result = shadowlayer.parse(shadowlayer.read(file, spacing=phantom.scan.spacing_mm[:0:-1]), bundle=network)
    text = HOSTILE + "W" * 60
    acquisition = replace(result.scan.acquisition, subject_key=text, study_key=text, side=text, view=text)
    scan = replace(result.scan, name=text, acquisition=acquisition, flags=(Flag("odd", text),))
    result = replace(result, scan=scan, model=replace(result.model, version=text))
    result = result.marked(result.scan.extent_mm / 2, name=text).reviewed("accepted", reader=text, reason=text)
    page = written(result, tmp_path)
    browser.open(page, width=390) if is_2d else live(browser, page, width=390)
    assert browser.driver.title.count(text) == 5
    assert browser.run("return document.querySelector('main').textContent").count(text) == 10
    assert browser.find_all("[onerror]") == []
    assert not browser.overflows()
