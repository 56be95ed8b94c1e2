"""DICOM in and out. Only this package imports pydicom and highdicom, and others import it only to use it."""
