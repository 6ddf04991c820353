"""One photo and a 3D camera path in, a video that follows the path out."""

from .camera.path import CameraPath
from .errors import CamViGError
from .finish import DepthMap, Finish
from .models.transformer.sampling import Sampling
from .pipeline import CamViGPipeline
from .shot import Shot, Video

__all__ = [
    "CamViGError",
    "CamViGPipeline",
    "CameraPath",
    "DepthMap",
    "Finish",
    "Sampling",
    "Shot",
    "Video",
]
