"""A real ComfyUI, when COMFYUI_DIR names one. COMFYUI_PYTHON is its Python, if not this one.

The install is left untouched: a copy of the pack and all files go to a temporary base directory.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from urllib.error import URLError
from urllib.request import urlopen

import av
import cv2
import numpy as np
import pytest

from camvig_core import Plan
from camvig_core.metrics.evaluate import evaluate
from camvig_core.models.checkpoint import BUNDLED
from camvig_core.video_reading import read_video

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 600

pytestmark = pytest.mark.skipif("COMFYUI_DIR" not in os.environ, reason="COMFYUI_DIR is not set")


@pytest.fixture(scope="module")
def host(tmp_path_factory, published):
    base = tmp_path_factory.mktemp("base")
    shutil.copytree(published, base / "custom_nodes" / "ComfyUI-CamViG")
    (base / "elsewhere").mkdir()
    shutil.copy(BUNDLED, base / "elsewhere" / "mine.safetensors")
    for file in (ROOT / "workflows").glob("*.json"):  # empty, where ComfyUI would download them
        for node in json.loads(file.read_bytes())["nodes"]:
            for model in node["properties"].get("models", ()):
                (base / "models" / model["directory"]).mkdir(parents=True, exist_ok=True)
                (base / "models" / model["directory"] / model["name"]).touch()
    (base / "paths.yaml").write_text(f"other:\n  camvig: {base / 'elsewhere'}\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [os.environ.get("COMFYUI_PYTHON", sys.executable), "main.py", "--cpu"]
    command += ["--listen", "127.0.0.1", "--port", str(port), "--disable-api-nodes"]
    command += ["--base-directory", base, "--extra-model-paths-config", base / "paths.yaml"]
    command += ["--database-url", "sqlite:///:memory:"]

    def ask(route, body=None):
        data = None if body is None else json.dumps(body).encode()
        with urlopen(f"http://127.0.0.1:{port}{route}", data) as response:
            return json.loads(response.read() or "{}")

    def wait_for(route, ready=bool):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            time.sleep(0.3)
            try:
                if ready(answer := ask(route)):
                    return answer
            except URLError:
                continue
        pytest.fail(f"ComfyUI never answered {route}")

    def finish(prompt, meanwhile=lambda: None):
        queued = ask("/prompt", {"prompt": prompt})
        assert not queued["node_errors"]
        meanwhile()
        entry = wait_for(f"/history/{queued['prompt_id']}")[queued["prompt_id"]]
        return dict(entry["status"]["messages"]), entry["outputs"]

    with subprocess.Popen(command, cwd=os.environ["COMFYUI_DIR"]) as server:
        try:
            wait_for("/queue")
            yield SimpleNamespace(base=base, ask=ask, wait_for=wait_for, finish=finish)
        finally:
            server.kill()


def template(name, **changes):
    """A template's prompt, with changed inputs by node type."""
    prompt = json.loads((ROOT / "workflows" / "api" / f"{name}.json").read_bytes())
    for node in prompt.values():
        node["inputs"] |= changes.get(node["class_type"], {})
    return prompt


main_graph = partial(template, "main_graph")
SHORT = {"CamViGCameraPath": {"frames": 3}}


def needs(host, kind):
    if not host.ask(f"/object_info/{kind}"):
        pytest.skip(f"this ComfyUI has no {kind}")


def key_of(prompt, kind):
    return next(key for key, node in prompt.items() if node["class_type"] == kind)


def frames_of(host, prompt, *keys):
    """Run the prompt, and return each node's frames without loss. H.264 varies between runs."""
    for key in keys:
        inputs = {"images": [key, 0], "filename_prefix": key}
        prompt[f"save {key}"] = {"class_type": "SaveImage", "inputs": inputs}
    messages, outputs = host.finish(prompt)
    assert "execution_success" in messages
    saved = (outputs[f"save {key}"]["images"] for key in keys)
    return [np.stack([cv2.imread(host.base / "output" / x["filename"]) for x in y]) for y in saved]


def test_the_first_workflow_saves_a_video_that_obeys(host, pipeline, photo):
    messages, _ = host.finish(prompt := template("first_video", CamViGPhotoToVideo={"fps": 5}))
    assert "execution_success" in messages
    frames = read_video(file := host.base / "output" / "camvig" / "first_video_00001_.mp4")
    with av.open(file) as saved:
        assert saved.streams.video[0].average_rate == 5
    assert frames.shape == (20, 400, 600, 3)
    asked = Plan("orbit").path_for(pipeline.survey(photo))
    assert evaluate(frames, asked).verdict == "obeyed"
    again, _ = host.finish(prompt)
    assert set(again["execution_cached"]["nodes"]) == set(prompt)


