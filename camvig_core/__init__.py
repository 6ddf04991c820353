"""One photo and a 3D camera path in, a video that follows the path out."""

from .camera.path import CameraPath
from .errors import CamViGError
from .models.transformer.sampling import Sampling
from .pipeline import CamViGPipeline
from .render.looks.look import Look
from .render.shot import Shot
from .render.video import Video
from .scene.depth_map import DepthMap
from .scene.finish import Finish
from .scene.scene import Scene
from .shots.plan import Plan

__all__ = [
    "CamViGError",
    "CamViGPipeline",
    "CameraPath",
    "DepthMap",
    "Finish",
    "Look",
    "Plan",
    "Sampling",
    "Scene",
    "Shot",
    "Video",
]
