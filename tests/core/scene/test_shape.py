"""The one route from any depth to a scene's disparity."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import DepthMap
from camvig_core.build.photo import SourcePhoto
from camvig_core.build.shape import survey_of
from camvig_core.depth_estimate import DepthEstimate
from camvig_core.image.raster import blur, centres, erode
from camvig_core.render.layers import LEAST_JUMP, MOST_DISPARITY
from camvig_core.scene.settings import BuildSettings

X, Y = centres((256, 256))
BOX = (abs(X - 0.5) < 0.2) & (abs(Y - 0.5) < 0.2)
GREY = torch.full((256, 256, 3), 0.5)


def shape(disparity, photo=GREY, **settings):
    source, settings = SourcePhoto.of(photo), BuildSettings(**settings)
    return survey_of(source, DepthEstimate(disparity), settings).disparity


def largest_step(disparity):
    return float(max(disparity.diff(dim=axis).abs().max() for axis in (0, 1)))


@given(st.floats(-0.6, 0.6), st.floats(-0.6, 0.6))
def test_a_plane_stays_the_same_plane(across, down):
    plane = (1 + across * (X - 0.5) + down * (Y - 0.5))[2::4, 2::4].contiguous()
    assert torch.allclose(shape(plane, GREY[:64, :64]), plane / plane.median(), atol=2e-3)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_any_size_of_noise_gives_a_finite_disparity(height, width, seed):
    generator = torch.Generator().manual_seed(seed)
    disparity, mask = torch.rand(2, 7, 5, generator=generator)
    photo = torch.rand(height, width, 3, generator=generator)
    found = shape(2 * disparity, photo, subject_mask=mask if seed % 2 else None)
    assert found.shape == (height, width) and 0 <= found.min() <= found.max() <= MOST_DISPARITY


def test_a_blurred_outline_becomes_one_tear_and_the_thing_stays_round():
    dome = 0.2 * (1 - ((X - 0.5) ** 2 + (Y - 0.5) ** 2) / 0.08)
    found = shape(blur(1 + BOX * (0.4 + dome), 1.2))
    assert (found[128].diff().abs() > LEAST_JUMP).sum() == 2
    assert (found - 1.4 - dome)[erode(BOX, 6)].abs().max() < 0.02


def test_a_low_step_stretches_on_its_far_side():
    found = shape(1 + 0.09 * BOX)
    assert largest_step(found) < LEAST_JUMP / 3
    assert found[BOX].min() > 1.05 and found[BOX].std() < 0.01


def test_a_low_step_of_a_measured_map_tears():
    found = shape(1 + 0 * X, depth=DepthMap(1 / (1 + 0.09 * BOX), metric=True))
    assert torch.allclose(found, 1 + 0.09 * BOX, atol=1e-3)


def test_a_step_inside_the_subject_stretches_and_its_outline_tears():
    hollow = (abs(X - 0.5) < 0.12) & (abs(Y - 0.5) < 0.12)
    cup, source = 1 + 0.5 * BOX - 0.25 * hollow, SourcePhoto.of(GREY)
    for subject, tears in ((None, 4), (BOX.float(), 2)):
        found = survey_of(source, DepthEstimate(cup, subject), BuildSettings()).disparity
        assert (found[128].diff().abs() > LEAST_JUMP).sum() == tears


def test_ringing_beside_a_tear_is_not_cut_loose():
    disparity = 1 + 0.6 * BOX
    top = int(BOX[:, 128].nonzero()[0])
    disparity[top, 90:160:3] += 0.04
    assert largest_step(shape(disparity)[top : top + 9, 85:165]) < 0.01


def test_a_round_thing_with_a_faint_grain_stays_round():
    dome = 1 + 0.25 * (1 - ((X - 0.5) ** 2 + (Y - 0.5) ** 2) / 0.16).clamp(min=0)
    grain = GREY + 0.05 * torch.sin(130 * X)[..., None] * (torch.sin(100 * Y) > -0.5)[..., None]
    assert (shape(dome, grain) - shape(dome)).abs().max() < 0.01


def test_a_speck_does_not_tear():
    disparity = torch.ones(256, 256)
    disparity[100, 100:102] = 1.15
    assert largest_step(shape(disparity)) < LEAST_JUMP / 2


def test_a_straight_edge_in_the_photo_does_not_bend():
    wavy, photo = 1 + 0.03 * torch.sin(25 * Y), GREY + 0.3 * (X > 0.5)[..., None]
    assert shape(wavy, photo)[20:-20, 128].std() < 0.2 * shape(wavy)[20:-20, 128].std()


def test_a_facade_stands_up_though_none_of_its_edges_is_long():
    windows = GREY + 0.3 * ((256 * X // 5 % 2) * (256 * Y % 32 < 10))[..., None]
    bowed = 1 + 0.05 * torch.cos(12 * Y)
    assert shape(bowed, windows)[:, 128].std() < 0.5 * shape(bowed)[:, 128].std()


def test_every_source_is_treated_alike_and_only_a_metric_map_keeps_its_range():
    deep = 1 + 3.0 * BOX
    own = shape(deep)
    for depth in DepthMap(deep), DepthMap(1 / deep, metric=True, estimated=True):
        assert torch.allclose(shape(deep, depth=depth), own, atol=0.02)
    assert own.max() < 1.8
    assert shape(deep, depth=DepthMap(1 / deep, metric=True)).max() == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize("inside", [1.0 + 0 * X, 1.5 - 0.5 * (X > 0.62), 0.8 + 0 * X])
def test_a_masked_thing_is_whole_and_in_front_whatever_the_estimate(inside):
    found = shape(torch.where(BOX, inside, 1), subject_mask=BOX.float())
    assert found[BOX].min() > found[~BOX].max() + LEAST_JUMP
    assert largest_step(found[80:176, 80:176]) < LEAST_JUMP / 3


@pytest.mark.parametrize("metric", [False, True])
def test_a_mask_does_not_pull_a_body_onto_its_outstretched_arm(metric):
    arm = BOX & (abs(Y - 0.5) < 0.08)
    depth = DepthMap(1 / (1 + 0.3 * BOX + 0.2 * arm), metric=True, estimated=not metric)
    masked, plain = (shape(1 + 0 * X, depth=depth, subject_mask=m) for m in (BOX.float(), None))
    body = erode(BOX & (abs(Y - 0.5) > 0.11), 3)
    assert (masked - plain)[body].abs().max() < 0.03


def test_a_spire_that_the_network_misses_stays_on_its_tower(texture):
    spire, wire = (abs(X - 0.5) < 0.006) & (abs(Y - 0.2) < 0.1), (abs(Y - 0.5) < 0.006) & (X < 0.5)
    photo = (0.4 * texture(256, 256, 0.5) + 0.3 * (256 * Y // 2 % 2)[..., None]).where(
        BOX[..., None], 0.9
    )
    photo[(spire | wire) & ~BOX] = 0.1
    found = shape(1 + 0.4 * BOX, photo)
    assert found[spire].min() > 1.35 and found[wire & (X < 0.2)].max() < 1.05


def test_a_faint_mark_on_the_backdrop_does_not_travel_with_the_thing_that_it_touches(texture):
    joint = (abs(X - 0.5) < 0.006) & (abs(Y - 0.2) < 0.1)
    photo = (0.4 * texture(256, 256, 0.5) + 0.3 * (256 * Y // 2 % 2)[..., None]).where(
        BOX[..., None], 0.9
    )
    photo[joint & ~BOX] = 0.8
    assert shape(1 + 0.4 * BOX, photo)[joint & (Y < 0.25)].max() < 1.05
