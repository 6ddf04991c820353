import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

GREEN = torch.tensor([0.0, 1, 0])


@pytest.fixture(scope="module")
def inputs(model, photo, path):
    """A near block before a wall, so that the scene has something hidden."""
    depth = torch.full((1, 40, 60, 3), 4.0)
    depth[:, 12:28, 20:40] = 2
    small = photo[None, ::4, ::4]
    return {"model": model, "photo": small, "path": path, "depth": depth, "metric_depth": True}


@pytest.fixture(scope="module")
def scene(run, inputs):
    with torch.inference_mode():
        return run("BuildScene", **inputs).scene[0]


def green_share(video):
    """Of the pixels that the photo did not have."""
    revealed = video.frames[0][video.revealed[0] > 0.99]
    return ((revealed - GREEN).abs().amax(1) < 0.2).float().mean()


def test_generate_is_build_then_render(run, inputs, scene, path):
    whole, parts = (
        run("Generate", width=96, **inputs),
        run("RenderScene", scene=scene, path=path, width=96),
    )
    for name in "frames", "revealed", "native", "depth", "tokens":
        assert getattr(whole, name)[0].equal(getattr(parts, name)[0]), name


def test_with_no_path_a_scene_lives_within_its_mask(run, scene):
    windy, left = replace(scene, motion=torch.full((16, 16, 2), 0.05)), torch.zeros(1, 8, 8)
    left[..., :3] = 1
    change = run("RenderScene", scene=windy, width=48, motion_mask=left).frames[0].std(0)
    # A moving fill can show through a soft outline beside the mask, by a grey level or two.
    assert change[:, :16].mean() > 0.003 and change[:, 24:].max() < 0.01
    assert change[:, 24:].mean() < 1e-4
    with pytest.raises(ValueError, match="2 motion masks for 1"):
        run("RenderScene", scene=windy, motion_mask=left.repeat(2, 1, 1))


def test_a_saved_scene_is_listed_and_renders_with_no_model(pack, run, scene, path, comfy, bar):
    (name,) = run("SaveScene", scene=scene).ui["text"]
    assert name in pack.NODE_CLASS_MAPPINGS["CamViGLoadScene"].INPUT_TYPES()["required"]["file"][0]
    assert run("SaveScene", scene=scene).ui["text"] != [name]
    both = scene, run("LoadScene", file=name).scene
    first, again = (run("RenderScene", scene=each, path=path).frames[0] for each in both)
    assert first.equal(again)
    comfy.comfy.model_management.load_models_gpu.assert_not_called()
    shutil.rmtree(comfy.folder_paths.base / "output" / "camvig")


@pytest.mark.parametrize(("format", "start"), [("glb", b"glTF"), ("ply", b"ply\n")])
def test_export_writes_the_format_asked_for(run, scene, comfy, format, start):
    made = run("ExportScene", scene=scene, filename_prefix=f"3d/{format}", format=format)
    file = comfy.folder_paths.base / "output" / "3d" / f"{format}_00001_.{format}"
    assert file.read_bytes().startswith(start) and made.model_3d == file
    assert made.ui["camvig_saved"] == [made.model_file] == [f"3d/{file.name}"]


def test_the_splat_output_holds_the_plys_gaussians_whatever_the_format(run, scene):
    wide = run("CameraPath", fov=80).path
    export = partial(run, "ExportScene", scene=scene, filename_prefix="3d/splat", path=wide)
    splat, ply = export(format="glb").splat, export(format="ply").model_3d
    rows = np.frombuffer(ply.read_bytes().partition(b"end_header\n")[2], "<f4").reshape(1, -1, 14)
    assert splat.sh.shape == (1, rows.shape[1], 1, 3)
    stored = splat.opacities.logit(), splat.scales.log(), splat.rotations
    assert np.allclose(torch.cat([splat.positions, splat.sh[:, :, 0], *stored], 2), rows, atol=1e-5)


@pytest.mark.parametrize("output", [0, 3])
def test_splats_are_made_only_if_their_output_is_wired(pack, run, scene, output):
    inputs = {"filename_prefix": "3d/wired", "format": "glb"}
    prompt = {
        "export": {"class_type": "CamViGExportScene", "inputs": inputs},
        "next": {"class_type": "RenderSplat", "inputs": {"splat": ["export", output]}},
    }
    pack.camvig_nodes.prompts.completed({"prompt": prompt})
    assert (run("ExportScene", scene=scene, **inputs).splat is not None) == (output == 3)


def test_scene_files_stay_in_comfyuis_folders(run, scene):
    for node in "SaveScene", "ExportScene":
        with pytest.raises(ValueError, match="outside ComfyUI's output folder"):
            run(node, scene=scene, filename_prefix="../scene")
    with pytest.raises(ValueError, match="format"):
        run("ExportScene", scene=scene, format="glb/../../x.glb")
    with pytest.raises(ValueError, match="outside ComfyUI's input folder"):
        run("LoadScene", file="../scene.safetensors")


