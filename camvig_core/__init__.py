"""One photo and a 3D camera path in, a video that follows the path out."""

from .camera.path import CameraPath
from .errors import CamViGError
from .finish import DepthMap, Finish

__all__ = ["CamViGError", "CameraPath", "DepthMap", "Finish"]
