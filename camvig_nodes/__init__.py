"""CamViG's ComfyUI nodes.

Saved workflows store node ids, and store widgets and outputs by position. So never rename an id,
and add new inputs and outputs only at the end.
"""

from pathlib import Path

from . import host
from .nodes.build_scene import CamViGBuildScene
from .nodes.camera_path import CamViGCameraPath
from .nodes.cameras import CamViGCameras
from .nodes.decode import CamViGDecode
from .nodes.encode import CamViGEncode
from .nodes.export_scene import CamViGExportScene
from .nodes.flow_eval import CamViGFlowEval
from .nodes.focus import CamViGFocus
from .nodes.framing import CamViGFraming
from .nodes.generate import CamViGGenerate
from .nodes.import_path import CamViGImportPath
from .nodes.ken_burns import CamViGKenBurns
from .nodes.keyframes import CamViGKeyframes
from .nodes.load import CamViGLoad
from .nodes.load_depth import CamViGLoadDepth
from .nodes.load_scene import CamViGLoadScene
from .nodes.masked_frames import CamViGMaskedFrames
from .nodes.motion_blur import CamViGMotionBlur
from .nodes.motion_region import CamViGMotionRegion
from .nodes.native_clip import CamViGNativeClip
from .nodes.overlay import CamViGOverlay
from .nodes.photo_to_video import CamViGPhotoToVideo
from .nodes.pick_point import CamViGPickPoint
from .nodes.plates import CamViGPlates
from .nodes.render_scene import CamViGRenderScene
from .nodes.repaint import CamViGRepaint
from .nodes.save_path import CamViGSavePath
from .nodes.save_scene import CamViGSaveScene
from .nodes.shape import CamViGShape
from .nodes.stereo import CamViGStereo
from .nodes.wan_camera import CamViGWanCamera
from .prompts import completed
from .registration import registered
from .viewport.routes import ROUTES

_MENU: dict[str, dict[type, str]] = {
    "CamViG": {
        CamViGPhotoToVideo: "CamViG PhotoToVideo",
        CamViGLoad: "LoadCamViG",
        CamViGCameraPath: "CamViG CameraPath (dolly, orbit, pan)",
        CamViGFraming: "CamViG Framing",
        CamViGGenerate: "CamViG Generate (parallax, 3D photo)",
        CamViGFlowEval: "CamViG FlowEval",
    },
    "CamViG/paths": {
        CamViGKeyframes: "CamViG Keyframes",
        CamViGKenBurns: "CamViG Ken Burns",
        CamViGPickPoint: "CamViG PickPoint",
        CamViGImportPath: "CamViG ImportPath",
        CamViGSavePath: "CamViG SavePath",
    },
    "CamViG/depth": {CamViGShape: "CamViG Shape", CamViGLoadDepth: "CamViG LoadDepth"},
    "CamViG/effects": {
        CamViGMotionRegion: "CamViG MotionRegion (waterfall, smoke)",
        CamViGFocus: "CamViG Focus",
        CamViGMotionBlur: "CamViG MotionBlur",
        CamViGOverlay: "CamViG Overlay",
        CamViGStereo: "CamViG Stereo",
    },
    "CamViG/scene": {
        CamViGBuildScene: "CamViG BuildScene",
        CamViGRenderScene: "CamViG RenderScene",
        CamViGSaveScene: "CamViG SaveScene",
        CamViGLoadScene: "CamViG LoadScene",
        CamViGExportScene: "CamViG ExportScene",
        CamViGPlates: "CamViG Plates",
        CamViGRepaint: "CamViG Repaint",
    },
    "CamViG/hand over": {
        CamViGMaskedFrames: "CamViG MaskedFrames",
        CamViGWanCamera: "CamViG WanCamera",
        CamViGCameras: "CamViG Cameras (splats, meshes)",
    },
    "CamViG/advanced": {
        CamViGEncode: "CamViG Encode",
        CamViGNativeClip: "CamViG NativeClip",
        CamViGDecode: "CamViG Decode",
    },
}
NODE_CLASS_MAPPINGS = {
    node.__name__: registered(node, category) for category, nodes in _MENU.items() for node in nodes
}
NODE_DISPLAY_NAME_MAPPINGS = {
    node.__name__: name for nodes in _MENU.values() for node, name in nodes.items()
}


def register() -> None:
    """Give ComfyUI our model folder, the viewport's routes and the templates' sample inputs."""
    if host.PRESENT:
        host.add_model_folder()
        for route, answer in ROUTES.items():
            host.add_route(route, answer)
        host.add_sample_inputs(Path(__file__).parents[1] / "assets")
        host.add_prompt_editor(completed)
