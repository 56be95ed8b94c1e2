"""The name, the colour and the SNOMED CT code of each segment, in files and in 3D Slicer alike."""

from dataclasses import dataclass
from typing import NamedTuple

from shadowlayer.core.labels import FIBROGLANDULAR_COLOUR, Layer

TERMINOLOGY = "Segmentation category and type - ShadowLayer"
"""The name of the list that the Slicer module ships, since Slicer's own lack most of these codes."""


class Code(NamedTuple):
    """A SNOMED CT concept.

    Attributes:
        value: Its identifier.
        meaning: Its name.
    """

    value: str
    meaning: str


TISSUE = Code("85756007", "Tissue")
ANATOMY = Code("123037004", "Anatomical Structure")
ALTERED = Code("49755003", "Morphologically Altered Structure")


@dataclass(frozen=True)
class Segment:
    """One label of a segmentation.

    Attributes:
        key: Its identifier in files.
        title: Its name for people.
        colour: RGB, from 0 to 255.
        category: DICOM's Segmented Property Category.
        type: DICOM's Segmented Property Type.
    """

    key: str
    title: str
    colour: tuple[int, int, int]
    category: Code
    type: Code

    @property
    def terminology_entry(self) -> str:
        """As Slicer writes one: list, category, type and modifier, then the list, code and modifier of a region."""
        category, kind = (f"SCT^{code.value}^{code.meaning}" for code in (self.category, self.type))
        return f"{TERMINOLOGY}~{category}~{kind}~^^~Anatomic codes - DICOM master list~^^~^^"


_LAYER_CODES = (
    (TISSUE, Code("67769002", "Subcutaneous fatty tissue")),
    (ANATOMY, Code("279009002", "Glandular structure of breast")),
    (ANATOMY, Code("60005003", "Pectoralis major muscle")),
    (ANATOMY, Code("78904004", "Chest wall")),
)
LAYER_SEGMENTS = tuple(Segment(layer.key, layer.title, layer.colour, *_LAYER_CODES[layer - 1]) for layer in Layer)
FIBROGLANDULAR_SEGMENT = Segment(
    "fibroglandular",
    "Fibroglandular tissue",
    FIBROGLANDULAR_COLOUR,
    TISSUE,
    Code("1342375003", "Breast fibroglandular tissue"),
)
EXCLUDED_SEGMENT = Segment("excluded", "Painted out", (255, 80, 220), ALTERED, ALTERED)
