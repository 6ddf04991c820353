import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import CameraPath
from camvig_core.camera.pinhole import Cameras
from camvig_core.camera.projection import camera_flow, focal_lengths
from camvig_core.image.raster import pixel_centres


@given(
    st.sampled_from(["left", "up", "forward", "backward"]),
    st.floats(0, 0.3),
    st.floats(-15, 15),
    st.floats(0, 2),
)
def test_rays_agree_with_the_cameras_flow_both_ways(name, amount, degrees, disparity):
    poses = CameraPath.move(name, amount, 2).poses @ CameraPath.move("pan_left", degrees, 2).poses
    path = CameraPath(poses, torch.tensor([55.0, 48.0]))
    flow = camera_flow(torch.full((3, 4), disparity), path.poses, focal_lengths(path.fov, 4 / 3))
    start, end = ((pixel_centres(3, 4) + each).view(-1, 2).numpy() for each in flow)
    cameras = Cameras.along(path, 4 / 3)
    rays = cameras[1:].rays_in(cameras[:1])
    assert np.allclose(rays.in_viewers(start, np.full(12, disparity))[0], end, atol=1e-4)
    assert np.allclose(rays.in_source(end, disparity)[0], start, atol=1e-4)


def test_a_framed_camera_sees_its_box():
    camera = Cameras.along(CameraPath.move("still", frames=1), 1.5)
    corners = camera.framing((-0.2, 0.1, 0.7, 1.3)).rays_in(camera).in_source(np.eye(2), 1)
    assert np.allclose(corners, [[0.7, 0.1], [-0.2, 1.3]])
