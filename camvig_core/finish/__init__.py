"""From the model's small clip to the photo's own pixels, at any size and length."""

from .finisher import Finisher, Frame
from .settings import DepthMap, Finish

__all__ = ["DepthMap", "Finish", "Finisher", "Frame"]
