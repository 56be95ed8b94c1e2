"""A result as two texts, which is how a scene can hold it.

The first is its result file in base64. The second is an `.npz` file of its corrections alone, also in base64. That one
is small, so it can be written at every click, and it overrules any corrections in the first.
"""

import base64
import io

import numpy as np

from shadowlayer.errors import InputError
from shadowlayer.io.result_file import (
    FORMAT_VERSION,
    correction_arrays,
    read_result,
    with_correction_arrays,
    write_result,
)
from shadowlayer.layers.result import Result


def pack_result(result: Result) -> str:
    """Write a whole result as text.

    Args:
        result: The parsed scan.

    Returns:
        The first text. It stays valid through all corrections of the same parse.
    """
    file = io.BytesIO()
    write_result(result, file)
    return base64.b64encode(file.getvalue()).decode()


def pack_corrections(result: Result) -> str:
    """Write a result's corrections, and the surfaces that came of them, as text.

    Args:
        result: The parsed scan, with or without corrections.

    Returns:
        The second text.
    """
    file = io.BytesIO()
    np.savez(file, format_version=FORMAT_VERSION, **correction_arrays(result))  # type: ignore[arg-type]
    return base64.b64encode(file.getvalue()).decode()


def unpack_result(result_text: str, corrections_text: str | None = None) -> Result:
    """Read a result back. Nothing is solved again, so it is exactly what was packed.

    Args:
        result_text: From `pack_result`.
        corrections_text: From `pack_corrections`. Without it, the result is as the first text holds it.

    Returns:
        The result.

    Raises:
        InputError: If a text is empty or damaged, or comes from a later release.
    """
    try:
        result = read_result(np.load(io.BytesIO(base64.b64decode(result_text))))
        if corrections_text is None:
            return result
        arrays = np.load(io.BytesIO(base64.b64decode(corrections_text)))
        if arrays["format_version"] > FORMAT_VERSION:
            raise InputError("this scene was saved with a later ShadowLayer; upgrade to edit its result")
        return with_correction_arrays(result.automatic, arrays)
    except InputError:
        raise
    except Exception as error:  # Each of base64, zip, zlib and NumPy has errors of its own.
        raise InputError(
            "this scene's result is missing or damaged; it needs the two text files that were saved with it"
        ) from error
