"""The widgets that control how the transformer samples tokens."""

from ...camvig_core import Sampling
from .declarations import advanced, integer, number

_AFFECTED = (
    "It affects the native clip, the tokens and how sky and water drift, and with a MAGVIT "
    "checkpoint the fills' broad colours. With the bundled weights, an ordinary move's frames "
    "stay the same."
)
SEED = integer(0, 0, 2**64 - 1, f"Seeds the transformer. {_AFFECTED}", control_after_generate=True)
SAMPLING = {
    "temperature": advanced(
        number(Sampling.temperature, 0, 2, 0.05, f"How much seeds differ. {_AFFECTED}")
    ),
    "top_k": advanced(
        integer(Sampling.top_k, 0, 512, "Sample from only this many likeliest tokens; 0 is all.")
    ),
    "guidance": advanced(
        number(
            Sampling.guidance,
            0,
            10,
            0.1,
            "Above 1, exaggerates the camera's move in the native clip and the tokens. The "
            "full-size frames follow the path exactly, whatever this is.",
        )
    ),
}
