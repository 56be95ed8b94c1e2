"""Filling the report's template."""

from html import escape

from jinja2 import Environment, PackageLoader, StrictUndefined

from shadowlayer import __version__
from shadowlayer.layers.labels import FIBROGLANDULAR_COLOUR, Layer
from shadowlayer.layers.result import Result
from shadowlayer.report.figures import css_colour, map_figures, slice_figures


def render_report(result: Result) -> str:
    """One HTML page that needs no other file, no script and no network."""
    environment = Environment(
        loader=PackageLoader("shadowlayer.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"colour": css_colour, "figure": _figure}
    return environment.get_template("report.html").render(
        scan=result.scan,
        measured=result.measurements,
        model=result.model,
        slices=slice_figures(result),
        maps=map_figures(result),
        layers=list(Layer),
        gland_colour=FIBROGLANDULAR_COLOUR,
        version=__version__,
    )


def marked_stale(page: bytes, note: str) -> bytes:
    """An earlier report with `note` as a banner."""
    return page.replace(b"<main>", f'<main><p class="stale">{escape(note)}</p>'.encode(), 1)


def _figure(value: float | None, unit: str) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.1f}{unit}"
