import re

import pytest
from selenium.webdriver import Keys

from browsing import HOSTILE
from shadowlayer import __version__
from shadowlayer.cohort.agreement import intraclass_correlation, limits_of_agreement
from studies import LAYER_MODEL, Study

SHOWN = "return [...document.querySelectorAll('.scan')].filter(scan => scan.checkVisibility())"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("study"))
    study.add_women(6)
    study.add("X V1 left AP", 20, name="shadowed", flags=["heavy_shadow"], shadowed_percent=30)
    study.add("X V1 left LAT", 21, name="seen", verdict="accepted", reader="R1")
    study.add("X V1 left MED", 60, name="moved", verdict="rejected", reader="R1", reason="motion artefact")
    study.add("- - - -", None, name="noise", flags=["not_breast"])
    study.add("- - - -", 12, name="older", files=[], density_interval_percent=None)
    study.fail("cut", "the file ends early")
    study.run()
    return study


def shown(browser):
    return browser.run(SHOWN + ".map(scan => scan.querySelector('.name').textContent)")


def order(browser):
    return browser.run("return [...document.querySelectorAll('article')].map(subject => subject.dataset.name)")


def test_the_statistics_are_those_of_the_tables_first_visits(study, browser):
    browser.open(study.out / "index.html")
    firsts = [row for row in study.rows("subjects") if row["visit_number"] == "1"]
    pairs = [(float(row["left_density_percent"]), float(row["right_density_percent"])) for row in firsts[:6]]
    limits, icc = limits_of_agreement(pairs), intraclass_correlation(pairs)
    sides, *views = (figure.text for figure in browser.find_all(".comparison figcaption"))
    assert f"6 pairs. The mean difference is {limits.value:.1f}" in sides
    assert f"from {limits.low:.1f} to {limits.high:.1f} percentage points. The ICC is {icc.value:.2f}" in sides
    assert [text.split()[0] for text in views] == ["13", "12", "12"]
    assert browser.find(".headline").text == f"{sorted(float(row['density_percent']) for row in firsts)[3]:.1f}%"
    assert "Spearman's correlation is 0." in browser.find("#grading").text
    counts = [int(count) for count in re.findall(r"\d+", browser.find("#flow").text)]
    assert counts == [78, 1, 1, 1, 75, 25, 13, 7]
    methods = browser.find("#methods").text
    assert all(text in methods for text in (__version__, LAYER_MODEL["sha256"], "accepted 1 and rejected 1"))


def test_the_keyboard_searches_filters_sorts_and_opens_a_report(study, browser):
    (study.out / "moved/report.html").write_text("<title>Its report</title>")
    browser.open(study.out / "index.html")
    assert order(browser)[:3] == ["cut", "noise", "X"]
    browser.press(Keys.TAB, Keys.ENTER, Keys.TAB, "w3 v2 med")
    assert [name[:-3] for name in shown(browser)] == ["W3_V2_left_MED", "W3_V2_right_MED"]
    assert browser.find("#shown").text == "2 of 78 scans are shown."
    browser.press(*[Keys.BACKSPACE] * 9, Keys.TAB, Keys.DOWN)
    assert shown(browser) == ["cut", "noise", "shadowed", "seen"]
    browser.press("heavy")
    assert shown(browser) == ["shadowed"]
    browser.press(Keys.HOME, Keys.TAB, Keys.TAB, "Low")
    firsts = [row for row in study.rows("subjects") if row["visit_number"] == "1"]
    densities = {row["subject_key"]: float(row["density_percent"]) for row in firsts} | {"older": 12}
    assert order(browser) == [*sorted(densities, key=densities.get), "cut", "noise"]
    browser.find("#verdict").send_keys("Rej")
    assert shown(browser) == ["moved"]
    browser.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    assert browser.driver.title == "Its report"
    browser.driver.back()
    browser.driver.execute_async_script("setTimeout(arguments[0], 100)")
    assert shown(browser) == ["moved"]


@pytest.mark.parametrize("dark", [False, True])
def test_it_fits_a_phone_in_either_theme_and_shows_its_thumbnails(study, browser, dark):
    browser.open(study.out / "index.html", width=390, dark=dark)
    browser.run("document.querySelectorAll('.subject').forEach(each => each.style.contentVisibility = 'visible')")
    browser.run("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert (browser.overflows(), browser.split_words()) == (False, [])
    red = int(re.findall(r"\d+", browser.find("body").value_of_css_property("background-color"))[0])
    assert (red < 128) == dark
    width = (
        "const [image, done] = arguments; image.scrollIntoView(); image.decode().then(() => done(image.naturalWidth))"
    )
    assert browser.driver.execute_async_script(width, browser.find(".scan img")) == 300


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_it_prints_every_scan_whole_with_its_thumbnail(study, browser, paper):
    pages = list(browser.open(study.out / "index.html", dark=True).printed(paper))
    words = " ".join(page.get_textpage().get_text_bounded() for page in pages).split()
    for name, density in study.cells("cohort", "result", "density_percent"):
        assert name in words
        assert not density or f"{float(density):.1f}%" in words
    images = [each for page in pages for each in page.get_objects() if type(each).__name__ == "PdfImage"]
    assert (len(images), "Search" in words, len(pages) < 6) == (76, False, True)


def test_without_scripts_every_scan_is_shown(study, browser):
    browser.open(study.out / "index.html", scripts=False)
    assert (len(browser.find_all(".scan:not([hidden])")), browser.find("#controls").is_displayed()) == (78, False)


def test_the_users_text_stays_text(tmp_path, browser):
    study = Study(tmp_path)
    name = HOSTILE.replace("/", "")
    for index in range(3):
        for view in ("1", "2"):
            study.add(
                (f"{HOSTILE}{index}", HOSTILE, "left", HOSTILE + view),
                10 * index + int(view),
                name=f"{name}#{index}{view}",
                columns={f"grade {HOSTILE}": f"{HOSTILE}{index}"},
                verdict="accepted",
                reader=HOSTILE,
                reason=HOSTILE,
                warnings=[HOSTILE],
                flags=["input"],
                model={"version": HOSTILE, "sha256": HOSTILE},
            )
    study.fail(name, HOSTILE)
    study.run(skipped={tmp_path / name: HOSTILE})
    study.run(skipped={tmp_path / name: HOSTILE})
    browser.open(study.out / "index.html", width=390)
    assert (len(browser.find_all("script")), len(browser.find_all("img")), browser.overflows()) == (1, 6, False)
    assert browser.find("#grading h3").text == f"Density by grade {HOSTILE}"
    assert browser.run("return document.querySelector('.subject h3').textContent") == f"Subject {HOSTILE}0"
    browser.find("#search").send_keys(f"{HOSTILE}2")
    assert f"{name}#21" in shown(browser)
    assert not (study.out / "history").exists()
