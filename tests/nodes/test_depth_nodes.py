import cv2
import numpy as np
import pytest
import torch
from PIL import Image

PHOTO = torch.zeros(1, 32, 48, 3)
FLOOR = torch.linspace(0.5, 1.5, 32)[:, None].repeat(1, 48)
MILLIMETRES = (2000 / FLOOR).numpy().astype(np.uint16)


def as_load_image_does(file):
    """With a Pillow that opens 16-bit grey as I;16, which every release since 10.3 does."""
    return torch.from_numpy(np.array(Image.open(file).convert("RGB")))[None] / 255


@pytest.mark.parametrize(("channels", "damage"), [(1, "clipped to white"), (3, "dark levels")])
def test_16_bits_need_our_loader_and_the_refusal_says_so(pack, run, comfy, channels, damage):
    file, node = comfy.folder_paths.base / "input" / "mm.png", "CamViGLoadDepth"
    before = pack.NODE_CLASS_MAPPINGS[node].IS_CHANGED(file.name)
    cv2.imwrite(str(file), np.dstack([MILLIMETRES] * channels))
    assert pack.NODE_CLASS_MAPPINGS[node].IS_CHANGED(file.name) != before
    inputs = {"photo": PHOTO, "y": 0, "metric_depth": True}
    with pytest.raises(ValueError, match=f"{damage}.*{pack.NODE_DISPLAY_NAME_MAPPINGS[node]}"):
        run("PickPoint", depth=as_load_image_does(file), **inputs)
    depth = run("LoadDepth", file=file.name).depth
    assert depth[0, ..., 2].tolist() == MILLIMETRES.tolist()
    assert run("PickPoint", depth=depth, **inputs).pivot.depth == pytest.approx(2, abs=0.15)


def test_the_loader_stays_in_comfyuis_folders(run):
    with pytest.raises(ValueError, match="outside ComfyUI's input folder"):
        run("LoadDepth", file="../depth.png")


def test_a_mask_is_a_fair_map(run):
    mask = torch.zeros(1, 32, 48)
    mask[:, 8:24, 16:32] = 1
    assert run("PickPoint", photo=PHOTO, depth=mask).pivot.depth < 0.8


def test_a_prompt_without_near_has_chosen_bright_and_a_new_node_has_not(
    pack, run, model, monkeypatch
):
    floor = pack.camvig_core.depth_estimate.DepthEstimate(FLOOR)
    monkeypatch.setattr(pack.camvig_core.CamViGPipeline, "_estimate", lambda *_: floor)
    inputs = {"photo": PHOTO, "y": 0, "model": model, "depth": 1.5 - FLOOR[None]}
    assert run("PickPoint", **inputs).pivot.depth < 1
    assert run("PickPoint", near="dark", **inputs).pivot.depth > 1
    default = pack.NODE_CLASS_MAPPINGS["CamViGPickPoint"].INPUT_TYPES()["optional"]["near"][0][0]
    with pytest.raises(ValueError, match=r"Set near to dark.*use metric_depth"):
        run("PickPoint", near=default, **inputs)
