"""All that the module can do, without its panel."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic
from slicer.util import VTKObservationMixin

import slicer
from shadowlayer.core.file_names import RESULT_FILE
from shadowlayer.errors import InputError, ShadowLayerError
from shadowlayer.io.result_file import load_result
from shadowlayer.readers.names import is_dicom
from ShadowLayerLib import HOME, RESOURCES, opening, shadow_nodes
from ShadowLayerLib.job import Job
from ShadowLayerLib.node_facts import describe, fingerprint, grey_of, source_file, voxels_of
from ShadowLayerLib.nodes import own_nodes, source_of
from ShadowLayerLib.packages import ensure_packages
from ShadowLayerLib.review import RESULT_ROLE, Review, Step
from ShadowLayerLib.storage import as_text, corrections_text
from ShadowLayerLib.wording import as_sentence


@dataclass(frozen=True)
class Options:
    """As those of `shadowlayer parse`, with the volume's I, J and K for the file's x, y and z."""

    spacing: str | None = None
    scanner: str | None = None
    depth_axis: str | None = None
    bundle: str | None = None


class Listener:
    """Hears what the logic does. The panel is one; this one only writes to the log."""

    def changed(self, volume: Any) -> None:
        """A volume's result has changed, or, with None, whether work is running or what the scene holds."""

    def progressed(self, step: str, done: float) -> None: ...

    def finished(self, task: str, volume: Any) -> None: ...

    def told(self, message: str, *, is_error: bool = False) -> None:
        logging.log(logging.ERROR if is_error else logging.INFO, "ShadowLayer: %s", message)


