"""Finding a model bundle, and what it says of itself."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from shadowlayer.errors import BundleError
from shadowlayer.version import __version__

METADATA_FILE = "configs/metadata.json"


@dataclass(frozen=True)
class ModelKind:
    """Where a bundle keeps one of its networks, and the versioned ONNX signature that the network must have."""

    folder: str
    signature: str

    INPUT: ClassVar[str] = "image"
    OUTPUT: ClassVar[str] = "pred"
    OPSET: ClassVar[int] = 18
    SIGNATURE_KEY: ClassVar[str] = "shadowlayer_signature"

    @property
    def onnx_file(self) -> str:
        return f"{self.folder}/model.onnx"

    @property
    def weights_file(self) -> str:
        return f"{self.folder}/model.pt"

    @property
    def record_file(self) -> str:
        """Says which network the weights belong to."""
        return f"{self.folder}/model.json"


LAYERS = ModelKind("models", "layers/1")
# In a subfolder, because MONAI Label offers every models/*.pt as weights for the main network.
SHADOWS = ModelKind("models/shadows", "shadows/1")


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
