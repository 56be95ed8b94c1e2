"""Reading DICOM. pydicom is imported only when a DICOM file is met."""