class ShadowLayerLogic(ScriptedLoadableModuleLogic, VTKObservationMixin):
    """Long work returns at once and runs in a child process, one job at a time, while `job` is set."""

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        VTKObservationMixin.__init__(self)
        self.listener = Listener()
        self.job: Job | None = None
        self._jobs: list[Job] = []
        self._reviews: dict[Any, Review] = {}
        slicer.modules.terminologies.logic().LoadTerminologyFromFile(str(RESOURCES / "ShadowLayer.term.json"))
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.StartCloseEvent, self._forget_scene)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeRemovedEvent, self._forget_node)

    def close(self) -> None:
        self.removeObservers()
        self._forget_scene()
        for job in self._jobs:
            job.abandon()

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except ShadowLayerError as error:
            self.listener.told(as_sentence(str(error)), is_error=True)
        except MemoryError:
            self.listener.told("There is not enough memory. Close other scans or programs.", is_error=True)

    def load_sample(self) -> Any:
        file = HOME / "sample_data/simulated-breast/scan.nrrd"
        return slicer.modules.volumes.logic().AddArchetypeVolume(str(file), "Simulated breast", 0)

    def parsed_volumes(self) -> list[Any]:
        return [volume for node in own_nodes(RESULT_ROLE) if (volume := source_of(node)) is not node]

    def loaded_review(self, volume: Any) -> Review | None:
        return self._reviews.get(volume)

    def review_of(self, volume: Any) -> Review | None:
        """A volume's result, which is read from the scene if that was reopened."""
        if volume and volume not in self._reviews and (step := Review.stored_step(volume)):
            self._start_review(volume, step)
        return self._reviews.get(volume)

    def parse(self, volume: Any, options: Options) -> None:
        def done(folder: Path, outcome: dict[str, Any]) -> None:
            file = folder / RESULT_FILE
            self._take_parse(volume, Step(load_result(file), as_text(file.read_bytes()), outcome["is_flipped"], sent))

        review, sent = self._reviews.get(volume), fingerprint(volume)
        image = describe(volume, was_flipped=bool(review and review.step.is_flipped))
        self._run(volume, {"task": "parse", "image": image, **asdict(options)}, {"voxels": voxels_of(volume)}, done)

    def estimate_shadows(self, volume: Any, options: Options, *, export_to: Path | None = None) -> None:
        def done(folder: Path, outcome: dict[str, Any]) -> None:
            shadow_nodes.draw_shadows(volume, folder, outcome, is_clip=frames is not None)
            saved = f" Exported to {outcome['folder']}" if outcome["folder"] else ""
            self.listener.told(f"{outcome['shadowed_percent']:.1f}% of the image is in shadow.{saved}")

        frames = shadow_nodes.clip_frames(volume)
        request = {"task": "shadows", "image": describe(volume, is_clip=frames is not None), **asdict(options)}
        request["export_to"] = export_to and str(export_to)
        self._run(volume, request, {"voxels": voxels_of(volume) if frames is None else frames}, done)

    def export(self, review: Review, directory: Path, *, with_dicom: bool = False) -> None:
        """Write the files of `shadowlayer parse`, or of `parse --dicom`, into a folder of the scan's name."""
        review.take_edits()
        file = source_file(review.volume)
        if with_dicom and not (file and is_dicom(file)):
            raise InputError("DICOM can be exported only for a scan whose DICOM file is at hand; load it from DICOM")
        request = {"task": "export", "directory": str(directory), "known_corrections": review.known_corrections}
        request["dicom"] = str(file) if with_dicom else ""
        self._run(review.volume, request, _files_of(review), self._tell_folder)
        review.remember_corrections()

    def save_training_case(self, review: Review, directory: Path) -> None:
        review.take_edits()
        if opening.slice_order(review.result, review.volume) is not review.step.is_flipped:
            raise InputError(f"{review.volume.GetName()} has changed since its layers were found; find them again")
        voxels = grey_of(review.volume)
        request = {"task": "training_case", "directory": str(directory), "patient": review.patient or None}
        inputs: dict[str, Any] = {**_files_of(review), "voxels": voxels[::-1] if review.step.is_flipped else voxels}
        self._run(review.volume, request, inputs, self._tell_folder)

    def open_result(self, folder: Path, preferred: Any = None) -> Review:
        """Show a folder of `shadowlayer parse` on whichever loaded volume it was made from."""
        volume, step = opening.find_step(folder, preferred)
        review, is_new = self._adopt(volume, step)
        review.remember_corrections()
        opening.load_edited_maps(review, folder)
        self.listener.finished("open", volume)
        self.listener.told(f"Opened {folder}." + " Undo brings back the result that was there." * (not is_new))
        review.take_edits()
        return review

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()
            self.job = None
            self.listener.changed(None)

    def _run(
        self,
        volume: Any,
        request: Mapping[str, Any],
        inputs: Mapping[str, np.ndarray | str],
        on_done: Callable[[Path, dict[str, Any]], None],
    ) -> None:
        def done(folder: Path, outcome: dict[str, Any]) -> None:
            with self._ending_job():
                if not slicer.mrmlScene.IsNodePresent(volume) and "image" in request:
                    raise InputError("the scan was deleted while the work was running")
                on_done(folder, outcome)
                self.listener.finished(request["task"], volume)

        def failed(message: str) -> None:
            with self._ending_job():
                raise ShadowLayerError(message)

        if self.job:
            raise ShadowLayerError("other work is still running; wait for it or cancel it")
        ensure_packages()
        self.job = Job(request, inputs, progress=self.listener.progressed, done=done, failed=failed)
        self._jobs = [*(job for job in self._jobs if not job.is_over), self.job]
        self.listener.progressed("Starting", 0.0)
        self.listener.changed(None)

    @contextmanager
    def _ending_job(self) -> Iterator[None]:
        self.job = None
        try:
            with self.reporting_errors():
                yield
        finally:
            self.listener.changed(None)

    def _take_parse(self, volume: Any, step: Step) -> None:
        """Corrections are carried only now, since the person may have gone on correcting meanwhile."""
        note, earlier = "", self._usable_review(volume)
        if earlier:
            earlier.take_edits()
        if earlier and earlier.result.corrections:
            try:
                step = replace(step, result=step.result.with_corrections_of(earlier.result))
                note = "Your corrections were kept."
            except InputError:
                note = "Your corrections do not fit this reading of the image. Undo brings back the result with them."
        self._adopt(volume, step)
        self.listener.told(note)

    def _adopt(self, volume: Any, step: Step) -> tuple[Review, bool]:
        if review := self._usable_review(volume):
            review.take_edits()
            review.go_to(step)
            return review, False
        opening.set_aside(volume)
        return self._start_review(volume, step), True

    def _usable_review(self, volume: Any) -> Review | None:
        """None also where the volume no longer fits its result, or the scene has lost that."""
        try:
            review = self.review_of(volume)
        except InputError:
            return None
        if review and not review.placement.fits(volume):
            self._reviews.pop(volume).close()
            return None
        return review

    def _start_review(self, volume: Any, step: Step) -> Review:
        def on_change(note: str) -> None:
            self.listener.changed(volume)
            if note:
                self.listener.told(note)

        review = self._reviews[volume] = Review(volume, step, on_change)
        review.start()
        return review

    def _tell_folder(self, _: Path, outcome: dict[str, Any]) -> None:
        self.listener.told(f"Saved in {outcome['folder']}")

    def _forget_scene(self, *_: Any) -> None:
        reviews, self._reviews = self._reviews, {}
        for review in reviews.values():
            review.close()
        self.cancel()

    def _forget_node(self, *_: Any) -> None:
        """Deleting a volume or its result ends the review."""
        for volume, review in list(self._reviews.items()):
            if not (slicer.mrmlScene.IsNodePresent(volume) and review.nodes.find(RESULT_ROLE)):
                self._reviews.pop(volume).close()
                self.listener.changed(volume)


def _files_of(review: Review) -> dict[str, str]:
    return {"result.txt": review.step.text, "corrections.txt": corrections_text(review.result)}
