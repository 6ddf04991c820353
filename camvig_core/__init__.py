"""One photo and a 3D camera path in, a video that follows the path out."""

from .camera.path import CameraPath
from .errors import CamViGError

__all__ = ["CamViGError", "CameraPath"]
