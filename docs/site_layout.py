"""A MkDocs hook that lays the site out as the repository is, so that one relative link works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
PUBLISHED = (
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "CITATION.cff",
    "LICENSE",
    "docs/**/*.md",
    "docs/*.jpg",
    "docs/*.png",
    "monai_bundle/configs/*",
    "monai_bundle/docs/*",
    "monai_bundle/recipe/**/*.md",
    "tests/released/README.md",
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Replace the content of `docs/` by the published files, each at its path from the repository's root.

    Args:
        files: What MkDocs found in `docs/` and in the theme.
        config: The site's settings.

    Returns:
        The files of the site.
    """
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT).as_posix() for pattern in PUBLISHED for path in sorted(ROOT.glob(pattern))]
    return Files([*of_theme, *(File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths)])