@pytest.mark.parametrize("megapixels", [0, 0.26])
def test_paint_within_the_masks_fills_what_the_move_reveals(run, scene, path, megapixels):
    plates = run("Plates", scene=scene, megapixels=megapixels)
    assert plates.names[0] == "margin" and plates.names[-1] == "background"
    for image, mask in zip(plates.images, plates.masks, strict=True):
        assert image.shape == (*mask.shape, 3) and len(mask) == 1
        assert mask.shape[1] % 16 == mask.shape[2] % 16 == 0
        assert not megapixels or mask.numel() == pytest.approx(260_000, rel=0.05)
    pairs = zip(plates.images, plates.masks, strict=True)
    painted = [image.lerp(GREEN, mask[..., None]) for image, mask in pairs]
    (repainted,) = run("Repaint", scene=scene, images=painted).scene
    before, after = (run("RenderScene", scene=each, path=path) for each in (scene, repainted))
    assert green_share(before) == 0 and green_share(after) > 0.8
    assert after.frames[0][0].equal(before.frames[0][0])


def test_any_plate_goes_out_in_a_shape_that_comes_back(pack):
    sizes = torch.randint(8, 3000, (300, 2), generator=torch.Generator().manual_seed(0)).tolist()
    for (height, width), megapixels in zip(sizes, [0, 0.01, 1] * 100, strict=True):
        rows, columns = pack.camvig_nodes.nodes.plates._in_steps(height, width, megapixels)
        assert (
            abs(columns * height / (rows * width) - 1) <= pack.camvig_core.scene.plates.SAME_ASPECT
        )


def test_repaint_deals_a_list_to_its_scenes_and_takes_one_plate_by_name(run, scene):
    def greenness(scene):
        return [float(plate.image[plate.mask > 0][:, 1].median()) for plate in scene.plates]

    (own,) = run("Plates", scene=scene, plate=" Background").images
    images = [GREEN.expand_as(own), torch.zeros_like(own)]
    green, black = run("Repaint", scene=[scene, scene], images=images, plate="background").scene
    assert (greenness(green)[-1], greenness(black)[-1]) == (1, 0)
    assert green.plates[0].image.equal(scene.plates[0].image)
    with pytest.raises(ValueError, match=r"1 images for \d plates.*name one in plate"):
        run("Repaint", scene=scene, images=images[:1])
    with pytest.raises(ValueError, match=r"no plate 'sky'\. It has margin"):
        run("Plates", scene=scene, plate="sky")


def test_given_tokens_are_the_scenes(run, inputs, scene):
    tokens = scene.tokens.flip(2)
    assert run("BuildScene", tokens=tokens, **inputs).scene[0].tokens.equal(tokens)
    batch = inputs | {"photo": inputs["photo"].repeat(2, 1, 1, 1)}
    with pytest.raises(ValueError, match="Tokens belong to one photo"):
        run("Generate", tokens=tokens, **batch)


def test_cancel_is_heard_while_a_scene_is_built_framed_and_drawn(run, inputs, scene, path, bar):
    bar.side_effect = [None] * 4 + [InterruptedError]
    with pytest.raises(InterruptedError):
        run("BuildScene", **inputs)
    bar.side_effect, reports = None, []
    for crop in False, True:
        bar.reset_mock()
        run("RenderScene", scene=scene, path=path, crop=crop)
        reports.append([call.args[0] for call in bar.call_args_list])
    assert reports[1].count(0) > reports[0].count(0) > 0
    assert sorted(set(reports[0])) == [0, 200, 400, 600, 800, 1000]


def test_a_living_photo_in_which_nothing_moves_says_so_on_the_node(run, scene):
    frozen = replace(scene, motion=torch.zeros_like(scene.motion))
    (warning,) = run("RenderScene", scene=frozen, width=16).ui["camvig_warnings"]
    assert "move" in warning


def test_what_is_saved_under_any_prefix_is_listed_and_saved_models_are_not(
    pack, run, scene, path, comfy
):
    def listed(node):
        return pack.NODE_CLASS_MAPPINGS[f"CamViG{node}"].INPUT_TYPES()["required"]["file"][0]

    (name,) = run("SaveScene", scene=scene, filename_prefix="job/cup").ui["text"]
    folder = comfy.folder_paths.base / "output" / "job"
    save_file({"x": torch.ones(1)}, folder / "merged_00001_.safetensors")
    (folder / "caption.txt").touch()
    assert [each for each in listed("LoadScene") if each.startswith("job/")] == [name]
    (name,) = run("SavePath", path=path, filename_prefix="job/move").ui["text"]
    assert [each for each in listed("ImportPath") if each.startswith("job/")] == [name]
