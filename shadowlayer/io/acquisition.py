"""What a file says of how its scan was taken."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Acquisition:
    """It is stored with every result, so each field is plain JSON, has a default, and identifies nobody.

    Attributes:
        probe_radius_mm: Of a concave probe, whose beams draw together with depth. None for a flat one.
    """

    probe_radius_mm: float | None = None
