"""The examples in the docstrings of both packages run, and print what they show."""

import doctest
from importlib import import_module

import numpy as np
import pytest

import shadowlayer
from helpers import ROOT, write_scan

MODULES = [
    ".".join(file.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
    for package in (ROOT / "shadowlayer", ROOT / "monai_bundle/shadowlayer_monai")
    for file in sorted(package.rglob("*.py"))
    if b">>> " in file.read_bytes()
]


@pytest.mark.parametrize("name", MODULES)
def test_examples_print_what_they_show(name, phantom, result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scan(tmp_path / "scan.nrrd", phantom.scan)
    module = import_module(name)
    ready = {"np": np, "shadowlayer": shadowlayer, "scan": phantom.scan, "result": result}
    outcome = doctest.testmod(
        module, globs=ready | vars(module), optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE, verbose=False
    )
    assert outcome.attempted
    assert not outcome.failed
