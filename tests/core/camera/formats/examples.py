"""Small paths and camera files that the tests of several formats share."""

import struct

import numpy as np
from scipy.spatial.transform import Rotation
from torch.testing import assert_close

from camvig_core import CameraPath
from camvig_core.camera.poses import assemble

EYE = np.eye(4).tolist()
ROW = "0 0.5 0.9 0.5 0.5 0 0 1 0 0 0 0 1 0 0 0 0 1 0"
CAMERAS_TXT = "# list\n7 SIMPLE_RADIAL 640 480 320 320 240 0.1\n"
IMAGES_TXT = (
    "2 1 0 0 0 -1 0 0 7 my 10.png\n\n1 1 0 0 0 0 0 0 7 my 9.png\n1.5 2.5 -1 3 4 5 6 7 8 9 1 2\n"
)


def wander(seed=0, frames=4):
    rng = np.random.default_rng(seed)
    turns = Rotation.from_rotvec(rng.normal(size=(frames, 3))).as_matrix()
    poses = assemble(turns, rng.normal(size=(frames, 3)))
    return CameraPath.from_arrays(poses, rng.uniform(20, 100, frames))


def assert_same(path, other):
    assert_close((path.poses, path.fov), (other.poses, other.fov), atol=1e-4, rtol=0)


def colmap_binary():
    cameras = struct.pack("<QIiQQ4d", 1, 7, 2, 640, 480, 320, 320, 240, 0.1)
    images = struct.pack("<Q", 2)
    for name, x in ((b"my 10.png", -1), (b"my 9.png", 0)):
        images += struct.pack("<I7dI", 1, 1, 0, 0, 0, x, 0, 0, 7) + name + b"\0"
        images += struct.pack("<QddQ", 1, 1.5, 2.5, 3)
    return cameras, images
