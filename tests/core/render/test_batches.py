"""The path that a GPU takes, run on the CPU."""

from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from camvig_core import Finish, Look
from camvig_core.progress import ignore
from camvig_core.render import drawing as drawing_module
from camvig_core.render import renderer


@pytest.fixture
def scene(studio, texture):
    photo, depth = studio.square(120)
    depth = depth.clamp(min=2)
    depth[50:70, 20:60] = 1.5
    return studio.scene(0.6 * photo + 0.4 * texture(120, 120), depth=depth)


@pytest.mark.parametrize("name", ["left", "forward", "orbit_up", "zoom_out"])
def test_opencv_and_torch_draw_the_same_frames(studio, scene, name):
    shot = scene.shoot(studio.move(name, frames=3), Finish((300, 200)))
    difference = (studio.frames(shot) - studio.frames(shot, opencv=False)).abs()
    # OpenCV 4 rounds positions to 1/32 of a pixel.
    assert difference.mean() < 0.2 and (difference > 6).float().mean() < 1e-4


def test_batches_and_chunks_change_nothing_on_a_cpu(studio, scene, monkeypatch):
    shot, found = scene.shoot(studio.move("right", 0.1, 4), Finish((301, 199))), []
    for frames, chunk in (1, 10**7), (3, 20_000):
        monkeypatch.setattr(drawing_module, "_CHUNK_PIXELS", chunk)
        frame, wanted = (199, 301), {"disparity": True, "coverage": True, "soft": True}
        drawer = replace(shot.renderer, cpu_batch=frames)
        batches = drawer.draw(shot.cameras, shot.view_indices, frame, **wanted)
        found.append([torch.cat(x) for x in zip(*(vars(x).values() for x in batches), strict=True)])
    for alone, batched, tolerance in zip(*found, (1, 0.01, 1e-4), strict=True):
        assert (alone.float() - batched).abs().max() <= tolerance


class TF32(TorchDispatchMode):
    """Multiplies matrices with 10 bits of precision, as a GPU does if its host allows that."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation in (torch.ops.aten.mm.default, torch.ops.aten.bmm.default):
            args = [(x.contiguous().view(torch.int32) & -(1 << 13)).view(x.dtype) for x in args]
        return operation(*args, **(kwargs or {}))


def test_frames_are_the_same_with_tf32(studio, scene):
    shot = scene.shoot(studio.move("orbit_left", frames=3), Finish((300, 200)))
    with TF32():
        coarse = studio.frames(shot, opencv=False)
    assert (coarse - studio.frames(shot, opencv=False)).abs().mean() < 0.05


class Counter(TorchDispatchMode):
    operations = waits = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.operations += 1
        tags = torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape
        self.waits += any(tag in operation.tags for tag in tags)
        return operation(*args, **(kwargs or {}))


def test_a_frame_takes_few_operations_and_few_waits(studio, scene, monkeypatch):
    # As many frames to a batch as at 1280x720.
    monkeypatch.setattr(renderer, "BATCH_PIXELS", renderer.BATCH_PIXELS // 400)
    shot = scene.shoot(studio.move("right", frames=81), Finish((64, 36)))
    with Counter() as plain:
        studio.frames(shot, opencv=False)
    assert plain.operations / 81 <= 100 and plain.waits <= 16 * 7  # in seven batches


def test_scene_motion_is_the_same_in_batches_and_has_few_waits(studio, scene):
    field = torch.zeros(16, 16, 2)
    field[:8] = torch.tensor([0.1, 0.02])
    path, finish = studio.move("right", frames=12), Finish((90, 60), scene_motion=4)
    shot = replace(scene, motion=field).shoot(path, finish)
    motion = shot.living.motion(scene.key_views, 1, shot.plan.times, ignore)
    batched = replace(shot.renderer, opencv=False)
    with Counter() as counted:
        (drawing,) = batched.draw(shot.cameras, shot.view_indices, (60, 90), motion)
    assert counted.operations / 12 <= 200 and counted.waits <= 60  # half of them are its setup's
    frames = studio.frames(shot)
    assert (frames - drawing.pixels).abs().mean() < 0.3
    assert (frames - studio.frames(scene.shoot(path, finish))).abs().mean() > 1


def every_look():
    overlay = torch.zeros(20, 30, 4)
    overlay[8:12, 3:27] = 0.8
    return Look(6, (0.4, 0.4), (0.1, 0.1), 180, overlay, stereo=1)


def test_looks_are_the_same_in_batches(studio, scene, monkeypatch):
    # A batch then ends in the middle of a frame's subframes.
    monkeypatch.setattr(renderer, "BATCH_PIXELS", 5 * 151 * 99)
    shot = scene.shoot(studio.move("right", 0.05, 3), Finish((151, 99), look=every_look()))
    difference = (studio.frames(shot) - studio.frames(shot, opencv=False)).abs()
    assert difference.mean() < 0.3 and (difference > 6).float().mean() < 1e-3


def test_looks_take_few_operations_and_few_waits(studio, scene, monkeypatch):
    monkeypatch.setattr(renderer, "BATCH_PIXELS", renderer.BATCH_PIXELS // 400)
    finish = Finish((64, 36), look=every_look(), depth_frames=True)
    shot = scene.shoot(studio.move("right", frames=20), finish)
    with Counter() as counted:
        studio.frames(shot, opencv=False)
    assert counted.operations / len(shot.plan.times) <= 200
    assert counted.waits / len(shot.plan.times) <= 5
