import pytest
import torch

from camvig_core import CameraPath, CamViGError
from camvig_core.camera.pinhole import Cameras
from camvig_core.render.point_cloud import draw_point_cloud

RED, BLUE = torch.tensor([1.0, 0, 0]), torch.tensor([0.0, 0, 1])


def drawn(photo, disparity, move, amount):
    cameras = Cameras.along(CameraPath.move(move, amount, frames=2, fov=90), 1)
    return list(draw_point_cloud((photo * 255).byte(), disparity, 90, cameras, (100, 100)))


@pytest.fixture
def square():
    """A red square at half the distance of a blue wall."""
    photo, disparity = BLUE.repeat(100, 100, 1), torch.ones(100, 100)
    photo[30:70, 30:70], disparity[30:70, 30:70] = RED, 2
    return photo, disparity


def test_the_first_frame_is_the_photo_and_a_slide_opens_what_was_hidden(square):
    first, last = drawn(*square, "right", 0.2)  # the wall moves 10 pixels, and the square 20
    assert first.colour.equal(square[0]) and not first.holes.any()
    row, holes = last.colour[50], last.holes[50]
    assert (row[:9] == BLUE).all() and (row[11:49] == RED).all() and (row[61:89] == BLUE).all()
    assert holes[50:60].all() and holes[90:].all() and (row[holes] == 0.5).all()
    assert last.disparity[50, [5, 30]].tolist() == [1, 2]


def test_the_wall_does_not_show_through_a_magnified_square(square):
    _, last = drawn(*square, "forward", 0.3)  # the square grows 2.5 times, to fill the frame
    assert (last.colour[5:95, 5:95] == RED).all()


def test_a_quarter_orbit_is_drawn_without_backs_and_a_longer_one_is_refused(square):
    photo, disparity = square
    _, last = drawn(photo, disparity, "orbit_right", 70)  # this is behind the square's plane
    assert (last.colour == BLUE).all(-1).sum() > 500 and not (last.colour == RED).all(-1).any()
    assert drawn(photo, disparity, "orbit_right", 90)[1].holes.float().mean() > 0.9
    with pytest.raises(CamViGError, match="more than 90 degrees"):
        drawn(photo, disparity, "orbit_right", 91)
