"""What shows when a depth edge opens, and what stays with its owner."""

import pytest
import torch

from camvig_core import DepthMap, Finish
from camvig_core.image.raster import blur, centres, dilate, erode, ramp


def test_a_revealed_strip_continues_the_background(studio):
    photo, depth = studio.square()
    frames, revealed = studio.film(photo, studio.move("right", 0.02), depth)
    strip = revealed[-1, 50, :90] > 0.5
    assert strip.sum() == 6
    assert torch.allclose(frames[-1, 50, :90][strip], studio.BLUE, atol=0.02)
    assert torch.equal(frames[-1, 50, :, 0] > 0.5, photo[50, :, 0].roll(-8) > 0.5)


def test_hair_beyond_the_depth_edge_stays_with_its_owner(studio):
    photo, depth = studio.square()
    photo[40:60:4, 70:74] = studio.RED
    last = studio.film(photo, studio.move("right", 0.04), depth)[0][-1, :, :, 0]
    assert last[40:60:4, 54:57].min() > 0.4 and last[:, 62:].max() < 0.05


def test_a_soft_outline_takes_no_background_with_it(studio):
    photo, depth = studio.square()
    photo[:, 50:][photo[:, 50:, 2] > 0] = studio.GREEN
    photo[30:70, 70] = (studio.RED + studio.GREEN) / 2
    photo[30:70, 29] = (studio.RED + studio.BLUE) / 2
    last = studio.film(photo, studio.move("right", 0.04), depth)[0][-1]
    assert torch.allclose(last[50, 54], photo[50, 70], atol=0.2) and last[35:65, 56:, 0].max() < 0.1


def test_a_wire_stays_whole(studio):
    photo, depth = studio.BLUE.repeat(200, 200, 1), torch.ones(200, 200)
    rows = torch.arange(200)
    for across in (0, 1):
        photo[rows, 80 + rows // 5 + across], depth[rows, 80 + rows // 5 + across] = studio.RED, 0.5
    last = studio.film(photo, studio.move("right", 0.05), depth)[0][-1]
    assert (last[..., 0] - photo[..., 0].roll(-20, 1)).abs().max() < 0.1


def test_a_gap_shows_its_own_far_side(studio):
    photo, depth = studio.square(200)
    photo[85:115, 85:115], depth[85:115, 85:115] = studio.GREEN, 0.85
    frames, revealed = studio.film(photo, studio.move("right", 0.04), depth)
    inner, outer = (
        frames[-1][at][revealed[-1][at] > 0.9]
        for at in ((slice(90, 110), slice(60, 95)), (slice(70, 130), slice(110, 140)))
    )
    assert len(inner) > 50 and torch.allclose(inner, studio.RED, atol=0.1)
    assert len(outer) > 500 and torch.allclose(outer, studio.BLUE, atol=0.1)


def test_the_middle_layer_takes_no_colour_from_the_thing_that_hides_it(studio):
    photo, depth = studio.BLUE.repeat(200, 200, 1), torch.full((200, 200), 4.0)
    photo[90:120, 30:120], depth[90:120, 30:120] = studio.RED, 2.5
    x, y = centres((200, 200))
    ball = (x - 0.65) ** 2 + (y - 0.5) ** 2 < 0.06
    photo[ball], depth[ball] = studio.GREEN, 2.1
    _, middle, _ = studio.scene(photo, depth=depth).key_views[0].layers
    assert middle.colour[(middle.alpha > 200) & (middle.painted == 255)][:, 1].float().mean() < 10


def test_what_crosses_the_border_goes_on_in_front_and_not_behind(studio):
    photo, depth = studio.square()
    photo[70:, 30:70], depth[70:, 30:70] = studio.RED, 1
    view = studio.scene(photo, depth=depth).key_views[0]
    assert view.layers[-1].colour[: view.margins[1] + 108, :, 0].max() < 30
    last = studio.film(photo, studio.move("down", 0.02), depth)[0][-1]
    assert last[-6:, 33:67, 0].min() > 0.7 and last[-6:, :27, 0].max() < 0.1


@pytest.mark.parametrize("name", ["right", "left", "up", "down"])
def test_nothing_shows_through_a_thing_where_a_tear_in_it_ends(studio, name):
    photo, depth = studio.square(200)
    x, y = centres((200, 200))
    depth = 1 / torch.where(depth < 2, 1 + 0.1 * (y < x) * ramp(x, 0.55, 0.35), 0.4)
    frames, _ = studio.film(photo, studio.move(name, 0.04), depth, size=(400, 400))
    red = frames[-1, ..., 0] > 0.5
    # The tear's other end meets the outline, where the middle layer stops a little short.
    assert red.any() and red[erode(dilate(red, 6), 14)].all()


@pytest.mark.parametrize("size", [160, 700])
def test_a_round_thing_from_a_blurred_map_keeps_a_smooth_outline(studio, size):
    radius = (centres((320, 320)) - 0.5).norm(dim=0) / 0.25
    photo = studio.BLUE.lerp(studio.RED, ramp(-radius, -1.006, -0.994)[..., None])
    ball = torch.where(radius < 1, 1.4 + 0.3 * (1 - radius.square()).clamp(min=0).sqrt(), 1)
    depth = DepthMap(1 / blur(ball, 1.5), metric=True)
    path = studio.move("right", 0.1)
    red = studio.film(photo, path, depth, size=(size, size))[0][-1, ..., 0]
    rows = red[round(0.3 * size) : round(0.7 * size)]
    middle = round(studio.centroid(red)[0])
    for half in (rows[:, :middle], rows[:, middle:]):  # no teeth: each side is a smooth curve
        assert half.sum(1).diff(n=2).abs().max() < 0.7 * max(1, size / 320)
    assert red[erode(dilate(red > 0.5, 3), 3 + size // 80)].min() > 0.9  # no pinholes
    assert red[~dilate(erode(red > 0.5, 2), 4 + size // 80)].max() < 0.1  # no speckle


def test_a_plain_border_holds_still(studio, texture):
    photo = texture(120, 160).clamp(min=77 / 255)
    photo[:20] = photo[-20:] = 0
    frames, revealed = studio.film(photo, studio.move("orbit_up", 8), studio.square()[1])
    assert torch.equal(frames[0], photo)
    assert not frames[1, :20].any() and not frames[1, -20:].any() and not revealed[1, :20].any()
    assert frames[1, 22:-22].min() > 0.15 and (frames[1] - photo).abs().mean() > 0.02
    small = studio.scene(photo).render(studio.move("roll_cw"), Finish((80, 60))).frames[1]
    assert not small[:9].any() and small[12:-12].min() > 0.15
