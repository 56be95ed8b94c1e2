"""What all reports share: one HTML page that needs no other file, no script and no network."""

import base64
import io
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from shadowlayer.version import __version__


def render(template: str, **values: Any) -> str:
    """Fill in a page, with all text escaped.

    Args:
        template: The name of a file in `templates`.
        **values: Its variables.

    Returns:
        The HTML.
    """
    environment = Environment(
        loader=PackageLoader("shadowlayer.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"colour": css_colour, "figure": _figure}
    return environment.get_template(template).render(version=__version__, **values)


def density_text(density_percent: float | None, interval_percent: Sequence[float] | None) -> str:
    """Word a density for a line of text.

    Args:
        density_percent: The density, or None if it is withheld.
        interval_percent: Its interval's low and high end, if it has one.

    Returns:
        The words.

    Example:
        >>> density_text(31.24, (25.0, 38.5))
        '31.2% (25.0 to 38.5%)'
    """
    if density_percent is None:
        return "withheld"
    interval = f" ({interval_percent[0]:.1f} to {interval_percent[1]:.1f}%)" if interval_percent else ""
    return f"{density_percent:.1f}%{interval}"


def css_colour(colour: tuple[int, int, int]) -> str:
    """Write a colour for a style sheet.

    Args:
        colour: Red, green and blue, from 0 to 255.

    Returns:
        The colour as `#rrggbb`.
    """
    return f"#{bytes(colour).hex()}"


def data_url(image: Image.Image, file_format: str) -> str:
    """Embed an image in a page.

    Args:
        image: The image.
        file_format: `"PNG"` or `"JPEG"`.

    Returns:
        A `data:` URL.
    """
    buffer = io.BytesIO()
    image.save(buffer, file_format, quality=85)
    return f"data:image/{file_format.lower()};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _figure(value: float | None, unit: str) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.1f}{unit}"
