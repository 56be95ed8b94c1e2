from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import shadowlayer
from browsing import HOSTILE
from helpers import write_image
from shadowlayer.cli.app import app

BLANK = (0, 7)
WORST = 12
SECOND = 4


def shadows(*arguments, status=0):
    done = CliRunner().invoke(app, ["shadows", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


@pytest.fixture(scope="module")
def shadowed(phantom):
    def frame(scan_lines):
        pixels = phantom.scan.voxels[35, :110, 12:122].copy()
        pixels[25:, 5 : 5 + scan_lines] //= 6
        return pixels

    return frame


@pytest.fixture(scope="module")
def clip(shadowed):
    frames = np.stack([shadowed({WORST: 55, WORST + 1: 42, SECOND: 28}.get(index, 0)) for index in range(16)])
    frames[BLANK, :] = 0
    return frames


@pytest.fixture(scope="module")
def estimate(network, tmp_path_factory):
    def of(frames):
        file = write_image(tmp_path_factory.mktemp("clip") / "clip.tif", frames)
        return shadowlayer.estimate_shadows(shadowlayer.read(file), bundle=network)

    return of


def test_empty_frames_change_no_figure(clip, estimate):
    measured = estimate(clip).measurements
    filled = estimate(np.delete(clip, BLANK, axis=0)).measurements
    assert tuple(frame.frame for frame in measured.frames if frame.is_empty) == BLANK
    assert measured.shadowed_percent == pytest.approx(filled.shadowed_percent, abs=0.3)


def test_the_report_names_the_worst_frame_and_ranks_the_rest(browser, clip, estimate, tmp_path):
    estimated = estimate(clip)
    page = replace(estimated, name=HOSTILE).save(tmp_path / "out") / "report.html"
    browser.open(page, width=390, dark=True)
    ranked = [int(cell.text) for cell in browser.find_all(".ranking td:nth-child(2)")]
    assert browser.find(".worst .headline").text == str(WORST)
    assert ranked[:3] == [WORST, WORST + 1, SECOND]
    assert not set(ranked) & set(BLANK)
    shown = [heading.text.split(":")[0] for heading in browser.find_all(".frame h2")]
    assert shown[:2] == [f"Rank 1, frame {WORST}", f"Rank 3, frame {SECOND}"]

    tallest = max((bar.rect for bar in browser.find_all(".chart rect")), key=lambda box: box["height"])
    (tick,) = (label.rect for label in browser.find_all(".ruler.across") if label.text == str(WORST))
    assert tick["x"] + tick["width"] / 2 == pytest.approx(tallest["x"] + tallest["width"] / 2, abs=1.5)
    assert browser.find("h1").text == HOSTILE
    assert (browser.overflows(), browser.split_words(), browser.overprinted_words()) == (False, [], [])
    browser.lay_out_for("A4")
    assert (browser.overflows(), browser.split_words(), browser.overprinted_words()) == (False, [], [])


def test_several_inputs_are_ranked_on_a_page_that_later_runs_renew(browser, shadowed, tmp_path):
    out = tmp_path / "out"
    odd = "<img src=x onerror=alert(1)> #50%_a"
    shadows(write_image(tmp_path / "first/some.png", shadowed(25)), "-o", out)
    assert list(out.glob("*.html")) == []
    write_image(tmp_path / "in/clear.png", shadowed(0))
    write_image(tmp_path / f"in/{odd}.png", shadowed(55))
    assert "shadows.html" in shadows(tmp_path / "in", "-o", out)
    browser.open(out / "shadows.html", width=390)
    assert [link.text for link in browser.find_all(".ranking a")] == [odd, "some", "clear"]
    assert (browser.overflows(), browser.overprinted_words()) == (False, [])
    browser.find(".ranking a").click()
    assert browser.find("h1").text == odd

    (tmp_path / "first/some.png").write_bytes(b"damaged")
    shadows(tmp_path / "first/some.png", "-o", out, status=1)
    browser.open(out / "shadows.html")
    assert [link.text for link in browser.find_all(".ranking a")] == [odd, "clear"]
    assert browser.find(".warning").text.endswith(": some")
    assert tmp_path.name not in (out / "shadows.html").read_text("utf-8")


def test_the_ranking_overwrites_nothing_of_the_users(shadowed, tmp_path):
    out = tmp_path / "out"
    for scan_lines in (0, 30):
        write_image(tmp_path / f"in/{scan_lines}.png", shadowed(scan_lines))
    (out / "shadows-2.html").mkdir(parents=True)
    theirs = [out / "shadows.html", out / "index.html"]
    for file in theirs:
        file.write_text("mine")
    for _ in range(2):
        assert "shadows-3.html" in shadows(tmp_path / "in", "-o", out, "--method", "geometric")
    assert [file.read_text() for file in theirs] == ["mine", "mine"]
    assert len(list(out.glob("*.html"))) == 4
