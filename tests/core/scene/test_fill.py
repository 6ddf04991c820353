import pytest
import torch

from camvig_core.build.fill import filled
from camvig_core.build.quilt import Hole
from camvig_core.build.sketch import Wish
from camvig_core.clip import Sketch
from camvig_core.image.raster import centres


def test_the_fill_stays_put_and_has_texture(studio, texture):
    frames, revealed = studio.film(texture(100, 100), studio.move("right", 0.2, frames=3))
    assert revealed[1, :, 90:].min() > 0.99 and revealed[1, :, :89].max() < 0.01
    assert torch.allclose(frames[1, :, 90:], frames[2, :, 80:90], atol=0.01)
    grain = frames[2].diff(dim=0).abs()
    assert 0.6 < grain[:, 82:].mean() / grain[:, :78].mean() < 1.2


def test_the_fill_continues_a_horizon(studio, texture):
    photo = 0.2 * texture(100, 100)
    photo[:43] += 0.7
    last = studio.film(photo, studio.move("right", 0.2))[0][-1, :, 80:]
    assert last[:41].min() > 0.6 and last[45:].max() < 0.3


def test_a_wide_fill_keeps_to_the_photos_colours(studio, photo):
    frames, _ = studio.film(photo[::4, ::4].contiguous(), studio.move("pan_right", 50))
    red, green, blue = frames[-1, :, -30:].mean((0, 1))
    assert red > green > blue + 0.1  # still the table's wood


def test_a_sketch_colours_only_what_is_revealed(studio, texture):
    photo, path = texture(100, 100)[..., [0, 0, 0]], studio.move("right", 0.07)
    plain, _ = studio.film(photo, path, studio.square()[1])
    tint = torch.full((256, 256, 3), 0.25)
    tint[128:] = -0.25
    studio.sketch = Sketch(0.5 + tint, torch.ones(256, 256), tint)
    change = (studio.film(photo, path, studio.square()[1])[0] - plain)[-1]
    assert not change[:15, :90].any() and not change[35:65, 5:38].any()
    assert change[:40, 98:].mean() > 0.1 and change[60:, 98:].mean() < -0.1
    assert change[36:44, 46:54].mean() > 0.1 and change[56:64, 46:54].mean() < -0.1


