"""What a file says of how its scan was taken."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Acquisition:
    """The probe, the subject and the view of a scan.

    It is stored with every result, so each field is plain JSON and has a default. What comes from a header identifies
    nobody. The user's table may put its own words in the place of the subject, the study, the side and the view.

    Attributes:
        probe_radius_mm: Of a concave probe, whose scan lines converge with depth. None for a flat one.
        subject_key: A pseudonym that the scans of one person share.
        study_key: A pseudonym that the scans of one visit share.
        side: `"left"` or `"right"`.
        view: Where the probe lay, such as `"AP"`, `"MED"` or `"LAT"`, or any text from the user's table.
        not_breast: Why this does not look like breast ultrasound, as a clause. It withholds all figures.
        is_oriented: Whether the direction of the file's grid is the patient's own, and no placeholder.
    """

    probe_radius_mm: float | None = None
    subject_key: str | None = None
    study_key: str | None = None
    side: str | None = None
    view: str | None = None
    not_breast: str | None = None
    is_oriented: bool = False
