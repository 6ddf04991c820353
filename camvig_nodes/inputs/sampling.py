"""The widgets that steer the transformer, shared by Generate and NativeClip."""

from ...camvig_core import Sampling
from .declarations import integer, number

SEED = integer(0, 0, 2**64 - 1, "The same seed gives the same video.", control_after_generate=True)
SAMPLING = {
    "temperature": number(
        Sampling.temperature, 0, 2, 0.05, "Variety between seeds. 0 gives one result for all."
    ),
    "top_k": integer(Sampling.top_k, 0, 512, "Draw from only this many choices; 0 is all."),
    "guidance": number(
        Sampling.guidance, 0, 10, 0.1, "Above 1, exaggerates the camera in the native clip."
    ),
}