def test_templates_model_folders_and_the_viewport_are_registered(host):
    templates = {file.stem for file in (ROOT / "workflows").glob("*.json")}
    assert set(host.ask("/workflow_templates")["ComfyUI-CamViG"]) == templates
    load = host.ask("/object_info/CamViGLoad")["CamViGLoad"]
    assert "mine.safetensors" in load["input"]["required"]["checkpoint"][0]
    inputs = {"keyframes": "8: x=1", "interpolation": "linear", "fov": 55}
    answer = host.ask("/api/camvig/view", {"node": {"type": "CamViGKeyframes", "inputs": inputs}})
    assert answer["sketch"]["caption"].startswith("9 frames")


def test_a_missing_checkpoint_is_an_error_and_not_a_silent_success(host):
    messages, _ = host.finish(main_graph(CamViGLoad={"checkpoint": "gone.safetensors"}))
    assert "no checkpoint" in messages["execution_error"]["exception_message"]


def test_a_16_bit_map_is_never_read_clipped_and_works_from_load_depth(host):
    millimetres = np.linspace(4000, 1000, 40).astype(np.uint16)[:, None].repeat(60, 1)
    cv2.imwrite(str(host.base / "input" / "mm.png"), millimetres)
    generate = {"width": 96, "metric_depth": True, "depth": ["map", 0]}
    prompt = main_graph(
        **SHORT,
        CamViGGenerate=generate,
        SaveVideo={"filename_prefix": "deep"},
    )
    prompt["map"] = {"class_type": "LoadImage", "inputs": {"image": "mm.png"}}
    if refusal := host.finish(prompt)[0].get("execution_error"):  # newer ones keep all 16 bits
        assert "LoadDepth" in refusal["exception_message"]
    prompt["map"] = {"class_type": "CamViGLoadDepth", "inputs": {"file": "mm.png"}}
    assert "execution_success" in host.finish(prompt)[0]


def test_one_scene_gives_two_videos_and_files_that_load(host):
    messages, outputs = host.finish(prompt := template("one_scene", CamViGCameraPath={"frames": 5}))
    assert "execution_success" in messages
    folder = host.base / "output" / "camvig"
    first, second = (read_video(file) for file in sorted(folder.glob("one_scene_*.mp4")))
    assert first.shape == (5, 400, 600, 3) and (first[-1] - second[-1]).abs().mean() > 0.02
    assert next(folder.glob("scene_*.glb")).read_bytes().startswith(b"glTF")
    (name,) = outputs[key_of(prompt, "CamViGSaveScene")]["text"]
    built = frames_of(host, prompt, render := key_of(prompt, "CamViGRenderScene"))
    del prompt[key_of(prompt, "CamViGLoad")]
    loader = {"class_type": "CamViGLoadScene", "inputs": {"file": name}}
    prompt[key_of(prompt, "CamViGBuildScene")] = loader
    assert np.array_equal(frames_of(host, prompt, render), built)


def test_the_inpainting_template_is_valid_and_stock_nodes_paint_its_plates(host):
    prompt = template("repaint_plates", CamViGCameraPath={"frames": 5})
    # ComfyUI checks every link and widget before it runs, and then fails on our empty model file.
    failure = host.finish(prompt)[0]["execution_error"]
    assert failure["node_type"] == "CheckpointLoaderSimple"
    plates = key_of(prompt, "CamViGPlates")
    green = {"width": 8, "height": 8, "batch_size": 1, "color": 0x00FF00}
    prompt["green"] = {"class_type": "EmptyImage", "inputs": green}
    painter = {"destination": [plates, 0], "source": ["green", 0], "mask": [plates, 1]}
    painter |= {"x": 0, "y": 0, "resize_source": True}
    prompt[key_of(prompt, "VAEDecode")] = {"class_type": "ImageCompositeMasked", "inputs": painter}
    messages, outputs = host.finish(prompt)
    assert "execution_success" in messages
    assert len(outputs[key_of(prompt, "PreviewImage")]["images"]) > 1
    frames = read_video(host.base / "output" / "camvig" / "repainted_00001_.mp4")
    painted = (frames[..., 1] - frames[..., 0] > 0.5).float().mean((1, 2))
    assert painted[0] == 0 and painted[-1] > 0.01


@pytest.mark.parametrize(
    "name",
    [
        "hand_over_to_wan",
        "hand_over_to_vace",
        "hand_over_to_uni3c",
        "hand_over_to_minimax",
        "moge_depth",
    ],
)
def test_a_template_is_valid_as_far_as_its_empty_models(host, name):
    for node in (prompt := template(name, CamViGCameraPath={"frames": 5})).values():
        needs(host, node["class_type"])
    assert "Load" in host.finish(prompt)[0]["execution_error"]["node_type"]


