"""What the nodes ask of ComfyUI, and how their refusals reach it."""

from unittest.mock import Mock

import pytest
import torch

PHOTO = torch.zeros(1, 32, 48, 3)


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


def test_the_vram_asked_for_follows_the_work(pack, run, manager):
    model = pack.camvig_nodes.load.Model(Mock(model=torch.nn.Linear(4, 4)))
    manager.load_models_gpu.side_effect = InterruptedError
    two_frames, asked = run("CameraPath", frames=2).path, []
    for width in 96, 4096:
        with pytest.raises(InterruptedError):
            run("Generate", model=model, photo=PHOTO, path=two_frames, width=width)
        asked.append(manager.load_models_gpu.call_args.args[1])
    assert asked[0] < 0.1e9 and asked[1] > 2e9


def test_with_novram_the_weights_stay_on_the_cpu(pack, comfy, manager, monkeypatch):
    manager.vram_state = manager.VRAMState.LOW_VRAM
    patcher = comfy.comfy.model_patcher.ModelPatcher
    pack.camvig_nodes.host.Offloaded(torch.nn.Identity())
    assert patcher.call_args.args[1] is manager.get_torch_device()
    monkeypatch.setattr(manager, "vram_state", manager.VRAMState.NO_VRAM)
    pack.camvig_nodes.host.Offloaded(torch.nn.Identity())
    assert patcher.call_args.args[1] == torch.device("cpu")
