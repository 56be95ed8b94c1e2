"""Writing DICOM. highdicom is imported only for this export."""
