"""A scene whose true pictures and depth are known: a card at z = 2 before a wall at z = 4."""

import cv2
import numpy as np
import pytest

from camvig_core.camera.formats import Lens, PosedView
from camvig_trainer.scenes.base import View
from camvig_trainer.scenes.capture import CaptureSource
from camvig_trainer.scenes.field.fit import FitSettings
from camvig_trainer.scenes.photograph import photograph, ring_of_cameras


class CardAndWall:
    texture = cv2.resize(
        np.random.default_rng(0).random((48, 48, 3), np.float32), (512, 512), interpolation=2
    ).clip(0, 1)
    cameras = ring_of_cameras(np.eye(4), 3, 12)

    def render(self, world_from_camera, focal, size, time=0.0):
        slopes = ((np.indices((size, size))[::-1].transpose(1, 2, 0) + 0.5) / size - 0.5) / focal
        rays = np.dstack([slopes, np.ones((size, size))]) @ world_from_camera[:3, :3].T
        eye, depth = world_from_camera[:3, 3], np.full((size, size), np.inf)
        for z, half in ((4, 50), (2, 0.5)):
            along = (z - eye[2]) / (rays[..., 2] + 1e-12)
            hit = (along > 0) & (np.abs(eye[:2] + rays[..., :2] * along[..., None]) < half).all(2)
            depth = np.where(hit, np.minimum(along, depth), depth)
        points = eye + rays * depth.clip(max=1e3)[..., None]
        at = (points[..., :2] * 140 / points[..., 2:].clip(1) + 256).astype(np.float32)
        rgb = cv2.remap(self.texture, at[..., 0], at[..., 1], cv2.INTER_LINEAR)
        return View(rgb, depth.astype(np.float32))

    def render_all(self, cameras, focal, size):
        return [self.render(*each, size) for each in zip(cameras, focal, strict=True)]

    def views(self):
        return [PosedView("", camera, Lens(10, 10, 8, 8, 5, 5)) for camera in self.cameras]


@pytest.fixture(scope="session")
def truth():
    return CardAndWall()


@pytest.fixture(scope="session")
def capture(truth, tmp_path_factory):
    folder = tmp_path_factory.mktemp("capture") / "card and wall"
    photograph(truth, truth.cameras, folder, 96)
    return folder


@pytest.fixture(scope="session")
def fitted(capture, tmp_path_factory):
    """The source, and the folder that holds its field."""
    folder = tmp_path_factory.mktemp("fitted")
    source = CaptureSource(path=str(capture), clips=1, held_out=1, fit=FitSettings(140, 768, 56))
    source.reconstruct(folder, 0)
    return source, folder
