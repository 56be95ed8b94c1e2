"""Pack the Slicer module with all that it needs of this repository, as a zip file to hand to its users."""

import argparse
import shutil
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MODULE = ROOT / "ShadowLayerSlicer/ShadowLayer"
_CARRIED = (
    "LICENSE",
    "shadowlayer/**/*",
    "monai_bundle/configs/metadata.json",
    "monai_bundle/docs/model_card.md",
    "monai_bundle/docs/data_license.txt",
    "monai_bundle/models/**/*.onnx",
    "sample_data/simulated-breast/scan.nrrd",
    "sample_data/simulated-breast/truth.json",
)


def files_of(folder: Path, *patterns: str) -> list[Path]:
    """List the files in a folder, without Python's caches.

    Args:
        folder: Where to look.
        patterns: Glob patterns.

    Returns:
        Their paths, relative to `folder`.
    """
    files = [file for pattern in patterns for file in sorted(folder.glob(pattern)) if file.is_file()]
    return [file.relative_to(folder) for file in files if "__pycache__" not in file.parts]


def main() -> None:
    """Write the zip file, or copy what it carries."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist/ShadowLayer-Slicer.zip")
    parser.add_argument("--carry", type=Path, metavar="DIR", help="only copy the package, models and sample, for CMake")
    options = parser.parse_args()
    carried = files_of(ROOT, *_CARRIED)
    if options.carry:
        for file in carried:
            (options.carry / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / file, options.carry / file)
        return
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(options.output, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files_of(MODULE, "**/*.py", "Resources/**/*"):
            archive.write(MODULE / file, Path(MODULE.name, file))
        for file in carried:
            archive.write(ROOT / file, Path(MODULE.name, "ShadowLayerLib/carried", file))
    print(options.output)


if __name__ == "__main__":
    main()
