"""Living photos: from a clip's flow to a field, and from that to frames."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import CameraPath, CamViGError, Finish, MotionRegion
from camvig_core.build.motion import motion_of
from camvig_core.errors import collecting_warnings
from camvig_core.image.flow import steps
from camvig_core.image.raster import centres, dilate
from camvig_core.render.living.living import CLIP_FRAMES
from camvig_core.render.motion_region import PACE as REGION_PACE

PACE = torch.arange(1, 5)[:, None, None, None] / 4
SKY, TOWER = (slice(4, 40), slice(8, 50)), (slice(20, 128), slice(70, 82))
WIND = 0.12


def noise(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@given(st.integers(0, 10**6), st.floats(0, 6.3), st.floats(0.02, 0.2))
def test_a_regions_travel_is_read_through_noise_and_strays(seed, angle, speed):
    truth, way = torch.zeros(16, 16, 2), torch.tensor(angle)
    truth[:6, 3:] = speed * torch.stack([way.cos(), way.sin()])
    flow = truth * PACE + 0.0023 * noise(seed, 4, 16, 16, 2).round().clamp(-2, 2)
    flow[:, 12, 4] = 0.1 * PACE[:, 0, 0]
    found = motion_of(flow)
    assert not found[truth.norm(dim=2) == 0].any()
    assert (found - truth)[:6, 3:].norm(dim=2).quantile(0.9) < 0.005


def test_jitter_and_a_slipping_camera_are_no_motion():
    assert not motion_of(0.02 * noise(0, 4, 16, 16, 2)).any()
    slipping = 0.03 * PACE.expand(4, 16, 16, 2)
    assert motion_of(slipping).all() and not motion_of(slipping, "given").any()


@pytest.fixture
def skyline(studio, texture):
    """A bluish sky over reddish land, with a red tower that the motion outlines only roughly."""
    grey, depth = texture(128, 128)[..., :1], torch.full((128, 128), 4.0)
    photo = 0.5 * grey + torch.tensor([0.1, 0.25, 0.5])
    photo[60:] = 0.3 * grey[60:] + torch.tensor([0.4, 0.2, 0.0])
    photo[TOWER], depth[TOWER] = studio.RED, 2
    studio.motion[:8, :, 0] = WIND
    studio.motion[4:, 9] = 0
    return photo, depth


def pace(frames, part):
    """The median flow there, in picture fractions a frame."""
    flows = torch.stack([torch.from_numpy(x) for x in steps(frames, frames.shape[2:0:-1])])
    return flows[:, part[0], part[1]].flatten(0, 2).median(0).values.tolist()


def test_the_sky_drifts_sharp_and_loops_and_nothing_else_moves(studio, skyline):
    photo, depth = skyline
    frames, revealed = studio.film(photo, studio.move("still", frames=24), depth, scene_motion=2)
    assert (frames[0] - photo).abs().max() < 0.003 and revealed.max() == 0
    assert pace(frames, SKY) == pytest.approx([2 * WIND / CLIP_FRAMES, 0], abs=6e-4)
    change = (frames - frames[0]).abs().amax((0, 3))
    assert change[62:].max() < 0.01 and change[21:, 71:81].max() < 0.01
    assert change[24:50, 84:86].mean() > 0.5 * change[SKY].mean()  # no halo
    assert (frames[..., 2] - frames[..., 0])[:, :56, 84:].min() > 0.3  # no red is dragged
    detail = frames[:, SKY[0], SKY[1]].diff(dim=2).abs().mean((1, 2, 3))
    assert detail.min() > 0.85 * detail[0] and detail.max() < 1.1 * detail[0]
    step = (frames.roll(1, 0) - frames).abs().mean((1, 2, 3))
    assert step[0] < 1.1 * step.median() and step.max() < 1.4 * step.median()


@pytest.mark.parametrize("frames", [30, 500])
def test_the_speed_is_the_same_at_any_length_and_size(studio, skyline, frames):
    scene = studio.scene(skyline[0], depth=skyline[1])
    shot = scene.shoot(studio.move("still", frames=frames), Finish((192, 192), scene_motion=1))
    first = torch.stack([frame.pixels for frame, _ in zip(shot, range(9), strict=False)])
    assert pace(first[::2], SKY) == pytest.approx([2 * WIND / CLIP_FRAMES, 0], abs=5e-4)


def test_a_mask_says_where_motion_is_allowed(studio, skyline):
    left = (centres((10, 30))[0] < 0.3).float()
    path = studio.move("still", frames=4)
    frames, _ = studio.film(skyline[0], path, skyline[1], scene_motion=4, motion_mask=left)
    change = (frames - frames[0]).abs().amax((0, 3))
    assert change[:50, :30].mean() > 0.03 and change[:, 44:].max() < 0.01


def test_what_a_move_reveals_drifts_with_the_sky_beside_it(studio, skyline):
    path = studio.move("right", 0.12, 5)
    scene = studio.scene(skyline[0], path, skyline[1])
    alive, frozen = (scene.render(path, Finish(scene_motion=x)) for x in (4, 0))
    assert torch.equal(alive.revealed, frozen.revealed)
    change, new = (alive.frames - frozen.frames)[3].abs().amax(2), alive.revealed[3] > 0.9
    for part in (slice(24, 50), slice(50, 90)), (slice(4, 50), slice(110, 128)):
        assert new[part].sum() > 100
        assert change[part][new[part]].mean() > 0.3 * change[SKY].mean() > 0.005
    assert change[68:].max() < 0.02


def test_a_later_key_view_lives_too(studio, skyline):
    path = studio.move("pan_right", 50, 5)
    scene = studio.scene(skyline[0], path)
    alive, frozen = (scene.render(path, Finish(scene_motion=x)).frames[3] for x in (4, 0))
    change = (alive - frozen).abs().amax(2)
    assert len(scene.key_views) > 2 and change[4:40, 90:].mean() > 0.005
    assert change[80:].max() < 0.02


def test_a_repainted_sky_drifts(studio, skyline):
    path, scene = studio.move("right", 0.2, 5), studio.scene(skyline[0])
    plain = scene.repainted(
        [torch.tensor([0.35, 0.5, 0.75]).expand_as(x.image) for x in scene.plates]
    )
    ours, painted = (x.render(path, Finish(scene_motion=4)).frames[3] for x in (scene, plain))
    assert painted[4:50, -6:].std((0, 1)).max() < 0.3 * ours[4:50, -6:].std((0, 1)).max()


def test_the_sun_and_a_wire_stay_put(studio, texture):
    photo = 0.25 * texture(160, 160, 6)[..., :1] + torch.tensor([0.3, 0.4, 0.6])
    sun = (centres((160, 160)) - 0.3).norm(dim=0) < 0.04
    photo[sun], photo[:, 120] = 1, 0.1
    studio.motion[..., 0] = WIND
    frames, _ = studio.film(photo, studio.move("still", frames=8), scene_motion=4)
    assert (frames - frames[0]).abs().mean() > 0.003
    assert ((frames[..., 0] > 0.8) == sun).all()
    assert ((frames[..., 2] < 0.45) == (photo[..., 2] < 0.45)).all()


@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (40, 30)])
def test_blank_and_odd_photos_stay_what_they_are(studio, shape):
    studio.motion[:9] = 0.1
    scene = studio.scene(torch.full((*shape, 3), 0.4))
    finish = Finish(scene_motion=1, motion_regions=[MotionRegion(torch.eye(2), "up")])
    with pytest.warns(UserWarning, match="too plain"):
        frames = scene.render(CameraPath.move("still", frames=3), finish).frames
    assert (frames - 0.4).abs().max() < 0.01


def test_with_no_path_a_scene_lives_and_with_no_motion_it_is_the_photo(studio, skyline):
    scene = studio.scene(skyline[0])
    assert scene.shoot().living.strength == 1 and scene.shoot(studio.move("left")).living is None
    with pytest.warns(UserWarning, match="no sky or water"):
        frozen = replace(scene, motion=0 * scene.motion).shoot()
    assert all(torch.equal(frame.pixels, scene.photo) for frame in frozen)


def test_a_living_photo_warns_just_when_nothing_can_be_seen_to_move(studio, skyline):
    def warning(photo, **settings):
        with collecting_warnings() as messages:
            studio.film(photo, studio.move("still"), scene_motion=1, **settings)
        return "".join(messages)

    photo = skyline[0][::2, ::2].contiguous()
    assert not warning(photo)
    assert "motion mask" in warning(photo, motion_mask=painted((slice(90, 128), slice(None))))
    photo[:30] = torch.tensor([0.3, 0.5, 0.8])
    assert "no clouds" in warning(photo)


def painted(part):
    mask = torch.zeros(128, 128)
    mask[part] = 1
    return mask


FALL, RIVER = (slice(64, 128), slice(10, 50)), (slice(70, 120), slice(84, 128))


def test_painted_regions_each_flow_their_own_way_and_loop(studio, skyline):
    regions = MotionRegion(painted(FALL), "down"), MotionRegion(painted(RIVER), 180, 0.5)
    path = studio.move("still", frames=24)
    frames, _ = studio.film(skyline[0], path, skyline[1], motion_regions=regions)
    assert (frames[0] - skyline[0]).abs().max() < 0.003
    assert pace(frames, (slice(76, 116), slice(18, 42))) == pytest.approx(
        [0, REGION_PACE], abs=7e-4
    )
    river = pace(frames, (slice(78, 112), slice(94, 120)))
    assert river == pytest.approx([-REGION_PACE / 2, 0], abs=5e-4)
    change = (frames - frames[0]).abs().amax((0, 3))
    assert change[dilate(painted(FALL) + painted(RIVER), 3) == 0].max() < 0.01
    step = (frames.roll(1, 0) - frames).abs().mean((1, 2, 3))
    assert step[0] < 1.2 * step.median()


def test_a_region_overrides_the_sky_and_the_regions_before_it(studio, skyline):
    left, held = (slice(0, 56), slice(0, 64)), (slice(0, 56), slice(0, 20))
    regions = MotionRegion(painted(left), "left"), MotionRegion(painted(held), "up", 0)
    path = studio.move("still", frames=12)
    frames, _ = studio.film(skyline[0], path, skyline[1], scene_motion=2, motion_regions=regions)
    assert pace(frames, (slice(8, 48), slice(28, 56)))[0] < -0.7 * REGION_PACE
    assert pace(frames, (slice(4, 40), slice(92, 124)))[0] > WIND / CLIP_FRAMES
    assert (frames - frames[0])[:, :54, :18].abs().max() < 0.01


def test_a_painted_region_stays_on_its_place_in_a_later_key_view(studio, texture):
    path = CameraPath.move("roll_cw", 180, frames=3)
    region = MotionRegion(painted((slice(0, 50), slice(None))), "right", 4)
    scene = studio.scene(texture(48, 48), path)
    alive, frozen = (scene.render(path, Finish(motion_regions=x)).frames[2] for x in ([region], []))
    change = (alive - frozen).abs().amax(2)
    assert change[32:].mean() > 0.01 and change[:24].max() < 0.02


@pytest.mark.parametrize(
    ("mask", "direction", "speed", "named"),
    [
        (torch.zeros(4, 4), "up", 1, "all black"),
        (torch.ones(4, 4, 3), "up", 1, "height, width"),
        (torch.ones(4, 4), "north", 1, "direction"),
        (torch.ones(4, 4), float("inf"), 1, "direction"),
        (torch.ones(4, 4), 0, -1, "speed"),
    ],
)
def test_a_bad_region_is_refused(mask, direction, speed, named):
    with pytest.raises(CamViGError, match=named):
        MotionRegion(mask, direction, speed)
