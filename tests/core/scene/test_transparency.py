import pytest
import torch

from camvig_core import CameraPath, CamViGError, Finish, Look, Plan, Scene
from camvig_core.image.raster import centres
from camvig_core.io.photo import to_tensor
from camvig_core.scene import scene as scene_module
from camvig_core.shots.presets import PRESETS

KEPT = Finish(alpha=True)


@pytest.fixture
def disc(studio):
    """Red, with a soft rim. Like many cut-outs, it stores white where it is clear."""
    alpha = ((0.3 - (centres((100, 100)) - 0.5).norm(dim=0)) * 30).clamp(0, 1)
    colours = torch.where(alpha[..., None] > 0, studio.RED, 1.0)
    return (255 * torch.dstack([colours, alpha])).round() / 255


@pytest.mark.parametrize("look", [Look(), Look(blur=5, shutter=90, stereo=1)])
def test_alpha_moves_with_its_thing_and_nothing_is_white(studio, disc, look):
    video = studio.scene(disc, alpha=True).render(
        studio.move("right", 0.1), Finish(look=look, alpha=True)
    )
    assert (video.frames[video.alpha > 0] - studio.RED).abs().max() < 0.03
    moved = video.alpha[1, :, :100]
    assert studio.centroid(moved) == pytest.approx([40, 50], abs=1)
    assert moved.sum() == pytest.approx(disc[..., 3].sum().item(), rel=0.07)
    assert moved[:, 80:].max() == 0


def test_the_first_frame_is_the_cut_out_and_lies_on_white_unless_alpha_is_asked_for(studio, disc):
    scene, path = studio.scene(disc, alpha=True), studio.move("right")
    assert torch.equal(scene.render(path, KEPT).alpha[0], disc[..., 3])
    assert next(iter(scene.shoot(path, KEPT))).picture[50, 50].tolist() == [255, 0, 0, 255]
    video = scene.render(path)
    assert video.alpha is None and (video.frames[0] - to_tensor(disc)).abs().max() < 0.03
    assert video.revealed[0].max() == 0


def test_a_saved_scene_keeps_its_alpha(studio, disc, tmp_path):
    scene, path = studio.scene(disc, alpha=True), studio.move("right")
    scene.save(tmp_path / "a.safetensors")
    loaded = Scene.load(tmp_path / "a.safetensors", "cpu")
    assert torch.equal(loaded.render(path, KEPT).alpha, scene.render(path, KEPT).alpha)
    with pytest.raises(CamViGError, match="it again with `alpha`"):
        studio.scene(to_tensor(disc)).render(path, KEPT)


def test_presets_do_not_crop_into_a_cut_out_to_hide_a_border_that_is_clear(studio, disc):
    scene = studio.scene(disc, alpha=True)
    shots = {x: scene.shoot(Plan(x, frames=5).path_for(scene.survey), KEPT) for x in PRESETS}
    for frame in shots["sway"]:
        assert (frame.alpha / 255).sum() == pytest.approx(disc[..., 3].sum().item(), rel=0.05)
        assert studio.centroid(frame.alpha / 255) == pytest.approx([50, 50], abs=2)


def test_an_overlay_shows_in_the_alpha(studio, disc):
    overlay = torch.zeros(100, 100, 4)
    overlay[45:55, :, 3] = 0.5
    finish = Finish(look=Look(overlay=overlay), alpha=True)
    video = studio.scene(disc, alpha=True).render(studio.move("still", frames=1), finish)
    assert video.alpha[0, [50, 50, 5], [50, 5, 5]].tolist() == pytest.approx([1, 0.5, 0], abs=0.02)


def test_an_opaque_photo_is_opaque(studio):
    scene = studio.scene(to_tensor(studio.square()[0], alpha=True), alpha=True)
    assert scene.alpha is None and scene.render(studio.move("right"), KEPT).alpha.min() == 1


def test_what_is_clear_stays_clear_through_a_long_move(studio, disc):
    path = CameraPath.move("right", 0.9, 3)
    scene = studio.scene(disc, path, alpha=True)
    assert len(scene.key_views) > 1 and scene.render(path, KEPT).alpha[-1].max() < 0.02


def test_an_export_lies_on_white(studio, disc, monkeypatch):
    exported = []
    monkeypatch.setattr(scene_module, "write_export", lambda *parts: exported.extend(parts[:3]))
    studio.scene(disc, alpha=True).export("a.glb")
    _, photo, (view,) = exported
    assert (photo / 255 - to_tensor(disc)).abs().max() < 0.03
    assert view.layers[-1].colour.min() > 250
