"""CamViG's ComfyUI nodes. Ids and the order of inputs are stored in workflows: only ever append."""

from pathlib import Path

from . import host
from .build_scene import CamViGBuildScene
from .camera_path import CamViGCameraPath
from .decode import CamViGDecode
from .encode import CamViGEncode
from .export_scene import CamViGExportScene
from .flow_eval import CamViGFlowEval
from .focus import CamViGFocus
from .framing import CamViGFraming
from .generate import CamViGGenerate
from .import_path import CamViGImportPath
from .ken_burns import CamViGKenBurns
from .keyframes import CamViGKeyframes
from .load import CamViGLoad
from .load_depth import CamViGLoadDepth
from .load_scene import CamViGLoadScene
from .masked_frames import CamViGMaskedFrames
from .motion_blur import CamViGMotionBlur
from .native_clip import CamViGNativeClip
from .overlay import CamViGOverlay
from .pick_point import CamViGPickPoint
from .plates import CamViGPlates
from .refusals import in_own_words
from .render_scene import CamViGRenderScene
from .repaint import CamViGRepaint
from .save_path import CamViGSavePath
from .save_scene import CamViGSaveScene
from .shape import CamViGShape
from .stereo import CamViGStereo
from .viewport.routes import ROUTES
from .wan_camera import CamViGWanCamera
from .wired_depth import with_wired_depth

_NAMES: dict[type, str] = {
    CamViGLoad: "LoadCamViG",
    CamViGCameraPath: "CamViG CameraPath (dolly, orbit, pan)",
    CamViGGenerate: "CamViG Generate (parallax, 3D photo)",
    CamViGFlowEval: "CamViG FlowEval",
    CamViGFraming: "CamViG Framing",
    CamViGKenBurns: "CamViG Ken Burns",
    CamViGKeyframes: "CamViG Keyframes",
    CamViGPickPoint: "CamViG PickPoint",
    CamViGLoadDepth: "CamViG LoadDepth",
    CamViGFocus: "CamViG Focus",
    CamViGMotionBlur: "CamViG MotionBlur",
    CamViGOverlay: "CamViG Overlay",
    CamViGStereo: "CamViG Stereo",
    CamViGShape: "CamViG Shape",
    CamViGBuildScene: "CamViG BuildScene",
    CamViGRenderScene: "CamViG RenderScene",
    CamViGSaveScene: "CamViG SaveScene",
    CamViGLoadScene: "CamViG LoadScene",
    CamViGExportScene: "CamViG ExportScene",
    CamViGPlates: "CamViG Plates",
    CamViGRepaint: "CamViG Repaint",
    CamViGImportPath: "CamViG ImportPath",
    CamViGSavePath: "CamViG SavePath",
    CamViGWanCamera: "CamViG WanCamera",
    CamViGMaskedFrames: "CamViG MaskedFrames",
    CamViGEncode: "CamViG Encode",
    CamViGNativeClip: "CamViG NativeClip",
    CamViGDecode: "CamViG Decode",
}
NODE_CLASS_MAPPINGS = {node.__name__: in_own_words(node) for node in _NAMES}
NODE_DISPLAY_NAME_MAPPINGS = {node.__name__: name for node, name in _NAMES.items()}


def register() -> None:
    """Give ComfyUI our model folder, the viewport's routes and the templates' sample inputs."""
    if host.PRESENT:
        host.add_model_folder()
        for route, answer in ROUTES.items():
            host.add_route(route, answer)
        host.add_sample_inputs(Path(__file__).parents[1] / "assets")
        host.add_prompt_editor(with_wired_depth)
