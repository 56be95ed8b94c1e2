"""The three segmentations of a result: its layers, its fibroglandular tissue, and what is painted out."""

from collections.abc import Callable

import numpy as np

from shadowlayer.corrections.live_maps import LiveMaps
from shadowlayer.layers.result import Result
from shadowlayer.layers.segments import EXCLUDED_SEGMENT, FIBROGLANDULAR_SEGMENT, LAYER_SEGMENTS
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

    @property
    def are_edited(self) -> bool:
        return any(segments.is_edited and segments.node for segments in self.all)

    def draw(self, result: Result, placement: Placement, *, afresh: bool = False) -> None:
        are_intact = self.layers.is_intact(placement) and self.gland.is_intact(placement)
        is_excluded_intact = self.excluded.node and not self.excluded.is_edited
        if not afresh and are_intact and is_excluded_intact and self._live and self._live.can_update(result):
            with self.layers.in_place(placement) as labels, self.gland.in_place(placement) as gland:
                self._live.update(result, labels, gland)
            return
        self.layers.write(result.labels(), placement)
        self.gland.write(result.fibroglandular_mask(), placement)
        self.excluded.write(result.excluded_mask() if result.corrections.paint.exclusion else None, placement)
        self._live = LiveMaps(result)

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
        beam_view = result.scan.geometry.beam_view
        maps = [edited for edited in (labels, gland, excluded) if edited is not None]
        if any(
            beam_view(one).size < one.size and np.count_nonzero(beam_view(one)) < np.count_nonzero(one) for one in maps
        ):
            notes.append("Paint on the margin around the scan was dropped, since there is no tissue there.")
        return result.painted(labels=labels, fibroglandular=gland, excluded=excluded), notes
