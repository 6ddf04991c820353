"""One photo and a 3D camera path in, a video that follows the path out."""

from .camera.path import CameraPath
from .errors import CamViGError
from .models.transformer.sampling import Sampling
from .pipeline import CamViGPipeline
from .scene.finish import Finish
from .scene.look import Look
from .scene.own_depth import DepthMap
from .scene.scene import Scene
from .scene.shot import Shot
from .scene.video import Video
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
