"""What the pack promises ComfyUI and saved workflows."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
WORKFLOWS = sorted((ROOT / "workflows").glob("*.json"))
STYLE = "loop shake shake_seed"
SAMPLING = "temperature top_k guidance"
PLAN = "aspect duration fps loop fov metric_depth near"
DRAWN = "look draw_depth motion_mask holes motion_regions"
VIDEO = "frames revealed native depth tokens depth_frames transparency video path"
# Workflows store widgets and outputs by position, so these may only grow at the end.
PROMISED = {
    "PhotoToVideo": (
        "photo preset duration aspect amount loop scene_motion long_side fps fov",
        "video frames path",
    ),
    "Cameras": ("path width height", "each_camera camera_list width height"),
    "Load": ("checkpoint", "model"),
    "CameraPath": (f"move amount frames fov easing join {STYLE}", "path preview"),
    "Keyframes": (f"keyframes interpolation fov {STYLE}", "path preview"),
    "ImportPath": (f"file strength fit frames fov rotation_order camera {STYLE}", "path preview"),
    "Framing": (f"preset amount centred crop {PLAN}", "path preview"),
    "KenBurns": (f"start end parallax {PLAN}", "path preview"),
    "PickPoint": ("photo x y metric_depth", "pivot"),
    "LoadDepth": ("file", "depth"),
    "Generate": (
        f"model photo seed width height crop scene_motion {SAMPLING} metric_depth",
        VIDEO,
    ),
    "MotionRegion": ("mask direction speed", "motion_regions"),
    "Focus": ("blur", "look"),
    "MotionBlur": ("shutter", "look"),
    "Overlay": ("overlay overlay_depth", "look"),
    "Stereo": ("stereo", "look"),
    "Shape": ("depth_strength depth_model", "shape fov"),
    "BuildScene": (f"model photo seed {SAMPLING} metric_depth near", "scene"),
    "RenderScene": ("scene width height crop scene_motion", VIDEO),
    "SaveScene": ("scene filename_prefix", ""),
    "LoadScene": ("file", "scene"),
    "ExportScene": ("scene filename_prefix format", "model_3d camera_info model_file splat"),
    "Plates": ("scene megapixels plate", "images masks names"),
    "Repaint": ("scene images plate", "scene"),
    "FlowEval": (
        "frames",
        "report flow plot obeyed total_flow_mse direction_agreement rotation_error parallax speed",
    ),
    "SavePath": ("path filename_prefix format width height fps rotation_order", ""),
    "WanCamera": (
        "path width height length travel_scale stock_lens",
        "camera_embedding width height length poses start_image",
    ),
    "MaskedFrames": (
        "frames revealed grow for_vace",
        "control_video control_masks width height length",
    ),
    "Encode": ("model frames", "tokens"),
    "NativeClip": (f"model photo seed {SAMPLING}", "native tokens"),
    "Decode": ("model tokens photo", "native"),
}


def test_ids_inputs_and_outputs_keep_their_order(pack):
    assert {
        name.removeprefix("CamViG"): (
            " ".join(node.INPUT_TYPES()["required"]),
            " ".join(getattr(node, "RETURN_NAMES", ())),
        )
        for name, node in pack.NODE_CLASS_MAPPINGS.items()
    } == PROMISED


def test_optional_inputs_grow_only_at_the_end(pack):
    for name, order in {
        "Generate": f"path depth near shape tokens transparency {DRAWN}",
        "RenderScene": f"path {DRAWN}",
        "Shape": "subject_mask geometry depth metric_depth near",
        "ImportPath": "poses photo last_frame cameras fps",
        "PickPoint": "model depth near shape",
        "BuildScene": "path depth shape tokens transparency",
    }.items():
        assert (
            " ".join(pack.NODE_CLASS_MAPPINGS[f"CamViG{name}"].INPUT_TYPES()["optional"]) == order
        )


@pytest.mark.parametrize("name", PROMISED)
def test_every_input_and_output_is_explained(pack, name):
    node = pack.NODE_CLASS_MAPPINGS[f"CamViG{name}"]
    page = (ROOT / pack.WEB_DIRECTORY / "docs" / f"CamViG{name}.md").read_text(encoding="utf-8")
    for key, (_, options) in pack.camvig_nodes.inputs.declarations.declarations_of(node).items():
        assert options["tooltip"] and f"`{key}`" in page
    assert len(getattr(node, "OUTPUT_TOOLTIPS", ())) == len(node.RETURN_TYPES)


def test_loading_needs_no_comfyui_and_leaves_slow_imports_for_later():
    script = f"""
