"""Scenes of known shape, built with no network."""

import math
from dataclasses import dataclass, field, replace

import pytest
import torch

from camvig_core import CameraPath, DepthMap, Finish
from camvig_core.build.building import SceneBuilder
from camvig_core.build.photo import SourcePhoto
from camvig_core.build.shape import survey_of
from camvig_core.camera.segments import segments_of
from camvig_core.clip import Sketch
from camvig_core.depth_estimate import DepthEstimate
from camvig_core.image.raster import blur, centres
from camvig_core.models import inpainter
from camvig_core.progress import ignore

INPAINTER = inpainter.load()


@dataclass
class Studio:
    """Builds scenes with this motion and sketch, and keeps the later clips' prompts."""

    motion: torch.Tensor = field(default_factory=lambda: torch.zeros(16, 16, 2))
    sketch: Sketch | None = None
    prompts: list = field(default_factory=list)

    RED, GREEN, BLUE = torch.eye(3)
    FOV = math.degrees(2 * math.atan(0.5))  # the focal length is the width

    def move(self, name, amount=None, frames=2):
        return CameraPath.move(name, amount, frames, fov=self.FOV)

    def scene(self, photo, path=None, depth=None, **settings):
        """Flat, unless `depth` is a DepthMap or (h, w) distances."""
        depth = DepthMap(depth, metric=True) if isinstance(depth, torch.Tensor) else depth
        path, finish = path or self.move("still"), Finish(depth=depth, **settings)
        source = SourcePhoto.of(photo, finish.alpha)
        survey = survey_of(source, DepthEstimate(torch.ones(8, 8)), finish.building)
        segments = segments_of(path, source.aspect)
        builder = SceneBuilder(source, survey, path, segments, finish, ignore)
        builder.add_view(INPAINTER.inpaint, self.sketch)
        for _ in segments[1:]:
            self.prompts.append(builder.prompt())
            builder.add_view(INPAINTER.inpaint, self.sketch)
        tokens, native = torch.zeros(5, 16, 16, dtype=torch.long), torch.zeros(17, 128, 128, 3)
        return builder.scene(tokens, native, self.motion, torch.device("cpu"))

    def film(self, photo, path, depth=None, **settings):
        """(T, H, W, 3) frames in 0..1 and (T, H, W) masks."""
        video = self.scene(photo, path, depth, **settings).render(path, Finish(**settings))
        return video.frames, video.revealed

    @staticmethod
    def frames(shot, **changes):
        """(T, H, W, 4) in 0..255, with those changes to the renderer."""
        shot = replace(shot, renderer=replace(shot.renderer, **changes))
        return torch.stack([frame.drawn for frame in shot]).float()

    def square(self, side=100):
        """A red square at depth 1 before a blue wall at 4, which is the median."""
        photo, depth = self.BLUE.repeat(side, side, 1), torch.full((side, side), 4.0)
        middle = slice(3 * side // 10, 7 * side // 10)
        photo[middle, middle], depth[middle, middle] = self.RED, 1
        return photo, depth

    @staticmethod
    def dot(height, width, x, y, sigma=1.5):
        rows, columns = torch.arange(height)[:, None] + 0.5, torch.arange(width) + 0.5
        dot = torch.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))
        return dot[..., None].repeat(1, 1, 3)

    @staticmethod
    def centroid(weights):
        points = centres(weights.shape) * torch.tensor(weights.shape[::-1])[:, None, None]
        return ((points * weights).sum((1, 2)) / weights.sum()).tolist()


@pytest.fixture
def studio():
    return Studio()


@pytest.fixture(scope="session")
def texture():
    def make(height, width, grain=1.5):
        noise = torch.randn(height, width, 3, generator=torch.Generator().manual_seed(0))
        return ((0.5 + 0.5 * grain * blur(noise, grain)).clamp(0, 1) * 255).round() / 255

    return make


@pytest.fixture
def three_threads():
    """Lets steps run beside each other, however few cores there are."""
    if not torch.backends.openmp.is_available():
        pytest.skip("without OpenMP, steps run one after another")
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)
