"""One photo and a 3D camera path in, a video that follows the path out.

The public names are imported when they are first used, so that the command starts without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import CamViGError

__version__ = "0.4.0"

if TYPE_CHECKING:
    from .camera.path import CameraPath
    from .models.transformer.sampling import Sampling
    from .pipeline import CamViGPipeline
    from .render.look import Look
    from .render.motion_region import MotionRegion
    from .render.shot import Shot
    from .render.video import Video
    from .scene.depth_map import DepthMap
    from .scene.finish import Finish
    from .scene.scene import Scene
    from .shots.plan import Plan
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


_MODULES = {
    "CamViGPipeline": ".pipeline",
    "CameraPath": ".camera.path",
    "DepthMap": ".scene.depth_map",
    "Finish": ".scene.finish",
    "Look": ".render.look",
    "MotionRegion": ".render.motion_region",
    "Plan": ".shots.plan",
    "Sampling": ".models.transformer.sampling",
    "Scene": ".scene.scene",
    "Shot": ".render.shot",
    "Video": ".render.video",
}
__all__ = [
    "CamViGError",
    "CamViGPipeline",
    "CameraPath",
    "DepthMap",
    "Finish",
    "Look",
    "MotionRegion",
    "Plan",
    "Sampling",
    "Scene",
    "Shot",
    "Video",
]
