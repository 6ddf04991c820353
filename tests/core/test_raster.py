import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core.image.raster import nearest, push_pull

sides, seeds = st.integers(1, 30), st.integers(0, 2**16)


@given(sides, sides, seeds)
def test_spreading_keeps_what_is_known_and_stays_within_its_range(height, width, seed):
    random = torch.Generator().manual_seed(seed)
    image = 2 + torch.rand(height, width, 3, generator=random)
    known = torch.rand(height, width, generator=random) < 0.05
    known[-1, -1] = True
    continued = push_pull(image.where(known[..., None], 99), known)
    assert torch.equal(continued[known], image[known])
    assert continued.min() > 1.99 and continued.max() < 3.01


@given(sides, sides, seeds)
def test_the_nearest_mark_is_marked_and_about_as_far_as_said(height, width, seed):
    marked = torch.rand(height, width, generator=torch.Generator().manual_seed(seed)) < 0.03
    marked[0, 0] = True
    distance, index = nearest(marked)
    rows, columns = (
        index // width - torch.arange(height)[:, None],
        index % width - torch.arange(width),
    )
    assert marked.take(index).all()
    torch.testing.assert_close(rows.float().hypot(columns.float()), distance, rtol=0.08, atol=0)
