import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from camvig_trainer.data.crops import collage, random_crop
from camvig_trainer.data.holes import HOLE_SHARE, random_hole, silhouettes_of

SEEDS = st.integers(0, 2**32)


@given(SEEDS, st.sampled_from([32, 224]), st.booleans())
def test_a_hole_leaves_something_to_paint_and_something_to_paint_from(seed, side, has_masks):
    silhouettes = [np.ones((50, 40), np.uint8)] * has_masks
    hole = random_hole(side, silhouettes, np.random.default_rng(seed))
    assert hole.shape == (side, side) and HOLE_SHARE[0] < hole.mean() < HOLE_SHARE[1]


def test_only_large_masks_become_silhouettes():
    segments = np.zeros((100, 100), np.uint8)
    segments[10:60, 5:45], segments[80:90, 80:90] = 7, 2
    assert [mask.shape for mask in silhouettes_of(segments)] == [(50, 40)]


@given(SEEDS, st.integers(1, 300), st.integers(1, 300))
def test_a_crop_of_a_plain_photo_of_any_shape_is_plain_and_in_range(seed, height, width):
    rng = np.random.default_rng(seed)
    crop = random_crop(np.full((height, width, 3), (250, 90, 5), np.uint8), 32, rng)
    assert crop.dtype == np.float32 and np.ptp(crop, axis=(0, 1)).max() < 0.02
    mixed = collage(crop, 1 - crop, rng)
    assert mixed.shape == (32, 32, 3) and -1e-4 < mixed.min() <= mixed.max() < 1 + 1e-4
