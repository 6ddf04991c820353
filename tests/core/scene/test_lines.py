import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core.build.lines import Lines
from camvig_core.image.raster import centres, ramp

X, Y = 160 * centres((160, 160))
KNOWN = X < 120


def continued(picture, known=KNOWN):
    """The hole's own pixels are spoilt, so that nothing can be read from them."""
    colours = picture.where(known, X % 2)[..., None].repeat(1, 1, 3)
    lines = Lines.of(colours, known)
    return picture.take(lines.sources(known)), lines.sure


@given(st.floats(-1.5, 1.5), st.floats(60, 100), st.integers(0, 3))
def test_an_edge_runs_on_straight_at_any_angle_from_any_side(slope, height, turns):
    across = (Y - height - slope * (X - 120)) / (1 + slope**2) ** 0.5
    picture, known, near = (
        each.rot90(turns).contiguous()
        for each in (ramp(across, -1, 1), KNOWN, (X > 120) & (X < 128) & (across.abs() < 3))
    )
    found, sure = continued(picture, known)
    assert sure[near].mean() > 0.7 and not sure[known].any()
    assert (found - picture)[near].abs().mean() < 0.15


def test_grain_a_speck_and_the_holes_own_rim_are_no_lines():
    grain = torch.rand(160, 160, generator=torch.Generator().manual_seed(0))
    speck = ((X - 118).abs() < 2) & ((Y - 80).abs() < 1)
    for picture in grain, speck.float(), (X > 116).float():
        assert continued(picture)[1].max() < 0.5


def test_a_short_line_runs_on_less_far_than_a_long_one():
    short, long = (continued(((left < X) & ((Y - 80).abs() < 1.5)).float())[1] for left in (114, 0))
    assert short[80, 135] < 0.1 < 0.9 < long[80, 135]


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 999))
def test_every_pixel_continues_a_known_one(height, width, seed):
    noise = torch.rand(height, width, 4, generator=torch.Generator().manual_seed(seed))
    known = noise[..., 3] >= noise[..., 3].median()
    lines = Lines.of(noise[..., :3].contiguous(), known)
    assert known.take(lines.sources(known)).all() and ((lines.sure >= 0) & (lines.sure <= 1)).all()