def test_vaces_control_video_holds_depth_once_that_is_wired(host):
    prompt = template(
        "hand_over_to_vace",
        CamViGCameraPath={"frames": 5, "amount": 15},
        CamViGGenerate={"holes": "filled"},
    )
    control = [key_of(prompt, "CamViGMaskedFrames"), 0]
    prompt[key_of(prompt, "CreateVideo")]["inputs"]["images"] = control
    unwired = json.loads(json.dumps(prompt))
    prompt[control[0]]["inputs"]["depth_frames"] = [key_of(prompt, "CamViGGenerate"), 5]
    for each in unwired, prompt:  # the first must not be remembered for the second
        assert "execution_success" in host.finish(each)[0]
    frames = read_video(host.base / "output" / "camvig" / "vace_00002_.mp4")
    grey = frames[-1][frames[-1].std(2) < 0.01]
    assert frames.shape == (5, 480, 720, 3) and len(grey) > 5000 and grey.std() > 0.05


def test_the_focus_travels_in_its_template(host):
    host.finish(template("rack_focus", CamViGCameraPath={"frames": 3, "move": "still"}))
    frames = read_video(host.base / "output" / "camvig" / "rack_focus_00001_.mp4")
    first, _, last = frames[:, :80, 500:].diff(dim=2).abs().mean((1, 2, 3))
    assert last > 2 * first


def test_a_depth_model_runs_under_comfyuis_memory_management(host, depth_anything):
    shutil.copytree(depth_anything, host.base / "elsewhere" / "tiny")
    prompt = main_graph(
        **SHORT,
        CamViGGenerate={"width": 96, "shape": ["shape", 0]},
        SaveVideo={"filename_prefix": "shaped"},
    )
    inputs = {"depth_strength": 0.5, "depth_model": "tiny"}
    prompt["shape"] = {"class_type": "CamViGShape", "inputs": inputs}
    assert "execution_success" in host.finish(prompt)[0]


def test_cancel_then_a_batch_of_photos(host):
    def cancel():
        host.wait_for("/queue", lambda queue: queue["queue_running"])
        time.sleep(3)  # to get past the quick nodes
        host.ask("/interrupt", {})

    small = {"CamViGGenerate": {"width": 96}, "SaveVideo": {"filename_prefix": "batch"}}
    messages, _ = host.finish(main_graph(CamViGCameraPath={"frames": 5000}, **small), cancel)
    assert "execution_interrupted" in messages
    prompt = main_graph(**SHORT, **small)
    generate = next(n["inputs"] for n in prompt.values() if n["class_type"] == "CamViGGenerate")
    repeat = {"image": generate["photo"], "amount": 2}
    prompt["batch"] = {"class_type": "RepeatImageBatch", "inputs": repeat}
    generate["photo"] = ["batch", 0]
    key = next(key for key, node in prompt.items() if node["inputs"] is generate)
    decode = {"model": generate["model"], "tokens": [key, 4], "photo": ["batch", 0]}
    prompt["decode"] = {"class_type": "CamViGDecode", "inputs": decode}
    prompt["shown"] = {"class_type": "PreviewImage", "inputs": {"images": ["decode", 0]}}
    assert len(host.finish(prompt)[1]["shown"]["images"]) == 2 * 17
    videos = (host.base / "output").glob("batch_*.mp4")
    assert [len(read_video(file)) for file in videos] == [3, 3]


@pytest.mark.parametrize("size", [(600, 400), (304, 400)], ids=["wide", "tall"])
def test_render_splat_of_our_export_through_our_cameras_matches_our_frames(host, size):
    needs(host, "RenderSplat")
    sides = dict(zip(("width", "height"), size, strict=True))
    prompt = template("splats", CamViGCameraPath={"frames": 2}, CamViGCameras=sides)
    photo, scene, path = (
        [key_of(prompt, kind), 0] for kind in ("LoadImage", "CamViGBuildScene", "CamViGCameraPath")
    )
    prompt[key_of(prompt, "CamViGCameras")]["inputs"]["photo"] = photo
    drawing = {"scene": scene, "path": path, "crop": False, "scene_motion": 0, **sides}
    prompt["ours"] = {"class_type": "CamViGRenderScene", "inputs": drawing}
    ours, theirs = frames_of(host, prompt, "ours", key_of(prompt, "RebatchImages"))
    matches = [cv2.PSNR(*pair) for pair in zip(ours, theirs, strict=True)]
    assert min(matches) > max(cv2.PSNR(*ours) + 5, 26)


def test_a_title_from_load_image_keeps_its_transparency_with_no_mask_wired(host):
    title = np.zeros((40, 60, 4), np.uint8)
    title[2:8] = 255
    cv2.imwrite(str(host.base / "input" / "title.png"), title)
    generate, save = {"width": 96, "look": ["look", 0]}, {"filename_prefix": "titled"}
    prompt = main_graph(CamViGGenerate=generate, SaveVideo=save, **SHORT)
    prompt["title"] = {"class_type": "LoadImage", "inputs": {"image": "title.png"}}
    inputs = {"overlay": ["title", 0], "overlay_depth": 0.3}
    prompt["look"] = {"class_type": "CamViGOverlay", "inputs": inputs}
    assert "execution_success" in host.finish(prompt)[0]
    first = read_video(host.base / "output" / "titled_00001_.mp4")[0]
    assert first[6:10].mean() > 0.9 and 0.2 < first[20:].mean() < 0.8
