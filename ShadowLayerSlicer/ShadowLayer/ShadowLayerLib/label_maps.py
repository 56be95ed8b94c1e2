"""The three segmentations of a result: its layers, its fibroglandular tissue, and what is painted out."""

from collections.abc import Callable

from shadowlayer.core.segments import EXCLUDED_SEGMENT, FIBROGLANDULAR_SEGMENT, LAYER_SEGMENTS
from shadowlayer.corrections.edits import marks_margin
from shadowlayer.corrections.live_maps import LiveMaps
from shadowlayer.corrections.paint import Paint
from shadowlayer.layers.result import Result
from ShadowLayerLib.nodes import Nodes
from ShadowLayerLib.placement import Placement
from ShadowLayerLib.segment_maps import SegmentMap


class LabelMaps:
    """They are three nodes, since in one Segment Editor would erase the layers under whatever else is painted."""

    def __init__(self, nodes: Nodes, on_edit: Callable[[], None]) -> None:
        self.layers = SegmentMap(nodes, "layers", LAYER_SEGMENTS, on_edit, fill=0.1, outline=True)
        self.gland = SegmentMap(nodes, "fibroglandular", [FIBROGLANDULAR_SEGMENT], on_edit, fill=0.22, outline=False)
        self.excluded = SegmentMap(nodes, "painted out", [EXCLUDED_SEGMENT], on_edit, fill=0.3, outline=True)
        self.all = (self.layers, self.gland, self.excluded)
        self._live: LiveMaps | None = None
        self._exclusion = Paint()

    @property
    def are_edited(self) -> bool:
        return any(segments.is_edited and segments.node for segments in self.all)

    def recognise(self, result: Result, placement: Placement) -> None:
        """Keep the two large maps of a reopened scene if they show `result`: that spares reading and drawing them."""
        labels, gland = self.layers.plain_array(placement), self.gland.plain_array(placement)
        if labels is not None and gland is not None and (live := LiveMaps(result)).matches(labels, gland):
            self._live = live
            self.layers.watch()
            self.gland.watch()

    def draw(self, result: Result, placement: Placement, *, afresh: bool = False) -> None:
        are_intact = self.layers.is_intact(placement) and self.gland.is_intact(placement)
        if not afresh and are_intact and self._live and self._live.can_update(result):
            with self.layers.in_place(placement) as labels, self.gland.in_place(placement) as gland:
                self._live.update(result, labels, gland)
        else:
            self._live = LiveMaps(result)
            with self.layers.anew(placement) as labels, self.gland.anew(placement) as gland:
                self._live.fill(labels, gland)
        exclusion = result.corrections.paint.exclusion
        if afresh or self.excluded.is_edited or not self.excluded.node or exclusion != self._exclusion:
            self._exclusion = exclusion
            if exclusion:
                with self.excluded.anew(placement) as excluded:
                    excluded[...] = result.excluded_mask()
            else:
                self.excluded.empty(placement)

    def with_edits(self, result: Result, placement: Placement) -> tuple[Result, list[str]]:
        """The result with all that was edited since it was drawn, and what the person should hear about that."""
        makers = (result.labels, result.fibroglandular_mask, result.excluded_mask)
        edits = [
            segments.read(placement, make) if segments.is_edited and segments.node else None
            for segments, make in zip(self.all, makers, strict=True)
        ]
        labels, gland, excluded = (edit.labels if edit else None for edit in edits)
        notes = []
        for edit in edits:
            if edit and edit.added is not None:
                excluded = (result.excluded_mask() if excluded is None else excluded) | edit.added
                notes += [f'The segment "{name}" is now part of "Painted out".' for name in edit.added_names]
        if any(marks_margin(one, result.scan.geometry) for one in (labels, gland, excluded) if one is not None):
            notes.append("Paint on the margin around the scan was dropped, since there is no tissue there.")
        return result.painted(labels=labels, fibroglandular=gland, excluded=excluded), notes
