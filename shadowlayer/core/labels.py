"""The classes of a label map."""

from enum import IntEnum


class Layer(IntEnum):
    """Label values, from the skin down. 0 is "no tissue seen". Boundary k is the bottom of layer k."""

    FAT = 1
    PARENCHYMA = 2
    MUSCLE = 3
    CHEST_WALL = 4

    @property
    def key(self) -> str:
        """Its name in files and tables, such as `"chest_wall"`."""
        return self.name.lower()

    @property
    def title(self) -> str:
        """Its name for people."""
        return ("Subcutaneous fat", "Parenchyma", "Pectoral muscle", "Chest wall")[self - 1]

    @property
    def colour(self) -> tuple[int, int, int]:
        """RGB, from 0 to 255."""
        return ((240, 200, 60), (70, 190, 235), (235, 95, 80), (170, 150, 215))[self - 1]


BOUNDARIES = len(Layer) - 1
"""How many surfaces divide the layers."""

FIBROGLANDULAR_COLOUR = (60, 210, 140)
"""RGB, from 0 to 255."""

HALF = 128
"""A probability of one half, as `uint8`: from here up, a voxel is fibroglandular."""
