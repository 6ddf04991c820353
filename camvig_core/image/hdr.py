"""Converting HDR pictures, as phones record them, to sRGB. Photos and video frames share this."""

from functools import cache

import cv2
import numpy as np

PQ, HLG = 16, 18
"""The codes of the two HDR transfer functions in ITU-T H.273, which files and FFmpeg both use."""
REFERENCE_WHITE = 203.0
"""The brightness in cd/m² of a white sheet of paper in an HDR picture, by ITU-R BT.2408."""
KNEE = 0.8
"""Light above this share of the reference white is compressed, so that highlights clip softly."""
_BT709_FROM = {  # linear light, by the H.273 code of the primaries: BT.2020 and Display P3
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
    1: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
}
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)


def srgb_from_hdr(signal: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """Return (H, W, 3) uint8 sRGB for a full-range uint8 or uint16 RGB signal in `PQ` or `HLG`.

    The curve does not depend on the picture, so a video's brightness does not flicker.
    """
    matrix = np.array(_BT709_FROM.get(primaries, _BT709_FROM[9]))
    linear = _light_of_codes(transfer, np.iinfo(signal.dtype).max)[signal]
    light: np.ndarray = cv2.transform(linear, matrix).clip(min=0)
    if transfer == HLG:  # HLG codes the scene's light, and a display adds a gamma of 1.2
        light *= 1000 * (light @ _LUMINANCE)[..., None] ** 0.2
    light /= REFERENCE_WHITE
    # All three channels are scaled alike, which keeps a highlight's hue.
    peak = light.max(2, keepdims=True).clip(min=KNEE)
    light *= (1 - (1 - KNEE) * np.exp((KNEE - peak) / (1 - KNEE))) / peak
    coded = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return (255 * coded).round().astype(np.uint8)


@cache
def _light_of_codes(transfer: int, largest_code: int) -> np.ndarray:
    """Return each code's linear light, by ITU-R BT.2100: in cd/m² for PQ, and in 0..1 for HLG."""
    signal = np.linspace(0, 1, largest_code + 1)
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        ratio = (power - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * power)
        return (10_000 * ratio ** (1 / 0.1593017578125)).astype(np.float32)
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, bright).astype(np.float32)
