import pytest
import torch


@pytest.fixture
def scene(small_scene):
    return small_scene


def test_chained_looks_draw_what_python_does(run, pack, scene, small, path):
    clear = torch.ones(1, 8, 12)
    clear[:, 1:3] = 0
    point = run("PickPoint", photo=small, x=0.9, y=0.1).pivot
    look = run("Focus", blur=5, focus_to=point).look
    look = run("MotionBlur", look=look).look
    look = run("Overlay", overlay=torch.ones(1, 8, 12, 3), transparency=clear, look=look).look
    made = run("RenderScene", scene=scene, path=path, look=run("Stereo", look=look).look)
    title, core = torch.dstack([torch.ones(8, 12, 3), 1 - clear[0]]), pack.camvig_core
    finish = core.Finish(look=core.Look(5, None, (0.9, 0.1), 180, title, None, 1))
    assert torch.equal(made.frames[0], scene.render(path, finish).frames)
    assert made.frames[0].shape == (5, 80, 240, 3) and made.transparency[0].max() == 0


def test_depth_frames_are_made_when_asked_for_and_lie_under_the_mask(run, scene, path):
    assert run("RenderScene", scene=scene, path=path).depth_frames == [None]
    made = run("RenderScene", scene=scene, path=path, draw_depth=True)
    inputs = {name: getattr(made, name)[0] for name in ("frames", "revealed", "depth_frames")}
    handed = run("MaskedFrames", for_vace=False, **inputs)
    masked = handed.control_masks[..., None] > 0
    assert torch.equal(handed.control_video, inputs["depth_frames"].where(masked, inputs["frames"]))
    assert masked.any() and inputs["depth_frames"].std() > 0.05
    with pytest.raises(ValueError, match="2 depth frames for 5"):
        run("MaskedFrames", **inputs | {"depth_frames": inputs["depth_frames"][:2]})


def test_load_images_mask_comes_out_as_it_went_in(run, model, small, path):
    clear = torch.ones(1, 80, 120)
    clear[:, 20:60, 30:80] = 0
    inputs = {"model": model, "photo": small, "path": path, "transparency": clear}
    (made,) = run("Generate", **inputs).transparency
    assert torch.equal(made[0], clear[0]) and not torch.equal(made[-1], clear[0])
    (scene,) = run("BuildScene", **inputs).scene
    assert torch.equal(run("RenderScene", scene=scene, path=path).transparency[0], made)
    with pytest.raises(ValueError, match="2 transparency masks for 1"):
        run("Generate", **inputs | {"transparency": clear.repeat(2, 1, 1)})


def test_an_overlay_is_refused_in_the_nodes_own_words(run):
    with pytest.raises(ValueError, match="Set overlay_depth between"):
        run("Overlay", overlay=torch.ones(1, 4, 4, 3), overlay_depth=0.01)
    with pytest.raises(ValueError, match="batch of 2"):
        run("Overlay", overlay=torch.ones(2, 4, 4, 3))


def test_depth_is_drawn_by_the_node_whose_depth_frames_are_wired(pack):
    prompt = {key: {"class_type": "CamViGRenderScene", "inputs": {}} for key in "12"}
    prompt["3"] = {"class_type": "Other", "inputs": {"frames": ["1", 0], "depth": ["2", 5]}}
    pack.camvig_nodes.prompts.completed({"prompt": prompt})
    assert [prompt[key]["inputs"] for key in "12"] == [{}, {"draw_depth": True}]


def test_an_overlay_gets_load_images_mask_or_says_that_it_is_solid(pack, run):
    prompt = {"title": {"class_type": "LoadImage", "inputs": {"image": "camvig_coffee.jpg"}}}
    for key, wired in {"bare": {}, "masked": {"transparency": ["other", 0]}}.items():
        prompt[key] = {"class_type": "CamViGOverlay", "inputs": {"overlay": ["title", 0], **wired}}
    pack.camvig_nodes.prompts.completed({"prompt": prompt})
    assert prompt["bare"]["inputs"]["transparency"] == ["title", 1]
    assert prompt["masked"]["inputs"]["transparency"] == ["other", 0]
    (warning,) = run("Overlay", overlay=torch.ones(1, 4, 4, 3)).ui["camvig_warnings"]
    assert "solid card" in warning
    assert not run("Overlay", overlay=torch.full((1, 4, 4, 4), 0.5)).ui["camvig_warnings"]


def test_a_second_look_of_one_kind_does_not_drop_the_first_in_silence(run):
    title = torch.full((1, 4, 4, 4), 0.5)
    look = run("Focus", look=run("Overlay", overlay=title).look)
    assert not look.ui["camvig_warnings"]
    assert "replaces" in run("Focus", look=look.look).ui["camvig_warnings"][0]
    with pytest.raises(ValueError, match="one overlay"):
        run("Overlay", overlay=title, look=look.look)


def test_masked_frames_holes_are_grey_or_the_colour_asked_for(run):
    inputs = {"frames": torch.zeros(1, 16, 16, 3), "revealed": torch.ones(1, 16, 16)}
    assert run("MaskedFrames", **inputs).control_video.unique().tolist() == [0.5]
    magenta = run("MaskedFrames", hole_colour="magenta", **inputs).control_video
    assert magenta.mean((0, 1, 2)).tolist() == [1, 0, 1]


def test_open_holes_allow_an_orbit_that_is_otherwise_refused(run, ask, model, small, scene):
    settings = {"move": "orbit_right", "amount": 80, "frames": 3, "fov": 55, "easing": "linear"}
    inputs = {"path": run("CameraPath", **settings).path, "width": 60}
    with pytest.raises(ValueError, match=r"can be drawn.* holes to open .* 90 degrees"):
        run("RenderScene", scene=scene, **inputs)
    made = run("Generate", model=model, photo=small, holes="open", draw_depth=True, **inputs)
    shares = made.revealed[0].mean((1, 2))
    assert shares[0] == 0 and 0.1 < shares[1] < shares[2] < 1
    assert made.frames[0][made.revealed[0] > 0].unique().tolist() == [0.5]
    assert made.depth_frames[0].shape == made.frames[0].shape == (3, 40, 60, 3)
    request = {"scene": made.ui["camvig_scene"][0], "drawing": {"holes": "open"}}
    for amount, refused in (80, None), (100, 2):
        node = {"type": "CamViGCameraPath", "inputs": settings | {"amount": amount}}
        assert ask("view", node=node, **request)["playback"]["refused"] == refused
    with pytest.raises(ValueError, match=r"^Check holes\. "):
        run("RenderScene", scene=scene, holes="open", scene_motion=1, **inputs)


def test_chained_motion_regions_flow_as_in_python_and_leave_the_rest_still(run, pack, scene):
    masks = torch.zeros(2, 1, 8, 12)
    masks[0, ..., :3] = masks[1, ..., 9:] = 1
    regions = run("MotionRegion", mask=masks[0], speed=3).motion_regions
    regions = run("MotionRegion", mask=masks[1], direction=0, motion_regions=regions).motion_regions
    still, core = run("CameraPath", move="still", frames=6).path, pack.camvig_core
    (frames,) = run("RenderScene", scene=scene, path=still, motion_regions=regions).frames
    wanted = core.MotionRegion(masks[0, 0], "down", 3), core.MotionRegion(masks[1, 0], "right")
    assert frames.equal(scene.render(still, core.Finish(motion_regions=wanted)).frames)
    change = frames.std(0)
    assert min(change[:, :25].mean(), change[:, 95:].mean()) > 0.003 > change[:, 45:75].max()
