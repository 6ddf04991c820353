import io

import pytest
import torch
from PIL import Image

from camvig_core import CamViGError
from camvig_core.camera.pinhole import Cameras
from camvig_core.image.raster import centres, resize
from camvig_core.io.photo import to_bytes

SIDE = 320


@pytest.fixture
def known(studio, texture):
    """A reddish square at half the distance of a bluish wall."""
    photo, depth = studio.square(SIDE)
    photo = ((0.5 * photo + 0.4 * texture(SIDE, SIDE)) * 255).round() / 255
    return photo, studio.scene(photo, depth=depth.clamp(min=2))


def truly_hidden(path):
    """Pixels of the last frame that show the wall where the photo does not."""
    cameras, points = Cameras.along(path, 1), centres((SIDE, SIDE)).flatten(1).T.numpy()
    rays = cameras[-1:].rays_in(cameras[:1])
    square, wall = (abs(rays.in_source(points, each)[0] - 0.5).max(1) for each in (2, 1))
    return torch.from_numpy((square > 0.2) & ((wall < 0.2) | (wall > 0.5))).view(
        SIDE, SIDE
    ), wall < 0.5


@pytest.mark.parametrize("name", ["left", "down", "orbit_right", "pan_left"])
def test_what_is_truly_hidden_comes_from_the_plates(studio, known, name):
    photo, scene = known
    green = scene.repainted([studio.GREEN.expand_as(plate.image) for plate in scene.plates])
    frames = green.render(studio.move(name, frames=3)).frames
    hidden, inside = truly_hidden(studio.move(name))
    is_green = (frames[-1] - studio.GREEN).abs().amax(2) < 0.25
    assert is_green[hidden].float().mean() > 0.95 and is_green[~hidden].float().mean() < 0.002
    if name != "pan_left":
        assert is_green[hidden & torch.from_numpy(inside).view_as(hidden)].float().mean() > 0.92
    assert (green.render(studio.move(name, 1e-5)).frames - photo).abs().max() < 0.02


def test_plates_put_back_unchanged_change_nothing(studio, known):
    scene, path = known[1], studio.move("orbit_left")
    assert [plate.name for plate in scene.plates] == ["margin", "background"]
    again = scene.repainted([plate.image for plate in scene.plates])
    assert (again.render(path).frames - scene.render(path).frames).abs().max() < 0.02


def test_a_plate_may_be_painted_at_another_size_but_not_cropped(studio, known):
    scene = known[1]
    for plate in scene.plates:
        assert plate.mask.shape == plate.image.shape[:2] and set(plate.mask.unique().tolist()) == {
            0,
            1,
        }
        assert all(side % 8 == 0 for side in plate.mask.shape)
    halved = scene.repainted([torch.ones_like(plate.image[::2, ::2]) for plate in scene.plates])
    assert halved.render(studio.move("right")).frames[-1, :, -20:].min() > 0.99
    with pytest.raises(CamViGError, match=r"plate margin is .* another shape"):
        scene.repainted([plate.image[:-50] for plate in scene.plates])
    with pytest.raises(CamViGError, match="2 plates, not 1"):
        scene.repainted([scene.plates[0].image])


def test_another_photos_plates_are_refused_and_worn_ones_pass(studio, known, photo):
    scene = studio.scene(resize(photo, (SIDE, SIDE)), depth=studio.square(SIDE)[1])

    def worn(image):
        """At a third of the size, tinted, and saved as a poor JPEG."""
        small = resize(image, (len(image) // 3, image.shape[1] // 3)) * torch.tensor([0.8, 0.9, 1])
        Image.fromarray(to_bytes(small)).save(file := io.BytesIO(), "JPEG", quality=30)
        return Image.open(file)

    assert len(scene.repainted([worn(plate.image) for plate in scene.plates]).plates) > 1
    for other in known[0], photo.flip(1):
        with pytest.raises(CamViGError, match="plate margin does not show this scene"):
            scene.repainted([resize(other, plate.mask.shape) for plate in scene.plates])