def test_generated_pixels_give_a_fill_their_shapes_and_tints_only_their_layout(studio, texture):
    photo, path = 0.4 + 0.2 * texture(128, 128, 1.0), studio.move("right", 0.25)
    stripes = (torch.arange(256) // 4 % 2 * 0.5 + 0.25)[:, None, None].expand(-1, 256, 3)
    contrasts = []
    for tint in (None, torch.zeros(4, 4, 3)):
        studio.sketch = Sketch(stripes, torch.ones(256, 256), tint)
        rows = studio.film(photo, path)[0][-1, :, 104:].mean((1, 2)).view(-1, 2, 4)
        contrasts.append(rows[:, 1].mean() - rows[:, 0].mean())
    assert contrasts[0] > 0.3 and contrasts[1] < 0.2


def test_a_plain_backdrop_takes_an_insistent_tint_and_no_stain(studio):
    changes = []
    for shade in (0.06, 0.3):
        tint = torch.full((256, 256, 3), -shade)
        studio.sketch = Sketch(0.9 + tint, torch.ones(256, 256), tint)
        frames, _ = studio.film(torch.full((100, 100, 3), 0.9), studio.move("right", 0.2))
        changes.append((frames - 0.9).abs().max())
    assert changes[0] < 0.01 and changes[1] > 0.2


def test_a_fill_that_no_clip_saw_continues_the_photo(studio):
    weight = torch.zeros(256, 256)
    weight[:, 192:] = 1
    studio.sketch = Sketch(torch.ones(256, 256, 3), weight)
    frames, _ = studio.film(torch.full((60, 60, 3), 0.4), studio.move("left", 0.3))
    assert (frames - 0.4).abs().max() < 0.02


def test_repeatable_and_leaves_the_random_state_alone(studio, texture):
    photo, depth, state = texture(100, 100), studio.square()[1], torch.get_rng_state()
    first, second = (studio.film(photo, studio.move("left"), depth)[0] for _ in range(2))
    assert torch.equal(first, second) and torch.equal(state, torch.get_rng_state())


def test_the_subject_is_never_copied_into_the_margin(studio, texture):
    # It is the only thing with the colour that touches the border, and it lies flat.
    photo, mask = 0.3 * texture(128, 128), torch.zeros(128, 128)
    photo[50:70, -2:, 0] += 0.6
    photo[45:75, 70:110, 0] += 0.6
    photo[45:75:6, 70:110, 2], mask[43:77, 68:112] = 1, 1
    plain, marked = (
        studio.film(photo, studio.move("right"), depth_strength=0, subject_mask=each)[0][-1]
        for each in (None, mask)
    )
    assert marked[:, -12:, 2].max() < 0.5 < plain[:, -12:, 2].max()


def test_a_slanting_edge_runs_on_straight_into_the_margin(studio, texture):
    x, y = 256 * centres((256, 256))
    photo = 0.1 * texture(256, 256) + 0.7 * (y > 0.8 * x - 80)[..., None]
    last = studio.film(photo, studio.move("right", 20 / 256))[0][-1].mean(2)
    below = y - 0.8 * (x + 20) + 80
    strip = (x > 236) & (x < 250)
    assert last[strip & (below > 3) & (below < 8)].mean() > 0.65
    assert last[strip & (below < -3) & (below > -8)].mean() < 0.15


def test_a_slanting_thing_runs_on_into_the_margin_as_one(studio):
    x, y = 256 * centres((256, 256))
    pole = (x - 0.6 * y - 20).abs() < 10
    photo, depth = torch.where(pole[..., None], studio.RED, studio.BLUE), 2 - 1.5 * pole
    view = studio.scene(photo, depth=depth).key_views[0]
    left, top = view.margins[:2]
    row = top + 256 + 15
    near = view.layers[0].disparity[row] > 2
    red = view.layers[0].colour[row, :, 0] > 127
    for found in near, red:
        assert found.nonzero().float().mean() - left == pytest.approx(0.6 * 271 + 20, abs=3)


def test_what_is_left_of_a_low_thing_does_not_grow_into_the_fill_behind_it(studio, texture):
    photo, depth = studio.square(200)
    photo = photo.where(depth[..., None] < 2, studio.BLUE * (0.5 + 0.5 * texture(200, 200)))
    view = studio.scene(photo, depth=torch.where(depth < 2, 0.93, 1)).key_views[0]
    behind = view.layers[-1]
    assert not view.in_picture(behind.painted)[100, 100]
    assert behind.colour[behind.painted == 255][:, 0].float().quantile(0.99) < 20


@pytest.mark.parametrize("start", range(30, 34))
def test_nothing_but_its_sources_colours_a_fill_wherever_the_hole_lies(start):
    picture, level = torch.full((256, 256, 3), 60, dtype=torch.uint8), torch.ones(64, 64)
    wanted, corner = torch.zeros(2, 64, 64, dtype=torch.bool)
    wanted[start : start + 12, start : start + 12], corner[:8, :8], picture[:32, :32] = 1, 1, 255
    hole = Hole(~(wanted | corner), wanted, ~(wanted | corner), level, level)
    fill = filled(picture, hole, Wish.of(None, (0, 0, 1, 1), (64, 64), True))
    assert (fill[4 * start :, 4 * start :][:48, :48] == 60).all()


def test_a_black_and_white_photo_takes_no_hue_from_a_tint(studio, texture):
    tint = torch.tensor([0.2, 0.0, 0.2]).repeat(256, 256, 1)
    studio.sketch = Sketch(0.5 + tint, torch.ones(256, 256), tint)
    hues = []
    for photo in texture(100, 100)[..., [0, 0, 0]], texture(100, 100):
        red, green, _ = studio.film(photo, studio.move("right", 0.2))[0][-1, :, 90:].unbind(2)
        hues.append((red - green).mean())
    assert hues[0].abs() < 0.005 and hues[1] > 0.1