import importlib.util, sys
path = list(sys.path)
spec = importlib.util.spec_from_file_location("a-pack", {str(ROOT / "__init__.py")!r})
pack = sys.modules["a-pack"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(pack)
assert all(node.INPUT_TYPES() for node in pack.NODE_CLASS_MAPPINGS.values())
assert sys.path == path
unwanted = {{"transformers", "av", "pi_heif", "OpenEXR", "camvig_core", "camvig_trainer"}}
print(*unwanted & set(sys.modules))
"""
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()


@pytest.mark.parametrize("file", WORKFLOWS, ids=lambda file: file.stem)
def test_templates_come_with_a_note_a_thumbnail_and_their_inputs(pack, comfy, file):
    assert "MarkdownNote" in {node["type"] for node in json.loads(file.read_bytes())["nodes"]}
    with Image.open(file.with_suffix(".jpg")) as thumbnail:
        assert thumbnail.format == "JPEG"
    for node in json.loads((file.parent / "api" / file.name).read_bytes()).values():
        for key in {"image", "file"} & {k for k, v in node["inputs"].items() if isinstance(v, str)}:
            assert (comfy.folder_paths.base / "input" / node["inputs"][key]).is_file()


@pytest.mark.parametrize("file", WORKFLOWS, ids=lambda file: file.stem)
def test_templates_say_where_to_get_each_model(file):
    for node in json.loads(file.read_bytes())["nodes"]:
        named = [x for x in node.get("widgets_values", ()) if str(x).endswith(".safetensors")]
        models = node["properties"].get("models", [])
        assert [model["name"] for model in models] == named
        assert all(model["url"].endswith(model["name"]) and model["directory"] for model in models)


def test_sample_inputs_never_overwrite_a_users_file(pack, comfy, tmp_path):
    (tmp_path / "mine.png").write_text("sample")
    (file := comfy.folder_paths.base / "input" / "camvig_mine.png").write_text("the user's")
    pack.camvig_nodes.host.add_sample_inputs(tmp_path)
    assert file.read_text() == "the user's"


def api_nodes(name):
    return json.loads((ROOT / "workflows" / "api" / f"{name}.json").read_bytes()).values()


def test_every_node_is_in_a_template_or_the_manual_says_why_not(pack):
    used = {node["class_type"] for file in WORKFLOWS for node in api_nodes(file.stem)}
    manual = (ROOT / "docs" / "comfyui.md").read_text(encoding="utf-8")
    reasons = manual.partition("## Nodes without a template")[2].partition("\n## ")[0]
    for name in pack.NODE_CLASS_MAPPINGS:
        assert (name in used) != (f"| {name.removeprefix('CamViG')} |" in reasons), name


def test_the_fun_camera_template_travels_as_far_as_its_authors_paths(run):
    inputs = {
        node["class_type"]: {k: v for k, v in node["inputs"].items() if not isinstance(v, list)}
        for node in api_nodes("hand_over_to_wan")
    }
    path = run("CameraPath", **inputs["CamViGCameraPath"]).path
    assert 1.5 < path.poses[-1, :3, 3].norm() * inputs["CamViGWanCamera"]["travel_scale"] < 3
