import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core.build.quilt import Hole, Quilt, of_patches
from camvig_core.build.settling import settled
from camvig_core.image.raster import centres


def noise(seed, *shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(seed))


def evenly(cells, offset):
    offsets = torch.tensor(offset).repeat(*of_patches(torch.zeros(cells)).shape, 1)
    return Quilt(offsets, torch.zeros(*cells, 3))


@given(st.integers(24, 37), st.integers(2, 5), st.integers(-7, 7), st.integers(-7, 7))
def test_patches_with_one_offset_are_a_plain_copy_on_finer_cells_too(side, cell, down, across):
    picture = (255 * noise(side, side * cell, 30 * cell, 3)).byte()
    copy = picture.roll((-down * cell, -across * cell), (0, 1))
    part = slice(12 * cell, 14 * cell), slice(13 * cell, 16 * cell)
    for scale in 1, 2:
        wanted = torch.zeros(side * scale, 30 * scale, dtype=torch.bool)
        wanted[12 * scale : 14 * scale, 13 * scale : 16 * scale] = True
        sewn = evenly((side, 30), (down, across)).finer(scale).sewn(picture, wanted)
        assert torch.equal(sewn[part], copy[part])
        assert torch.equal(sewn[: 8 * cell], picture[: 8 * cell])


def test_misplaced_patches_settle_until_a_pattern_runs_through():
    x, y = 64 * centres((64, 64))
    weave = (0.5 + 0.2 * torch.sin(x * torch.pi / 4) + 0.2 * torch.sin(y * torch.pi / 3))[..., None]
    wanted, level = (x > 40) & (x < 56) & (y > 20) & (y < 44), torch.ones(64, 64)
    hole, start = Hole(~wanted, wanted, ~wanted, level, level), evenly((64, 64), (0, -32))
    jitter = (5 * noise(0, *start.offsets.shape)).long() - 2
    start = Quilt(start.offsets + jitter, torch.full((64, 64, 1), 0.5))
    errors = [
        (settled(weave, hole, start, 0 * weave, rounds).estimate - weave)[wanted].abs().mean()
        for rounds in ((), ((1, 2),) * 8)
    ]
    assert errors[1] < 0.04 < errors[0] / 2
