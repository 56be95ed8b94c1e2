"""What all reports share: one HTML page that needs no other file, no script and no network."""

import base64
import io
from html import escape
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from shadowlayer.version import __version__


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("shadowlayer.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"colour": css_colour, "figure": _figure}
    return environment.get_template(template).render(version=__version__, **values)


def marked_stale(page: bytes, note: str) -> bytes:
    """An earlier report with `note` as a banner."""
    return page.replace(b"<main>", f'<main><p class="stale">{escape(note)}</p>'.encode(), 1)


def css_colour(colour: tuple[int, int, int]) -> str:
    return f"#{bytes(colour).hex()}"


def data_url(image: Image.Image, file_format: str) -> str:
    buffer = io.BytesIO()
    image.save(buffer, file_format, quality=85)
    return f"data:image/{file_format.lower()};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _figure(value: float | None, unit: str) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.1f}{unit}"
