"""Cross-validation by patient: `python -m shadowlayer_monai.crossvalidation --help`."""

import fire

from shadowlayer_monai.errors import report_in_one_line
from shadowlayer_monai.workflows.crossvalidation import cross_validate

if __name__ == "__main__":
    report_in_one_line()
    fire.Fire(cross_validate)
