import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from camvig_core.image.raster import squashed
from camvig_core.models.tokenizers.anchored import AnchoredConfig, AnchoredTokenizer
from camvig_core.models.tokenizers.base import Anchor
from camvig_core.models.tokenizers.digits import video_digits
from camvig_core.models.tokenizers.revealed import measure_clip
from camvig_core.models.tokenizers.upsample import guided_upsample
from camvig_core.models.tokenizers.warp import warp


@given(st.lists(st.integers(0, 2**18 - 1), min_size=1))
def test_every_token_is_the_code_of_its_own_values(tokens):
    digits, tokens = video_digits(), torch.tensor(tokens)
    assert torch.equal(digits.tokens(digits.values(tokens)), tokens)


@given(st.floats(-0.7, 0.7))
def test_motion_is_rounded_by_at_most_three_percent_or_a_sixth_of_a_pixel(value):
    digits = video_digits()
    read = digits.values(digits.tokens(torch.tensor([value, 0, 0])))
    assert abs(read[0] - value) < 0.03 * abs(value) + 1 / 6 / 128
    assert not read[1:].any()


def test_the_guide_sharpens_cells_that_follow_it_and_no_others():
    guide = torch.ones(128, 128)
    guide[37:90, 43:85] = 2
    cells = F.avg_pool2d(-0.1 * guide[None, None], 8)
    assert (guided_upsample(cells, guide) + 0.1 * guide).abs().max() < 0.005
    assert (guided_upsample(torch.full_like(cells, 0.3), guide) - 0.3).abs().max() < 1e-4


def test_a_warp_reveals_background_behind_what_moves():
    photo, near = torch.zeros(3, 64, 64), torch.zeros(64, 64)
    near[20:40, 20:40] = 1
    photo[0], photo[2] = near, 1 - near
    warped = warp(photo, torch.stack([near * 8 / 64, 0 * near], -1)[None], near)
    frames, revealed = warped.pixels, warped.revealed
    assert revealed[0, 0, 23:37, 22:27].all()
    assert frames[0, 0, 23:37, 22:26].max() < 0.05
    assert frames[0, 0, 23:37, 30:46].min() > 0.95


def test_a_real_clip_survives_the_round_trip(pipeline, photo):
    wide = squashed(photo, 160)
    clip = torch.stack([wide[16:144, shift : shift + 128] for shift in range(17)])
    tokens = pipeline.encode(clip)
    decoded = pipeline.decode(tokens, clip[0])
    assert tokens.shape == (5, 16, 16)
    assert abs(128 * decoded.flow[-1, ..., 0].median() + 16) < 0.6
    assert (decoded.frames - clip).abs().mean() < 0.3 * (clip[0] - clip).abs().mean()
    assert torch.equal(pipeline.encode(clip[:1])[0], tokens[0])


def test_tokens_set_the_colour_of_what_is_revealed(pipeline):
    tokenizer, clip = pipeline.model.tokenizer, torch.full((5, 128, 128, 3), 0.5)
    green = torch.tensor([0.45, 0.65, 0.45])
    flow = torch.zeros(5, 128, 128, 2)
    for key in range(1, 5):
        flow[key, ..., 0], clip[key, :, -8 * key :] = -key / 16, green
    last = pipeline.decode(tokenizer.encode_keys(clip, flow), clip[0]).frames[-1]
    assert torch.allclose(last[:, -24:], green, atol=0.04)
    assert torch.allclose(last[:, :90], clip[0, :, :90], atol=1e-3)


def sliding(wide):
    """Key frames and flow of a slide by 32 pixels across a (128, 160, 3) picture."""
    flow = torch.zeros(5, 128, 128, 2)
    flow[..., 0] = -torch.arange(5)[:, None, None] / 16
    return torch.stack([wide[:, 8 * key : 8 * key + 128] for key in range(5)]), flow


@pytest.mark.parametrize("mosaic", ["fixed", "alternating"])
def test_a_sketch_lays_what_was_revealed_beside_the_photo(mosaic):
    tokenizer = AnchoredTokenizer(AnchoredConfig(mosaic=mosaic))
    wide = torch.full((128, 160, 3), 0.5)
    wide[16:48, 136:], wide[80:112, 128:] = torch.tensor([0.7, 0.4, 0.4]), 0.25
    tokens = tokenizer.encode_keys(*sliding(wide))
    anchor = Anchor(wide[:, :128], tokens[0], guide=torch.ones(128, 128))
    sketch = tokenizer.decode(tokens, anchor).sketch
    assert sketch.weight[66:190, 194:222].min() == 1
    assert sketch.weight[:, :188].max() == sketch.weight[:, 228:].max() == 0
    error = (sketch.colour[64:192, 192:224] - wide[:, 128:]).square().mean()
    assert error < 0.25 * (wide[:, 128:] - 0.5).square().mean()


def test_a_clip_of_generated_pixels_is_its_own_sketch(photo):
    wide = squashed(photo, 160)[16:144]
    sketch = measure_clip(torch.stack([wide[:, 2 * n : 2 * n + 128] for n in range(17)])).sketch
    assert (sketch.colour[68:188, 196:220] - wide[4:124, 132:156]).abs().mean() < 0.02
