import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from shadowlayer.report.layers import render_report, slice_figures


def elements(page):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_density_comes_first_and_nothing_is_linked(result):
    page = render_report(result)
    links = [value for _, attributes in elements(page) for name, value in attributes.items() if name in ("href", "src")]
    assert page.index(f"{result.measurements.density_percent:.1f}%") < page.index("<svg")
    assert len(links) == 6 * 2 + 6
    assert all(link.startswith("data:image/") for link in links)
    assert "not a medical device" in page


def test_a_files_name_stays_text(result):
    page = render_report(replace(result, scan=replace(result.scan, name="</title><script>{{ 7*7 }}</script>")))
    assert "script" not in [tag for tag, _ in elements(page)]
    assert "&lt;script&gt;{{ 7*7 }}" in page


def test_withheld_density_is_said_with_its_reason(result):
    page = render_report(replace(result, measured_lines=np.zeros_like(result.measured_lines)))
    assert "Withheld" in page
    assert "Density is withheld: " in page


def test_lines_are_drawn_where_the_label_map_has_them(phantom, result):
    sweep_mm, row_mm, lateral_mm = phantom.scan.spacing_mm
    second_mm = (result.labels() > 2).argmax(axis=1) * row_mm
    for figure in slice_figures(result):
        along, depth = np.array(re.findall(r"([\d.]+) ([\d.]+)", figure.lines[1][1]), float).T
        across = np.full_like(along, figure.across_mm)
        y, x = (across, along) if figure.view == "Axial" else (along, across)
        frame, column = ((at / step - 0.01).astype(int) for at, step in ((y, sweep_mm), (x, lateral_mm)))
        assert np.median(np.abs(second_mm[frame, column] - depth)) == pytest.approx(0, abs=0.15)
