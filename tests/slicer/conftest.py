"""The panel and the views need GL libraries; the scene and the logic do not. CI sets SHADOWLAYER_REQUIRE_SLICER."""

import os
import sys
from pathlib import Path

import pytest

import shadowlayer
from helpers import write_scan

sys.path.insert(0, str(Path(__file__).parent))

from standin import application

_skipped_for = set()


def _need(*, with_window):
    if reason := application.missing_library(with_window=with_window):
        _skipped_for.add(reason)
        (pytest.fail if os.environ.get("SHADOWLAYER_REQUIRE_SLICER") else pytest.skip)(reason)


def pytest_terminal_summary(terminalreporter):
    for reason in _skipped_for:
        terminalreporter.write_line(f"Some tests of the Slicer module did not run: {reason}")


@pytest.fixture
def slicer(monkeypatch):
    """With an empty scene. Qt and VTK only print what goes wrong in a callback, so here that fails the test."""
    _need(with_window=False)
    application.start()
    import vtk

    import slicer

    raised, log = [], vtk.vtkStringOutputWindow()
    monkeypatch.setattr(sys, "excepthook", lambda _kind, error, _trace: raised.append(error))
    vtk.vtkOutputWindow.SetInstance(log)
    yield slicer
    slicer.mrmlScene.Clear()
    slicer.app.processEvents()
    if raised:
        raise raised[0]
    if log.GetOutput():
        pytest.fail(log.GetOutput())


@pytest.fixture
def hands(slicer):
    from standin import user

    return user


@pytest.fixture
def logic(slicer):
    """Its `listener.said` lists all that it told."""
    from ShadowLayerLib.logic import Listener, ShadowLayerLogic

    logic = ShadowLayerLogic()
    logic.listener = listener = Listener()
    listener.said = []
    listener.told = lambda message, is_error=False: message and listener.said.append(message)
    yield logic
    logic.close()


@pytest.fixture
def user(slicer, hands):
    _need(with_window=True)
    user = hands.User()
    yield user
    user.leave()


@pytest.fixture(scope="session")
def parsed_file(phantom, network, tmp_path_factory):
    """A scan's file, and the folder that the command line would make of it."""
    folder = tmp_path_factory.mktemp("parsed")
    file = write_scan(folder / "scan.nrrd", phantom.scan)
    return file, shadowlayer.parse(shadowlayer.read(file), bundle=network).save(folder / "result")


@pytest.fixture
def review(logic, hands, parsed_file):
    hands.load(parsed_file[0])
    return logic.open_result(parsed_file[1])


@pytest.fixture
def reviewer(user, hands, parsed_file):
    """A user who has a result before them."""
    hands.load(parsed_file[0])
    user.logic.open_result(parsed_file[1])
    return user
