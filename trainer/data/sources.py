"""The kinds of `[[data]]` table that a recipe may have."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ..scenes.capture import CaptureSource
from ..scenes.nerfstudio import NerfstudioSource
from ..scenes.rendered.source import RenderedSource, RenderedStillSource
from ..scenes.splats.source import SplatSource
from .pans import PanSource
from .photos import PhotoSource
from .shards import TrainingData
from .videos import VideoSource
from .whole_photos import WholePhotoSource


class Source(Protocol):
    """A frozen dataclass whose fields, all with defaults, are the table's keys."""

    def check(self) -> None:
        """Quickly refuse bad input, by name. Every source is checked before any is built."""

    def inputs(self) -> Sequence[Path | bytes]:
        """Return the files and cameras that determine the clips, so that edits are noticed."""

    def build(self, folder: Path, seed: int) -> TrainingData:
        """Make the clips that `folder` lacks. It belongs to one source with one set of keys."""


SOURCES: dict[str, type[Source]] = {
    "rendered": RenderedSource,
    "capture": CaptureSource,
    "splat": SplatSource,
    "nerfstudio": NerfstudioSource,
    "video": VideoSource,
    "stills": RenderedStillSource,
    "photos": PhotoSource,
    "pans": PanSource,
    "whole_photos": WholePhotoSource,
}
