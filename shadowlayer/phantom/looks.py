"""The families of appearance that a phantom may have. They share their anatomy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Look:
    """Shifts from the plain look, whose own levels vary from seed to seed.

    Attributes:
        fascia_db, boundary_db: Of the lines in the fat that are no boundary, and of the line that is the first one.
        beam_scale: The width of the point-spread function.
        is_filtered: Whether the scanner smooths speckle, sharpens edges, joins focal zones and bends its grey scale.
    """

    gland_db: float = 0
    muscle_db: float = 0
    fascia_db: float = 0
    boundary_db: float = 0
    haze_db: float = 0
    beam_scale: float = 1
    is_filtered: bool = False


LOOKS = {
    "plain": Look(),
    "faint": Look(gland_db=-2.5, muscle_db=4, fascia_db=4, boundary_db=-4, haze_db=1),
    # Keep this one out of training, so that it can stand in for another maker's scanner.
    "filtered": Look(
        gland_db=-3, muscle_db=7, fascia_db=7, boundary_db=-6, haze_db=4, beam_scale=1.9, is_filtered=True
    ),
}
