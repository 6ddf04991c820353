import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import CameraPath, raster
from camvig_core.camera.projection import camera_flow, focal_lengths
from camvig_core.finish.rays import Rays, cameras_of

sides = st.integers(1, 20)


@given(sides, sides, st.sampled_from([(), (2,), (3,), (4,)]))
def test_opencv_and_torch_agree(height, width, channels):
    random = torch.Generator().manual_seed(0)
    image = torch.rand(height, width, *channels, generator=random)
    points = torch.rand(2, 7, 43, generator=random) * 1.4 - 0.2

    def results():
        return [
            raster.sample(image, points),
            raster.sample(image, points, "bicubic"),
            raster.resize(image, (31, 45)),
            raster.dilate(image, 2),
            raster.blur(image, 1.3),
            raster.quantise(image * 1.4 - 0.2) / 255,
        ]

    fast = results()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raster, "_opencv_takes", lambda image: False)
        # OpenCV 4 rounds positions to 1/32 of a pixel.
        torch.testing.assert_close(fast, results(), atol=0.04, rtol=0)


@given(
    st.sampled_from(["left", "up", "forward", "backward"]), st.floats(0, 0.3), st.floats(-15, 15)
)
def test_rays_undo_the_cameras_flow(name, amount, degrees):
    poses = CameraPath.move(name, amount, 2).poses @ CameraPath.move("pan_left", degrees, 2).poses
    path = CameraPath(poses, torch.tensor([55.0, 48.0]))
    nearness = torch.linspace(0.5, 1.5, 24)[:, None] + torch.linspace(-0.2, 0.2, 32)
    start = raster.centres((24, 32), "cpu")
    flow = camera_flow(nearness, path.poses, focal_lengths(path.fov, 4 / 3))[1]
    first, last = cameras_of(path, 4 / 3)
    rays = Rays.cast(last, start + flow.movedim(-1, 0), first)
    torch.testing.assert_close(rays.at(rays.hit(nearness, 4)), start, atol=2e-3, rtol=0)
