from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from torch.testing import assert_close

from camvig_core import CameraPath, CamViGError
from camvig_core.camera.handover import (
    from_cameractrl_poses,
    masked_frames,
    to_cameractrl_poses,
    wan_camera_embedding,
)


def test_wan_rays_are_laid_out_as_wan_expects():
    path = CameraPath.move("orbit_left", 30, 9, fov=90)
    rays = wan_camera_embedding(path, 32, 16)
    assert rays.shape == (1, 24, 3, 16, 32) and rays.dtype == torch.float32
    pixel = torch.tensor([(5.5 - 16) / 16, (2.5 - 8) / 16, 1])
    for group, slot, frame in ((0, 0, 0), (0, 3, 0), (1, 0, 1), (2, 1, 6), (2, 3, 8)):
        direction = path.poses[frame, :3, :3] @ pixel / pixel.norm()
        moment = torch.linalg.cross(path.poses[frame, :3, 3], direction)
        assert_close(rays[0, slot::4, group, 2, 5], torch.cat([moment, direction]))


@pytest.mark.parametrize(("size", "focal"), [((48, 32), (256 / 9, 16)), ((64, 16), (32, 18))])
def test_the_stock_lens_is_that_of_a_cropped_widescreen_source(size, focal):
    corner = wan_camera_embedding(CameraPath.move("still"), *size, 1, stock_lens=True)
    direction = corner[0, 12::4, 0, 0, 0]
    slopes = (0.5 - np.array(size) / 2) / focal
    assert (direction[:2] / direction[2]).tolist() == pytest.approx(slopes)


def test_wan_lengths_round_up_and_huge_requests_are_refused():
    path = CameraPath.move("right", frames=18)
    assert wan_camera_embedding(path, 16, 16).shape[2] == 6
    with pytest.raises(CamViGError, match="GB"):
        wan_camera_embedding(path, 16384, 16384)


@pytest.mark.parametrize("aspect", [9 / 16, 16 / 9, 21 / 9])
def test_cameractrl_poses_round_trip(aspect):
    path = CameraPath.move("dolly_zoom", frames=9)
    rows = to_cameractrl_poses(path, aspect)
    back = from_cameractrl_poses(rows, aspect)
    assert_close((back.poses, back.fov), (path.poses, path.fov))
    assert back.file_units and rows[0][1] * rows[0][5] == pytest.approx(rows[0][2] * rows[0][6])


def test_cameractrl_poses_are_world_to_camera_and_scaled():
    assert to_cameractrl_poses(CameraPath.move("right", 0.1), scale=5)[-1][10] == pytest.approx(
        -0.5
    )


@pytest.mark.parametrize("rows", [[], [[0.0] * 18], [["a"] * 19], None])
def test_bad_cameractrl_poses(rows):
    with pytest.raises(CamViGError, match="CameraCtrl poses"):
        from_cameractrl_poses(rows)


def test_masked_frames():
    frames, revealed = torch.ones(6, 30, 50, 3), torch.zeros(6, 30, 50)
    revealed[-1, :, 40:] = 1
    control, mask = masked_frames(frames, revealed, grow=2, for_vace=False)
    assert mask[-1, 9].tolist() == [0] * 38 + [1] * 12 and not mask[:-1].any()
    assert_close(control, 1 - 0.5 * mask[..., None].expand_as(control))
    control, mask = masked_frames(frames, revealed)
    assert control.shape == (9, 32, 48, 3) and mask[5:, :, -1].all() and frames.min() == 1


def test_masked_frames_take_any_channels_and_one_mask_of_any_size():
    mask = torch.zeros(15, 25, dtype=torch.bool)
    mask[:, 20:] = True
    for frames in (torch.full((3, 30, 50, 1), 1.2).half(), torch.zeros(3, 30, 50, 4)):
        control, masks = masked_frames(frames, mask, grow=0, for_vace=False)
        assert masks[-1, 9].tolist() == [0] * 40 + [1] * 10
        assert_close(control, 1 - 0.5 * masks[..., None].expand(3, 30, 50, 3))
    with pytest.raises(CamViGError, match="one for each frame"):
        masked_frames(frames, mask.expand(2, -1, -1))


def test_what_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10_000))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=0))
    with pytest.raises(CamViGError, match="there is room for"):
        wan_camera_embedding(CameraPath.move("right"), 32, 32)
    with pytest.raises(CamViGError, match="of memory"):
        masked_frames(torch.ones(5, 32, 32, 3), torch.ones(5, 32, 32))


def test_the_poses_take_the_stock_lens_too():
    rows = to_cameractrl_poses(CameraPath.move("zoom_in", 2, frames=6), 1.5, stock_lens=True)
    assert len(rows) == 9 and [*rows[0][1:3], *rows[-1][1:3]] == pytest.approx([0.5, 0.5, 1, 1])
