"""The code of the ShadowLayer module. Importing it makes the `shadowlayer` package beside it importable."""

import sys
from pathlib import Path

_HERE = Path(__file__).resolve().parent

RESOURCES = _HERE.parent / "Resources"
HOME = _HERE / "carried" if (_HERE / "carried").is_dir() else _HERE.parents[2]
"""Holds the package, the models and the sample: a folder of a built extension, or else the clone."""

if str(HOME) not in sys.path:
    sys.path.insert(0, str(HOME))
