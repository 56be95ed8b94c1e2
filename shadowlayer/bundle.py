"""Finding a model bundle, and what it says of itself."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from packaging.version import Version

from shadowlayer.errors import BundleError
from shadowlayer.version import __version__

METADATA_FILE = "configs/metadata.json"


@dataclass(frozen=True)
class ModelKind:
    """Where a bundle keeps one of its networks, and the ONNX signatures that the network may have.

    A signature is a name and a version for the meaning of a network's input and output. The ONNX file states its own.

    Attributes:
        folder: The network's folder within a bundle.
        signature: The first version of the signature.
        later_signatures: The further versions that this release can apply.
    """

    folder: str
    signature: str
    later_signatures: tuple[str, ...] = ()

    INPUT: ClassVar[str] = "image"
    OUTPUT: ClassVar[str] = "pred"
    OPSET: ClassVar[int] = 20
    SIGNATURE_KEY: ClassVar[str] = "shadowlayer_signature"
    SOURCE_KEY: ClassVar[str] = "shadowlayer_source_sha256"

    @property
    def signatures(self) -> tuple[str, ...]:
        """Every signature that this release can apply, oldest first."""
        return (self.signature, *self.later_signatures)

    @property
    def onnx_file(self) -> str:
        """The path within a bundle of the network that ONNX Runtime applies."""
        return f"{self.folder}/model.onnx"

    @property
    def quantised_file(self) -> str:
        """The path within a bundle of an 8-bit copy of `onnx_file`. A bundle need not have one."""
        return f"{self.folder}/model.int8.onnx"

    @property
    def weights_file(self) -> str:
        """The path within a bundle of the torch weights."""
        return f"{self.folder}/model.pt"

    @property
    def record_file(self) -> str:
        """The path within a bundle of the file that says which network the weights belong to."""
        return f"{self.folder}/model.json"


LAYERS = ModelKind("models", "layers/1", ("layers/2",))
"""The network that finds the layers and the fibroglandular tissue."""

# In a subfolder, because MONAI Label offers every models/*.pt as weights for the main network.
SHADOWS = ModelKind("models/shadows", "shadows/1")
"""The network that estimates acoustic shadows."""

SCREENING = ModelKind("models/screening", "screening/1")
"""The network that says what an image shows. It always comes from the shipped bundle, whichever parses the scan."""


@dataclass(frozen=True)
class ModelIdentity:
    """Which model made a result.

    Attributes:
        version: The bundle's version.
        sha256: The hexadecimal digest of the weights file that was applied.
    """

    version: str
    sha256: str


def shipped_bundle() -> Path:
    """Find the bundle that came with this package.

    Returns:
        The folder `monai_bundle` in a checkout, or `shadowlayer_bundle` once installed.

    Example:
        >>> (shipped_bundle() / LAYERS.onnx_file).is_file()
        True
    """
    root = Path(__file__).resolve().parent.parent
    installed = root / "shadowlayer_bundle"
    return installed if installed.is_dir() else root / "monai_bundle"


def read_metadata(bundle: str | Path) -> dict[str, Any]:
    """Read what a bundle says of itself.

    Args:
        bundle: The bundle's folder.

    Returns:
        The content of its `configs/metadata.json`.
    """
    return json.loads(Path(bundle, METADATA_FILE).read_bytes())


def identify(bundle: str | Path, weights_file: str) -> ModelIdentity:
    """Check that this release can use a bundle, and name one of its models.

    Args:
        bundle: The bundle's folder.
        weights_file: The model's path within it, such as `LAYERS.onnx_file`.

    Returns:
        The bundle's version and the file's digest.

    Raises:
        BundleError: The folder is no trained bundle, or the bundle needs a later release.
    """
    try:
        metadata = read_metadata(bundle)
        needed = metadata["required_packages_version"]["shadowlayer"]
        if _release(needed) > _release(__version__):
            raise BundleError(f"the bundle {bundle} needs ShadowLayer {needed} or later; this is {__version__}")
        digest = hashlib.sha256(Path(bundle, weights_file).read_bytes()).hexdigest()
        return ModelIdentity(str(metadata["version"]), digest)
    except OSError as error:
        raise BundleError(f"{bundle} is not a trained bundle: cannot read {error.filename}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{bundle} is not a ShadowLayer bundle: its {METADATA_FILE} is damaged or foreign") from error


def _release(version: str) -> Version:
    """Drop any suffix, so that the candidate 0.5.0rc1 can apply the bundle that ships with 0.5.0."""
    return Version(Version(version).base_version)
