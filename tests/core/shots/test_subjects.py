from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import Plan
from camvig_core.camera.pivot import pivot_at, seen_along
from camvig_core.scene.subject import subject_in
from camvig_core.scene.survey import Survey
from camvig_core.shots.crops import least_zoom
from camvig_core.shots.plan import MOST_ZOOM_OUT
from camvig_core.shots.presets import PRESETS

from .surveys import field, seen


def marking(*boxes):
    """A square photo in which these boxes, in percent, are marked and stand before a wall."""
    marked = torch.zeros(100, 100)
    for left, top, right, bottom in boxes:
        marked[top:bottom, left:right] = 1
    return Survey(1.0, 1 + 0.3 * marked, marked)


def test_a_person_is_aimed_at_by_the_face_and_a_building_by_its_middle():
    person = marking((60, 10, 80, 90))
    assert subject_in(person).point == pytest.approx((0.7, 0.2), abs=0.02)
    speck = torch.zeros(100, 100)
    speck[12:15, 62:65] = 1
    for mask in None, speck, 0.5 * person.subject:
        building = Survey(1.0, person.disparity, mask)
        assert subject_in(building).point == pytest.approx((0.7, 0.5), abs=0.03)
    path = Plan("push_in", aspect=2.0).path_for(building)
    assert seen(path, building, (0.7, 0.5))[:, 0, 1] == pytest.approx(0.5, abs=0.05)
    assert subject_in(Survey(2.0, field()[:, :60])).point == (0.5, 0.5)


def corners_seen(plan, survey, box):
    """(frames, 4, 2) where the corners of a box of `marking` lie in the frames."""
    corners = [pivot_at(x / 100, y / 100, 1.0, depth=1 / 1.3) for x in box[::2] for y in box[1::2]]
    return seen_along(plan.path_for(survey), torch.tensor(corners), 1.0).numpy()


@given(
    st.sampled_from(list(PRESETS)),
    st.sampled_from([None, 9 / 16, 16 / 9]),
    st.tuples(*[st.integers(2, 30)] * 2, *[st.integers(70, 98)] * 2),
)
def test_a_preset_keeps_a_product_whole_where_the_shape_allows(preset, aspect, box):
    corners = corners_seen(Plan(preset, aspect=aspect, frames=9), marking(box), box)
    frame = np.minimum([aspect or 1, 1 / (aspect or 1)], 1)
    allowed = (np.subtract(box[2:], box[:2]) < 89 * frame) | (frame == 1)
    assert (abs(corners - 0.5)[..., allowed] < 0.503).all()
    assert corners[..., 1].min() > -0.003  # its top is kept in any shape


@pytest.mark.parametrize("shape", [(40, 72), (72, 40)])
def test_a_scene_with_no_path_serves_a_product_that_fills_the_photo(studio, texture, shape):
    marked = torch.zeros(shape)
    marked[1:-1, 1:-1] = 1
    depth = 1 / torch.linspace(0.5, 1.5, shape[0]).clamp(min=1)[:, None].repeat(1, shape[1])
    scene = replace(studio.scene(texture(*shape), depth=depth), subject=marked)
    corners = [(x, y) for x in (0.03, 0.97) for y in (0.03, 0.97)]
    for name in PRESETS:
        path = Plan(name, frames=5).path_for(scene.survey)
        assert len(scene.shoot(path)) == 5
        assert abs(seen(path, scene.survey, *corners) - 0.5).max() < 0.5, name


def tall_product(base):
    """A product that all but fills the photo's height, with a base at this disparity."""
    disparity, marked = torch.full((200, 300), 0.8), torch.zeros(200, 300)
    disparity[2:-2, 90:210], disparity[150:-2, 90:210], marked[2:-2, 90:210] = 1.3, base, 1
    return Survey(1.5, disparity, marked)


def test_a_cropped_preset_does_not_zoom_out_for_its_subject():
    survey = tall_product(1.3)
    whole, cropped = (Plan("push_in", frames=9, crop=crop).fit(survey) for crop in (False, True))
    assert "zoomed out" in whole.summary and "zoomed out" not in cropped.summary
    assert least_zoom(cropped.path, survey) == pytest.approx(1, abs=1e-3)


def test_a_preset_zooms_out_no_more_than_a_scenes_margins_allow():
    fit = Plan("push_in", frames=9).fit(tall_product(3.0))
    assert 1 / fit.zoom == pytest.approx(MOST_ZOOM_OUT)


def test_a_shaken_push_still_holds_a_higher_point_to_keep_a_head():
    fit = Plan("push_in", shake=0.1).fit(marking((35, 4, 65, 100)))
    assert fit.amount == pytest.approx(0.22 / 1.3)


@pytest.mark.parametrize("aim", [None, (0.3, 0.3)])
@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_cuts_no_head(preset, aim):
    people = marking((15, 20, 45, 100), (70, 2, 90, 100))
    head = (70, 2, 90, 20) if aim is None else (15, 20, 45, 48)
    assert (abs(corners_seen(Plan(preset, aim=aim, frames=9), people, head) - 0.5) < 0.5).all()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("preset", ["push_in", "orbit"])
def test_a_preset_keeps_the_head_of_a_child_who_touches_an_adult(preset, mirrored):
    boxes = [(25, 8, 37, 25), (15, 25, 50, 100), (50, 75, 98, 100), (86, 62, 96, 75)]
    if mirrored:
        boxes = [(100 - right, top, 100 - left, bottom) for left, top, right, bottom in boxes]
    for head in boxes[0], boxes[-1]:
        assert (abs(corners_seen(Plan(preset, frames=9), marking(*boxes), head) - 0.5) < 0.5).all()


@pytest.mark.parametrize("aspect", [None, 9 / 16, 2.2])
@pytest.mark.parametrize(
    "source", [{"preset": "push_in"}, {"preset": "pull_out"}, {"move": "zoom_in", "amount": 1.4}]
)
def test_coming_closer_keeps_the_top_of_the_subject(source, aspect):
    marked = torch.zeros(96, 96)
    marked[3:, 28:68] = 1
    survey = Survey(1.0, torch.ones(96, 96), marked)
    path = Plan(**source, aim="subject", aspect=aspect, frames=5).path_for(survey)
    top, face = seen(path, survey, (0.5, 3 / 96), subject_in(survey).point)[..., 1].T
    assert top.min() > 0.005 and face.max() < 0.75
    assert (face - top).max() > 1.15 * (face - top).min()


def test_a_slide_keeps_its_subject_near_the_middle_of_a_reel():
    survey = Survey.flat(1.5)
    track = seen(Plan("slide_left", aspect=9 / 16).path_for(survey), survey, (0.5, 0.5))
    assert 0.1 < np.ptp(track[:, 0, 0]) < 0.2
