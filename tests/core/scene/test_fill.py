import pytest
import torch

from camvig_core.build.grain import with_grain
from camvig_core.clip import Sketch
from camvig_core.image.raster import centres, quantise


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
    studio.sketch = Sketch(0.5 + tint, torch.ones(256, 256))
    change = (studio.film(photo, path, studio.square()[1])[0] - plain)[-1]
    assert not change[:15, :90].any() and not change[35:65, 5:38].any()
    assert change[:40, 98:].mean() > 0.1 and change[60:, 98:].mean() < -0.1
    assert change[36:44, 46:54].mean() > 0.1 and change[56:64, 46:54].mean() < -0.1


def test_a_clip_gives_a_fill_its_layout(studio, texture):
    photo, path = 0.4 + 0.2 * texture(128, 128, 1.0), studio.move("right", 0.25)
    stripes = (torch.arange(256) // 8 % 2 * 0.5 + 0.25)[:, None, None].expand(-1, 256, 3)
    studio.sketch = Sketch(stripes, torch.ones(256, 256))
    rows = studio.film(photo, path)[0][-1, :, 104:].mean((1, 2)).view(-1, 2, 8)
    assert rows[:, 1].mean() - rows[:, 0].mean() > 0.3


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


def test_a_slanting_edge_runs_on_straight_into_the_margin(studio, texture):
    x, y = 256 * centres((256, 256))
    photo = 0.1 * texture(256, 256) + 0.7 * (y > 0.8 * x - 80)[..., None]
    last = studio.film(photo, studio.move("right", 20 / 256))[0][-1].mean(2)
    below = y - 0.8 * (x + 20) + 80
    strip = (x > 236) & (x < 250)
    assert last[strip & (below > 3) & (below < 8)].mean() > 0.65
    assert last[strip & (below < -3) & (below > -8)].mean() < 0.15


def test_what_is_left_of_a_low_thing_does_not_grow_into_the_fill_behind_it(studio, texture):
    photo, depth = studio.square(200)
    photo = photo.where(depth[..., None] < 2, studio.BLUE * (0.5 + 0.5 * texture(200, 200)))
    view = studio.scene(photo, depth=torch.where(depth < 2, 0.88, 1)).key_views[0]
    behind = view.layers[-1]
    assert not view.in_picture(behind.painted)[100, 100]
    assert behind.colour[behind.painted == 255][:, 0].float().quantile(0.99) < 20


@pytest.mark.parametrize("enlargement", [1, 3])
def test_a_smooth_fill_takes_the_grain_beside_it_and_no_edges(texture, enlargement):
    picture, hole = (
        quantise(0.35 + 0.1 * texture(240, 240, 0.6)[..., [0, 0, 0]]),
        torch.zeros(240, 240).byte(),
    )
    picture[:100] = 200  # a clear sky
    picture[130:230:20, 100:160] = 255  # bold lines, as of lettering
    picture[100:, 180:], hole[:, 180:] = 102, 255
    grainy = with_grain(picture, hole, hole, enlargement).float()
    assert torch.equal(grainy[:, :180], picture[:, :180].float())
    assert (grainy[:90, 180:] == 200).all() and grainy[110:, 180:].max() < 160
    fill, photo = grainy[125:, 185:], grainy[125:, :90]
    assert 0.6 < fill.diff(dim=1).abs().mean() / photo.diff(dim=1).abs().mean() < 1.3
