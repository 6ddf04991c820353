import pytest
import torch

from camvig_core.clip import NativeClip
from camvig_core.finish import Finish, Finisher
from camvig_core.raster import blur


class Model:
    """Stands in for the pipeline's `generate`, and records what it was asked."""

    def __init__(self):
        self.calls = []
        self.flow = torch.zeros(17, 128, 128, 2)
        self.tint = torch.zeros(17, 16, 16, 3)

    def __call__(self, picture, path):
        self.calls.append((picture, path))
        return NativeClip(torch.zeros(17, 128, 128, 3), self.flow, self.tint)


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def finisher(model):
    def make(photo, path, nearness=None, **settings):
        nearness = torch.ones(32, 32) if nearness is None else nearness
        return Finisher(photo, path, nearness, model, Finish(**settings))

    return make


@pytest.fixture
def film(finisher):
    """(T, H, W, 3) frames in 0..1 and (T, H, W) masks."""

    def run(*args, **settings):
        frames = list(finisher(*args, **settings))
        pixels = torch.stack([frame.pixels for frame in frames]) / 255
        return pixels, torch.stack([frame.revealed for frame in frames])

    return run


@pytest.fixture
def texture():
    def make(height, width, grain=1.5):
        noise = torch.randn(height, width, 3, generator=torch.Generator().manual_seed(0))
        return ((0.5 + 0.5 * grain * blur(noise, grain)).clamp(0, 1) * 255).round() / 255

    return make
