"""What the nodes ask of ComfyUI, and how their refusals reach it."""

from unittest.mock import Mock

import pytest
import torch

PHOTO = torch.zeros(1, 32, 48, 3)
GPU = torch.device("cuda:1")


@pytest.fixture
def manager(comfy):
    yield comfy.comfy.model_management
    comfy.comfy.reset_mock(side_effect=True)


def test_advice_names_only_the_running_nodes_inputs(pack, run):
    remedies = "lower {size}", "turn on {crop}", "use {device}", "give another {photo}"
    model = Mock(**{"ready.side_effect": pack.camvig_core.CamViGError("No {way}.", *remedies)})
    for node, advice in {
        "Generate": "Lower width and height, or turn on crop, or give another photo.",
        "NativeClip": "Give another photo.",
    }.items():
        with pytest.raises(ValueError) as refusal:
            run(node, model=model, photo=PHOTO)
        assert str(refusal.value) == f"No {{way}}. {advice}"


def test_advice_names_import_path_only_where_the_path_comes_from_one(run, model):
    circle = run("CameraPath", move="orbit_left", amount=360, frames=37, easing="linear").path
    imported = run("ImportPath", file=run("SavePath", path=circle).ui["text"][0]).path
    for path, is_named in (circle, False), (run("CameraPath", previous=imported).path, True):
        with pytest.raises(ValueError, match="can be drawn is") as refusal:
            run("Generate", model=model, photo=PHOTO, path=path)
        assert ("ImportPath's last_frame" in str(refusal.value)) == is_named


def test_comfyui_is_asked_for_ram_before_the_check(pack, run, manager, monkeypatch):
    def free_bytes():
        return sum(call.args[0] for call in manager.ensure_pin_budget.call_args_list)

    manager.ensure_pin_budget.reset_mock()
    monkeypatch.setattr(pack.camvig_core.memory, "free_bytes", free_bytes)
    with pytest.raises(InterruptedError):
        run("Generate", model=Mock(**{"ready.side_effect": InterruptedError}), photo=PHOTO)
    manager.ensure_pin_budget.reset_mock()
    assert run("MaskedFrames", frames=PHOTO, revealed=PHOTO[..., 0], for_vace=False).length == 1
    assert free_bytes() > 0


def test_wan_camera_asks_for_the_ram_of_its_embedding(run, path, manager):
    rays = run("WanCamera", path=path, width=64, height=32, length=9).camera_embedding
    manager.ensure_pin_budget.assert_called_with(rays.nbytes)


def test_cancel_is_heard_at_each_frame_that_is_handed_over(run, path, bar):
    run("WanCamera", path=path, width=16, height=16, length=9)
    assert bar.call_count >= 9
    bar.reset_mock()
    run("MaskedFrames", frames=PHOTO.expand(5, -1, -1, -1), revealed=PHOTO[..., 0])
    assert bar.call_count == 5


def test_a_scene_is_drawn_on_comfyuis_device_with_room_that_follows_the_work(
    pack, run, manager, monkeypatch
):
    def shoot(scene, *_):
        raise InterruptedError(scene.device)

    monkeypatch.setattr(manager.get_torch_device, "return_value", GPU)
    monkeypatch.setattr(pack.camvig_core.Scene, "shoot", shoot)
    scene = pack.camvig_core.Scene(PHOTO[0], *[None] * 6, device=torch.device("cpu"))
    two_frames = run("CameraPath", frames=2).path
    for width in 96, 4096:
        with pytest.raises(InterruptedError, match="cuda:1"):
            run("RenderScene", scene=scene, path=two_frames, width=width)
    (small, device), (large, _) = (call.args for call in manager.free_memory.call_args_list)
    assert small < 0.1e9 and large > 1e9 and device == GPU


def test_with_novram_the_weights_stay_on_the_cpu(pack, comfy, manager, monkeypatch):
    manager.vram_state = manager.VRAMState.LOW_VRAM
    monkeypatch.setattr(manager.get_torch_device, "return_value", GPU)
    patcher = comfy.comfy.model_patcher.ModelPatcher
    pack.camvig_nodes.host.Offloaded(torch.nn.Identity())
    assert patcher.call_args.args[1] == GPU
    monkeypatch.setattr(manager, "vram_state", manager.VRAMState.NO_VRAM)
    pack.camvig_nodes.host.Offloaded(torch.nn.Identity())
    assert patcher.call_args.args[1] == torch.device("cpu")


def test_the_widget_at_fault_is_named_though_another_holds_the_same_number(run):
    with pytest.raises(ValueError, match=r"^Check amount\. "):
        run("CameraPath", move="left", amount=101, frames=101)
