"""Finding a model bundle, and what it says of itself."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shadowlayer import __version__
from shadowlayer.errors import BundleError

ONNX_FILE = "models/model.onnx"
WEIGHTS_FILE = "models/model.pt"
METADATA_FILE = "configs/metadata.json"


@dataclass(frozen=True)
class ModelIdentity:
    """The bundle's version, and the SHA-256 of the weights file that was applied."""

    version: str
    sha256: str


def shipped_bundle() -> Path:
    """The bundle beside this package: `monai_bundle` in a checkout, `shadowlayer_bundle` once installed."""
    root = Path(__file__).resolve().parent.parent
    installed = root / "shadowlayer_bundle"
    return installed if installed.is_dir() else root / "monai_bundle"


def read_metadata(bundle: str | Path) -> dict[str, Any]:
    return json.loads(Path(bundle, METADATA_FILE).read_bytes())


def identify(bundle: str | Path, weights_file: str) -> ModelIdentity:
    """Check that this release can use the bundle, and name the model in it."""
    try:
        metadata = read_metadata(bundle)
        needed = metadata["required_packages_version"]["shadowlayer"]
        if _numbers(needed) > _numbers(__version__):
            raise BundleError(f"the bundle {bundle} needs ShadowLayer {needed} or later; this is {__version__}")
        return ModelIdentity(
            str(metadata["version"]), hashlib.sha256(Path(bundle, weights_file).read_bytes()).hexdigest()
        )
    except OSError as error:
        raise BundleError(f"{bundle} is not a trained bundle: cannot read {error.filename}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BundleError(f"{bundle} is not a ShadowLayer bundle: its {METADATA_FILE} is damaged or foreign") from error


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
