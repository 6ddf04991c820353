import json

import numpy as np
import pytest
import torch

from camvig_core import CameraPath
from camvig_core.camera.pivot import pivot_at
from camvig_core.camera.preview import preview
from camvig_core.camera.projection import camera_flow, focal_lengths
from camvig_core.camera.sketch import MARKER, sketch


def test_the_sketch_draws_the_poses_that_are_rendered():
    path = CameraPath.from_arrays(
        *CameraPath.move("orbit_left", 40, 9, pivot=(0, 0, 7)).arrays(), True
    )
    lines = json.loads(json.dumps(sketch(path).as_json()))["lines"]
    track = {tuple(point) for line in lines if line["kind"] == "track" for point in line["points"]}
    assert np.allclose(sorted(track)[::-1], path.fitted().poses[:, :3, 3], atol=1e-5)


def test_the_marker_moves_as_the_rendered_pixel_does():
    path, pivot = CameraPath.move("right", 0.1), pivot_at(0.75, 0.25, 2, depth=0.5)
    views = preview(path, 2, pivot)[:, 630:]
    marked = (views * 255 - torch.tensor([*bytes.fromhex(MARKER[1:])])).abs().sum(2) < 9
    first, last = (half.nonzero().float().mean(0)[1] for half in marked.chunk(2))
    flow = camera_flow(torch.full((2, 2), 2.0), path.poses, focal_lengths(path.fov, 2))
    assert abs((last - first) / 300 - flow[-1, 0, 1, 0]) < 0.005


@pytest.mark.parametrize(
    ("name", "amount", "frames", "shape"),
    [
        ("still", 0, 1, (1, 1)),
        ("forward", 100, 2, (900, 2)),
        ("pan_left", 180, 3, (2, 900)),
        ("forward", 1, 5000, (48, 64)),
    ],
)
def test_extreme_paths_and_photos_still_draw(name, amount, frames, shape):
    picture = preview(CameraPath.move(name, amount, frames), photo=torch.ones(*shape, 3))
    assert picture.shape == (540, 960, 3) and picture[:490, :620].std() > 0.02
