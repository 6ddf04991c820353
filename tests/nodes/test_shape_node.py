import shutil

import pytest
import torch

from camvig_core.camera.pivot import depth_at


@pytest.fixture(scope="module")
def small(photo):
    return photo[None, ::4, ::4]


@pytest.fixture
def tiny(comfy, depth_anything):
    folder = comfy.folder_paths.base / "models" / "camvig" / "depth" / "tiny"
    yield shutil.copytree(depth_anything, folder)
    shutil.rmtree(folder.parent)


def in_scene(run, x, y, **inputs):
    """The depth of the built scene at that point."""
    view = run("BuildScene", **inputs).scene[0].key_views[0]

    def at(plane):
        plane = view.in_picture(plane)
        return float(plane[int(y * len(plane)), int(x * plane.shape[1])])

    return 1 / next(at(layer.disparity) for layer in view.layers if at(layer.alpha) > 127)


def test_a_marked_subject_comes_forward_in_the_scene_and_for_pick_point(run, model, small, path):
    mask = torch.zeros(1, 20, 30)
    mask[:, 2:8, 23:28] = 1.01
    at = {"x": 0.85, "y": 0.25, "model": model, "photo": small}
    shape = run("Shape", subject_mask=mask).shape
    marked = run("PickPoint", shape=shape, **at).pivot.depth
    assert marked < 0.95 * run("PickPoint", **at).pivot.depth
    assert marked == pytest.approx(in_scene(run, shape=shape, path=path, **at), rel=0.04)
    with pytest.raises(ValueError, match="2 subject masks for 1 photos"):
        two = run("Shape", subject_mask=mask.repeat(2, 1, 1)).shape
        run("Generate", model=model, photo=small, shape=two)


@pytest.mark.parametrize(("strength", "depth"), [(0, 1), (1, 1 / 2), (2, 1 / 3)])
def test_pick_point_follows_the_depth_strength(run, small, strength, depth):
    distances = torch.full((1, 20, 30, 3), 4.0)
    distances[:, 6:14, 10:20] = 2
    shape = run("Shape", depth_strength=strength).shape
    pivot = run("PickPoint", photo=small, depth=distances, metric_depth=True, shape=shape).pivot
    assert pivot.depth == pytest.approx(depth, abs=0.01)


def test_a_depth_model_shapes_the_scene_and_the_pick(run, model, small, path, tiny, comfy):
    shape = run("Shape", depth_model="depth/tiny").shape
    own, other = (
        each.survey(small[0]).disparity for each in (model.ready(), shape.pipeline(model))
    )
    assert len(comfy.comfy.model_management.load_models_gpu.call_args.args[0]) == 3
    inputs = {"model": model, "photo": small, "shape": shape}
    picked = run("PickPoint", x=0.2, y=0.1, **inputs).pivot.depth
    assert picked == depth_at(0.2, 0.1, other) != depth_at(0.2, 0.1, own)
    # This untrained model's depth is speckled, so we compare whole maps and not one texel.
    built = run("BuildScene", path=path, **inputs).scene[0].survey.disparity
    errors = [float((built - each).abs().median()) for each in (own, other)]
    assert errors[1] < errors[0] / 3


def test_a_workflow_can_name_only_depth_models_in_our_folders(pack, run, tiny, depth_anything):
    node = pack.NODE_CLASS_MAPPINGS["CamViGShape"]
    shutil.copytree(tiny, tiny.with_name("dinov2-base"))
    assert node.INPUT_TYPES()["required"]["depth_model"][0][1:] == ["depth/tiny"]
    for name in str(depth_anything), "../camvig/depth/tiny", "depth", "":
        with pytest.raises(ValueError, match=r"no depth model .* in models/camvig"):
            run("Shape", depth_model=name)


def test_a_depth_model_is_loaded_again_only_when_its_files_change(pack, tiny):
    node = pack.camvig_nodes.nodes.shape.CamViGShape()
    first, second = (node.run(strength, "depth/tiny")[0].depth_model for strength in (1, 2))
    (config := tiny / "config.json").write_text(config.read_text() + "\n")
    assert first is second is not node.run(2, "depth/tiny")[0].depth_model
