"""Choosing the loss weights on validation data: `python -m shadowlayer_monai.shadows.search --help`."""

import fire

from shadowlayer_monai.errors import report_in_one_line
from shadowlayer_monai.workflows.shadow_search import search

if __name__ == "__main__":
    report_in_one_line()
    fire.Fire(search)
