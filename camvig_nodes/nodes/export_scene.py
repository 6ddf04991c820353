"""ExportScene writes a scene as a file for 3D programs and ComfyUI's 3D nodes."""

from typing import Any

from ...camvig_core import CameraPath, Scene
from ...camvig_core.camera.limits import check_choice
from ...camvig_core.scene.export import SUFFIXES
from .. import host
from ..inputs.declarations import PATH, SCENE_INPUT, Inputs, choice, filename_prefix, socket
from ..inputs.load3d import LOAD3D_CAMERA, to_cameras
from ..inputs.path import notes_of

_FORMATS = [suffix.removeprefix(".") for suffix in SUFFIXES]


class CamViGExportScene:
    DESCRIPTION = "Exports a scene as a textured .glb mesh or a .ply of Gaussian splats."
    OUTPUT_NODE = True
    # The file's type follows `format`, so the output names each type that it can have.
    RETURN_TYPES = ("FILE_3D,FILE_3D_GLB,FILE_3D_PLY", LOAD3D_CAMERA, "STRING", "SPLAT")
    RETURN_NAMES = ("model_3d", "camera_info", "model_file", "splat")
    OUTPUT_TOOLTIPS = (
        "A glb for Preview 3D, or a ply for Preview Splat.",
        "The photo's camera.",
        "The file's name, for the Preview 3D of an older ComfyUI.",
        "The scene as splats, whatever the format. For Render Splat and the other splat nodes.",
    )

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "scene": SCENE_INPUT,
                "filename_prefix": filename_prefix("scene"),
                "format": choice(_FORMATS, "glb is a textured mesh; ply is Gaussian splats."),
            },
            "optional": {
                "path": socket(PATH, "Gives the photo's lens, and a glb an animated camera.")
            },
            "hidden": {"make_splat": ("BOOLEAN", {})},  # it follows from the wiring: see prompts.py
        }

    def run(
        self,
        scene: Scene,
        filename_prefix: str,
        format: str,
        path: CameraPath | None = None,
        make_splat: bool = True,
    ) -> dict[str, Any]:
        check_choice("format", format, _FORMATS)
        file, name = host.new_output_file(filename_prefix, f".{format}")
        scene.export(file, path, notes_of(path).fps)
        name = name.removesuffix(host.IN_OUTPUT)  # Preview 3D looks in the output folder itself
        fov = scene.key_views[0].fov if path is None else path.photo_fov
        (camera,) = to_cameras(CameraPath.move("still", frames=1, fov=fov), scene.survey.aspect)
        splat = host.splat(scene.splats(path)) if make_splat else None
        ui = {"text": [name], "camvig_saved": [name]}
        return {"ui": ui, "result": (host.file_3d(file), camera, name, splat)}
