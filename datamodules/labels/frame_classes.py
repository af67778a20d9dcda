"""Labels that a dataset ships frame by frame."""

from dataclasses import dataclass

import numpy as np

from datamodules.catalog import NO_LABEL
from datamodules.errors import LabelError
from datamodules.timeline import Indices, Times


@dataclass(frozen=True, eq=False)
class FrameClasses:
    """Row i of ``classes`` belongs to frame i.

    Attributes:
        source: Where the labels come from, for messages.
        max_gap: How far the two counts may differ, as tools disagree about a video's last frames.
    """

    classes: Indices
    source: str
    max_gap: int

    def per_frame(self, times: Times) -> Indices:
        if abs(len(times) - len(self.classes)) > self.max_gap:
            raise LabelError(
                f"{self.source}: labels for {len(self.classes):,} frames, but the video has {len(times):,}. "
                "It is incomplete, or its frames were extracted at another rate."
            )
        labels = np.full(len(times), NO_LABEL, dtype=np.int64)
        labels[: len(self.classes)] = self.classes[: len(times)]
        return labels
