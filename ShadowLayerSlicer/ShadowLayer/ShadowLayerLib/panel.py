"""The module's panel."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import qt
from slicer.util import VTKObservationMixin

import slicer
from shadowlayer import ShadowLayerError
from shadowlayer.viewer_api import least_certain
from ShadowLayerLib import RESOURCES, drawings, findings, readout, shadow_nodes, views, wording
from ShadowLayerLib.logic import Listener, Options, ShadowLayerLogic
from ShadowLayerLib.nodes import source_of
from ShadowLayerLib.review import Review
from ShadowLayerLib.tool import CorrectionTool

_SETTLE_MS = 250
_BUNDLE_SETTING = "ShadowLayer/Bundle"
_FOLDER_SETTING = "ShadowLayer/Folder"
_DEPTH_AXES = (None, "+y", "-y", "+x", "-x", "+z", "-z")
_ERROR_STYLE = "color: #ffffff; background: #b3261e; padding: 6px; border-radius: 3px"


class Panel(Listener, VTKObservationMixin):
    """The widgets and the keys, and what each does.

    Args:
        logic: Does the work. The panel becomes its listener.
    """

    def __init__(self, logic: ShadowLayerLogic) -> None:
        VTKObservationMixin.__init__(self)
        self.logic = logic
        self.volume = None
        self._is_entered = False
        self.review: Review | None = None
        self.widget = slicer.util.loadUI(str(RESOURCES / "UI/ShadowLayer.ui"))
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.tool = CorrectionTool(partial(readout.show_figures, self.ui), self.told)
        self._boundary_buttons = (self.ui.boundary1Button, self.ui.boundary2Button, self.ui.boundary3Button)
        # What is slow to make waits until the clicks have paused.
        self._images_timer = _timer(self._show_images)
        self._findings_timer = _timer(lambda: readout.show_findings(self.ui, self.review))
        self._findings_watch = findings.FindingsWatch(lambda: self._findings_timer.start(0))
        self._active_volume_id = None
        logic.listener = self
        self.ui.bundleEdit.text = slicer.util.settingsValue(_BUNDLE_SETTING, "")
        self.ui.volumeSelector.setMRMLScene(slicer.mrmlScene)
        self._shortcuts = self._connect()
        self._observe()
        self._show_state()

    # What Slicer calls.

    def enter(self) -> None:
        """Switch the keys on, and take in any edits from Segment Editor."""
        self._is_entered = True
        for shortcut in self._shortcuts:
            shortcut.enabled = True
        with self.logic.reporting_errors():
            if not self.volume:
                self._follow_active_volume()
            if not self.volume:
                self.select(self.ui.volumeSelector.currentNode())
            if self.review and self.review.has_edits:
                with slicer.util.WaitCursor():
                    self.review.take_edits()

    def exit(self) -> None:
        """Switch the keys and the mouse tool off."""
        self._is_entered = False
        self.choose_boundary(0)
        for shortcut in self._shortcuts:
            shortcut.enabled = False

    def close(self) -> None:
        """Let go of the scene and the main window."""
        self.exit()
        self.logic.listener = Listener()
        for observer in (self, self._findings_watch):
            observer.removeObservers()
        for timer in (self._images_timer, self._findings_timer):
            timer.stop()
        for shortcut in self._shortcuts:
            shortcut.setParent(None)
        slicer.app.layoutManager().disconnect("layoutChanged(int)", self._on_layout)

    # What the logic calls.

    def changed(self, volume: Any) -> None:
        """Show the result and the buttons anew.

        Args:
            volume: The node whose result has changed, or None.
        """
        if volume and volume is self.volume:
            review = self.logic.loaded_review(volume)
            if review is not self.review:
                self.review = review
                self.choose_boundary(0)
            if not self.logic.job:
                self.told("")
            if review:
                views.show_segments(review, self._shown())
            self._images_timer.start(_SETTLE_MS)
            self._findings_timer.start(0)
        self._show_state()

    def progressed(self, step: str, done: float) -> None:
        """Move the progress bar.

        Args:
            step: The name to show on it.
            done: From 0 to 1.
        """
        self.ui.progressBar.format = f"{step}  %p%" if done else step
        self.ui.progressBar.value = round(100 * done)

    def finished(self, task: str, volume: Any) -> None:
        """Bring finished work into the views.

        Args:
            task: One of `tasks.TASKS`, or `"open"`.
            volume: The volume node.
        """
        if task == "open":
            self.select(volume)
        if volume is not self.volume:  # The person has gone on to another scan, which must stay as it is shown.
            views.show_volume(self.volume)
        elif task == "shadows":
            views.face_volume(volume)
            self.ui.shadowViewBox.currentIndex = 1
            shadow_nodes.show_shadows(volume, 1)
        elif task in ("parse", "open") and self.review:
            views.show_volume(volume)
            views.face_volume(volume)
            views.face_surfaces(self.review)

    def told(self, message: str, *, is_error: bool = False) -> None:
        """Show a message, and log it.

        Args:
            message: Whole sentences. An empty one clears the last.
            is_error: Whether to show it in red.
        """
        if message:
            super().told(message, is_error=is_error)
        self.ui.messageLabel.text = message
        self.ui.messageLabel.visible = bool(message)
        self.ui.messageLabel.setStyleSheet(_ERROR_STYLE if is_error else "")

    def failed(self, error: ShadowLayerError) -> None:
        """Show an error, and open the options if one of them would mend it.

        Args:
            error: What went wrong.
        """
        super().failed(error)
        if error.options:
            self.ui.optionsSection.collapsed = False

    # What the person does.

    def select(self, volume: Any) -> None:
        """Make a scan the one that the panel and the views show.

        Args:
            volume: Its volume node, any node that was made from that, or None.
        """
        volume = source_of(volume)
        if volume is not self.volume:
            self.choose_boundary(0)
            self.volume = volume
            self.review = None
            # These describe one file, and would silently give the next a wrong size.
            self.ui.spacingEdit.text = self.ui.reasonEdit.text = ""
            self.ui.scannerBox.currentIndex = self.ui.depthAxisBox.currentIndex = 0
            self.told("")
            views.show_volume(volume)
            with self.logic.reporting_errors(), slicer.util.WaitCursor(bool(volume)):
                if self.logic.loaded_review(volume):
                    self.changed(volume)
                self.logic.review_of(volume)
        if self.ui.volumeSelector.currentNode() is not volume:
            self.ui.volumeSelector.setCurrentNode(volume)
        self._show_state()

    def choose_boundary(self, boundary: int) -> None:
        """Start or stop correcting with the mouse.

        Args:
            boundary: 1, 2 or 3; or 0 to stop.
        """
        if boundary and self.review:
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
            self.ui.layersBox.checked = True
            self.tool.start(self.review, boundary)
        else:
            self.tool.stop()
        for number, button in enumerate(self._boundary_buttons, start=1):
            button.checked = number == self.tool.boundary

    def _cancel(self) -> None:
        self.logic.cancel()
        self.told("Cancelled.")

    def _toggle_boundary(self, boundary: int) -> None:
        self.choose_boundary(0 if boundary == self.tool.boundary else boundary)

    def _go_to_least_certain(self, review: Review) -> None:
        review.take_edits()
        place = least_certain(review.result, review.visited)
        if place is None:
            review.visited = []
            self.told("You have seen every place. The next press starts again.")
            return
        review.visited.append(place)
        colour = drawings.boundary_colour(place.boundary)
        drawings.draw_points(review.nodes, drawings.MARK_ROLE, review.placement, place.points_mm, colour)
        views.jump_to(review.placement.to_world(place.points_mm)[0])
        self.choose_boundary(place.boundary)
        title = wording.BOUNDARY_TITLES[place.boundary - 1].lower()
        self.told(f"Place {len(review.visited)}: check the {title} boundary at the cross.")

    def _edit_in_segment_editor(self, which: str, review: Review) -> None:
        review.redraw()
        self.ui.layersBox.checked = True
        if which == "fibroglandular":
            self.ui.fibroglandularBox.checked = True
        node = getattr(review.maps, which).node
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(node)
        editor.setSourceVolumeNode(review.volume)
        editor.setCurrentSegmentID(node.GetSegmentation().GetNthSegmentID(0))
        editor.setActiveEffectByName("Paint")

    def _mark_finding(self, review: Review) -> None:
        self.choose_boundary(0)
        findings.start_marking(review.volume)

    def _give_verdict(self, decision: str, review: Review) -> None:
        if review.has_edits:
            review.take_edits()
            self.told("Your edits have changed the figures. Look at them, and give your verdict again.")
            return
        words = {"reader": self.ui.readerEdit.text.strip(), "reason": self.ui.reasonEdit.text.strip()}
        review.annotate(lambda result: result.reviewed(decision, **words))
        self.ui.reasonEdit.text = ""

    def _in_folder(self, title: str, act: Callable[[Path], object]) -> None:
        start = slicer.util.settingsValue(_FOLDER_SETTING, "")
        if folder := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title, start):
            qt.QSettings().setValue(_FOLDER_SETTING, folder)
            act(Path(folder))

    def _options(self) -> Options:
        bundle = self.ui.bundleEdit.text.strip()
        qt.QSettings().setValue(_BUNDLE_SETTING, bundle)
        return Options(
            spacing=self.ui.spacingEdit.text.strip() or None,
            scanner="invenia" if self.ui.scannerBox.currentIndex else None,
            depth_axis=_DEPTH_AXES[self.ui.depthAxisBox.currentIndex],
            bundle=bundle or None,
        )

    def _shown(self) -> views.Shown:
        ui = self.ui
        boxes = (ui.layersBox, ui.fibroglandularBox, ui.surfacesBox, ui.slabBox)
        layers, fibroglandular, surfaces, slab = (box.checked for box in boxes)
        return views.Shown(layers, fibroglandular, surfaces, slab, views.OVERLAYS[ui.overlayBox.currentIndex])

    # Wiring.

    def _connect(self) -> list[Any]:
        """Returns the keyboard shortcuts."""
        ui = self.ui
        logic = self.logic

        def guarded(act: Callable[[], object]) -> Callable[..., None]:
            def slot(*_: Any) -> None:
                self.tool.drop_gesture()
                with logic.reporting_errors():
                    act()

            return slot

        def on_review(act: Callable[[Review], object]) -> Callable[[], object]:
            return lambda: self.review and act(self.review)

        def to_folder(title: str, act: Callable[[Review, Path], None]) -> Callable[[], object]:
            return on_review(lambda review: self._in_folder(title, partial(act, review)))

        def start(work: Callable[..., None], **extra: Any) -> None:
            self.told("")
            work(self.volume, self._options(), **extra)

        def export(review: Review, directory: Path) -> None:
            logic.export(review, directory, with_dicom=ui.dicomBox.checked)

        def toggle_labels() -> None:
            ui.layersBox.checked = ui.fibroglandularBox.checked = not ui.layersBox.checked

        undo, redo, next_place = map(on_review, (Review.undo, Review.redo, self._go_to_least_certain))
        boundaries = [partial(self._toggle_boundary, number) for number in (1, 2, 3)]
        clicks: list[tuple[Any, Callable[[], object]]] = [
            (ui.sampleButton, lambda: self.select(logic.load_sample())),
            (ui.parseButton, partial(start, logic.parse)),
            (ui.cancelButton, self._cancel),
            (
                ui.bundleButton,
                partial(self._in_folder, "A trained bundle", lambda path: ui.bundleEdit.setText(str(path))),
            ),
            *zip(self._boundary_buttons, boundaries, strict=True),
            (ui.acceptButton, on_review(Review.accept_offer)),
            (ui.declineButton, on_review(Review.decline_offer)),
            (ui.acceptedButton, on_review(partial(self._give_verdict, "accepted"))),
            (ui.rejectedButton, on_review(partial(self._give_verdict, "rejected"))),
            (ui.undoButton, undo),
            (ui.redoButton, redo),
            (ui.nextButton, next_place),
            (ui.clearButton, on_review(Review.clear_corrections)),
            (ui.takeEditsButton, on_review(Review.take_edits)),
            (ui.paintOutButton, on_review(partial(self._edit_in_segment_editor, "excluded"))),
            (ui.editLayersButton, on_review(partial(self._edit_in_segment_editor, "layers"))),
            (ui.editFibroglandularButton, on_review(partial(self._edit_in_segment_editor, "fibroglandular"))),
            (ui.markButton, on_review(self._mark_finding)),
            (ui.exportButton, to_folder("Export into", export)),
            (ui.trainingButton, to_folder("The folder of your training cases", logic.save_training_case)),
            (ui.openButton, partial(self._in_folder, "A result", lambda path: logic.open_result(path, self.volume))),
            (ui.shadowsButton, partial(start, logic.estimate_shadows)),
            (
                ui.exportShadowsButton,
                partial(self._in_folder, "Export into", lambda path: start(logic.estimate_shadows, export_to=path)),
            ),
        ]
        for button, act in clicks:
            button.connect("clicked()", guarded(act))
        for box in (ui.layersBox, ui.fibroglandularBox, ui.surfacesBox):
            box.connect("toggled(bool)", guarded(on_review(lambda review: views.show_segments(review, self._shown()))))
        ui.slabBox.connect("toggled(bool)", guarded(self._show_images))
        ui.overlayBox.connect("currentIndexChanged(int)", guarded(self._show_images))
        ui.shadowViewBox.connect("activated(int)", lambda choice: shadow_nodes.show_shadows(self.volume, choice))
        ui.patientEdit.connect("textEdited(QString)", lambda key: setattr(self.review, "patient", key.strip()))
        ui.volumeSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_selector)
        slicer.app.layoutManager().connect("layoutChanged(int)", self._on_layout)
        keys: list[tuple[str, Callable[[], object]]] = [
            *zip("123", boundaries, strict=True),
            ("Esc", partial(self.choose_boundary, 0)),
            ("Ctrl+Z", undo),
            ("Ctrl+Y", redo),
            ("Ctrl+Shift+Z", redo),
            ("N", next_place),
            ("H", toggle_labels),
        ]
        return [_shortcut(key, guarded(act)) for key, act in keys]

    def _observe(self) -> None:
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._on_close)
        self.addObserver(scene, scene.EndImportEvent, self._on_import)
        self.addObserver(slicer.app.applicationLogic().GetSelectionNode(), "ModifiedEvent", self._follow_active_volume)
        crosshair = scene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        self.addObserver(crosshair, crosshair.CursorPositionModifiedEvent, self._show_cursor)

    def _on_selector(self, volume: Any) -> None:
        if not slicer.mrmlScene.IsBatchProcessing() and (self._is_entered or self.review):
            self.select(volume)

    def _on_layout(self, *_: Any) -> None:
        self.choose_boundary(self.tool.boundary)

    def _on_close(self, *_: Any) -> None:
        self.choose_boundary(0)
        self.volume = self.review = self._active_volume_id = None
        self.ui.spacingEdit.text = ""
        self.told("")
        self._show_state()

    def _on_import(self, *_: Any) -> None:
        """Once the views have caught up with the scene."""
        qt.QTimer.singleShot(0, self._select_reopened)

    def _select_reopened(self) -> None:
        parsed = self.logic.parsed_volumes()
        shown = [
            source_of(widget.sliceLogic().GetBackgroundLayer().GetVolumeNode()) for widget in views.slice_widgets()
        ]
        if parsed:
            self.select(next((volume for volume in shown if volume), parsed[0]))

    def _follow_active_volume(self, *_: Any) -> None:
        """When a scan is loaded, the last one's layers and density must not stay on the screen over it."""
        active_id = slicer.app.applicationLogic().GetSelectionNode().GetActiveVolumeID()
        if active_id == self._active_volume_id or slicer.mrmlScene.IsBatchProcessing():
            return
        volume = slicer.mrmlScene.GetNodeByID(active_id) if active_id else None
        if volume and (self._is_entered or self.review):
            self._active_volume_id = active_id
            self.select(volume)

    # What the panel shows.

    def _show_state(self) -> None:
        ui = self.ui
        review = self.review
        is_idle = not self.logic.job
        ui.progressBar.visible = ui.cancelButton.visible = not is_idle
        for button in (ui.parseButton, ui.shadowsButton, ui.exportShadowsButton):
            button.enabled = is_idle and bool(self.volume)
        ui.parseButton.text = "Find layers again" if review else "Find layers"
        ui.resultFrame.visible = ui.correctSection.visible = ui.viewSection.visible = bool(review)
        ui.figuresSection.visible = ui.patientEdit.enabled = bool(review)
        ui.exportButton.enabled = ui.dicomBox.enabled = ui.trainingButton.enabled = is_idle and bool(review)
        ui.shadowViewBox.enabled = shadow_nodes.has_shadows(self.volume)
        ui.patientEdit.text = review.patient if review else ""
        if review:
            ui.undoButton.enabled = review.can_undo
            ui.redoButton.enabled = review.can_redo
            ui.clearButton.enabled = bool(review.result.corrections.by_person) or review.has_edits
            ui.takeEditsButton.visible = review.has_edits
            readout.show_offer(ui, review)
            ui.slabBox.enabled = ui.surfacesBox.enabled = not review.result.scan.is_2d
            readout.show_figures(ui, review)

    def _show_images(self) -> None:
        if self.review:
            views.show_images(self.review, self._shown())

    def _show_cursor(self, crosshair: Any, _event: Any) -> None:
        if self.review and self._is_entered:
            readout.show_cursor(self.ui, self.review, crosshair)


def _timer(act: Callable[[], None]) -> Any:
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.connect("timeout()", act)
    return timer


def _shortcut(key: str, act: Callable[[], None]) -> Any:
    shortcut = qt.QShortcut(slicer.util.mainWindow())
    shortcut.setKey(qt.QKeySequence(key))
    shortcut.enabled = False
    shortcut.connect("activated()", act)
    return shortcut
