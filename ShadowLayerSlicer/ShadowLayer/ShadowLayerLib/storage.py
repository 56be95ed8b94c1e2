"""Results as text, which is how a scene can hold them."""

import base64
import hashlib
import io

import numpy as np

from shadowlayer.errors import InputError
from shadowlayer.io.result_file import FORMAT_VERSION, correction_arrays, read_result, with_correction_arrays
from shadowlayer.layers.result import Result


def as_text(result_file: bytes) -> str:
    return base64.b64encode(result_file).decode()


def corrections_text(result: Result) -> str:
    """Apart from the large arrays and not compressed, since it is written at every click."""
    file = io.BytesIO()
    np.savez(file, format_version=FORMAT_VERSION, **correction_arrays(result))  # type: ignore[arg-type]
    return as_text(file.getvalue())


def result_from_text(result_text: str, corrections: str) -> Result:
    try:
        archive, arrays = (np.load(io.BytesIO(base64.b64decode(text))) for text in (result_text, corrections))
        if arrays["format_version"] > FORMAT_VERSION:
            raise InputError("this scene was saved with a later ShadowLayer; upgrade to edit its result")
        return with_correction_arrays(read_result(archive).automatic, arrays)
    except InputError:
        raise
    except Exception as error:  # Each of base64, zip, zlib and NumPy has errors of its own.
        raise InputError(
            "this scene's result is missing or damaged; it needs the two text files that were saved with it"
        ) from error


def corrections_digest(result: Result) -> str:
    corrections = result.corrections
    return hashlib.sha256(repr(corrections.pins).encode() + corrections.paint.runs.tobytes()).hexdigest()[:12]
